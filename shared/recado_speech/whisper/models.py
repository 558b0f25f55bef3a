"""Find the faster-whisper folder for a model's name, downloading and converting it if need be."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from faster_whisper.utils import _MODELS as READY_MADE

from recado_core.i18n import _
from recado_speech.cache import build_once, cached_folder, fingerprint
from recado_speech.engine import Progress
from recado_speech.errors import ConfigurationError

log = logging.getLogger(__name__)

LARGE, SMALL = "large-v3-turbo", "small"
ALIASES = {"turbo": LARGE, "large": "large-v3", "large-v1": "large"}
CHECKPOINT_FILES = ("config.json", "generation_config.json", "tokenizer.json", "preprocessor_config.json")
# By the size of a model's vocabulary, a checkpoint with the same one.
SAME_TOKENS = {51864: "openai/whisper-tiny.en", 51865: "openai/whisper-tiny", 51866: "openai/whisper-large-v3-turbo"}


def find_model(name: str, on_download: Progress | None = None) -> Path:
    if name.lower() in READY_MADE:
        return _from_hub(name, READY_MADE[name.lower()], _checkpoint_of(name.lower()), on_download)
    if (folder := Path(name).expanduser()).is_dir():
        return _from_folder(folder)
    if name.count("/") == 1 and name[0].isalnum():
        return _from_hub(name, "" if name.startswith("openai/") else name, name, on_download)
    sentence = _(
        "RECADO_MODEL is {name!r}, which is neither a folder nor a model's name. "
        "Use a name such as {small}, {large} or openai/whisper-{small}."
    )
    raise ConfigurationError(sentence.format(name=name, small=SMALL, large=LARGE))


def find_tokenizer(folder: Path) -> Path:
    """Find the model's tokenizer, which CTranslate2's converter leaves out unless asked."""
    if (beside := folder / "tokenizer.json").is_file():
        return beside
    from recado_speech.download import hub_file

    listed = folder / "vocabulary.json"
    tokens = (
        json.loads(listed.read_bytes()) if listed.exists() else (folder / "vocabulary.txt").read_bytes().splitlines()
    )
    return hub_file(SAME_TOKENS[len(tokens)], "tokenizer.json")


def _checkpoint_of(name: str) -> str:
    return f"distil-whisper/{name}" if name.startswith("distil-") else f"openai/whisper-{ALIASES.get(name, name)}"


def _from_folder(folder: Path) -> Path:
    if (folder / "model.bin").is_file():
        return folder
    if not (folder / "model.safetensors").is_file():
        sentence = _("RECADO_MODEL is the folder {folder}, which has no model.bin or model.safetensors.")
        raise ConfigurationError(sentence.format(folder=folder))
    return build_once(f"folder-{fingerprint(folder / 'model.safetensors')}", lambda target: _convert(folder, target))


def _from_hub(name: str, ready_made: str, checkpoint: str, on_download: Progress | None) -> Path:
    converted = checkpoint.replace("/", "--")
    if cached_folder(converted).is_dir():
        return cached_folder(converted)

    # The hub's client is slow to import, and a converted model does without it.
    from httpx2 import HTTPError
    from huggingface_hub.errors import RemoteEntryNotFoundError

    from recado_speech.download import cached_file, hub_file

    def fetch_ready_made() -> Path:
        if weights := cached_file(ready_made, "model.bin"):
            return weights.parent
        hub_file(ready_made, "config.json")
        for optional in ("tokenizer.json", "vocabulary.json", "vocabulary.txt"):
            with suppress(RemoteEntryNotFoundError):
                hub_file(ready_made, optional)
        return hub_file(ready_made, "model.bin", on_download).parent  # last, so that it marks a whole download

    def fetch_and_convert(target: Path) -> None:
        sources = [hub_file(checkpoint, file, on_download) for file in (*CHECKPOINT_FILES, "model.safetensors")]
        _convert(sources[-1].parent, target)

    if ready_made:
        try:
            return fetch_ready_made()
        except (OSError, ValueError, RuntimeError, HTTPError) as error:
            log.info("%s cannot be had (%s), so %s is tried.", ready_made, type(error).__name__, checkpoint)
    try:
        return build_once(converted, fetch_and_convert)
    except (OSError, ValueError, RuntimeError, HTTPError) as error:
        cause = getattr(error, "strerror", None) or type(error.__cause__ or error).__name__
        sentence = _(
            "The speech model {name} could not be downloaded ({cause}). Check its name in RECADO_MODEL, the free disk "
            "space and that huggingface.co can be reached, or set RECADO_MODEL to a folder that holds a model."
        )
        raise ConfigurationError(sentence.format(name=name, cause=cause)) from error


def _convert(source: Path, target: Path) -> None:
    from recado_speech.whisper.convert import convert

    log.info("Converting the speech model. This happens once.")
    convert(source, target)
