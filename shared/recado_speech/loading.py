"""Choose the speech models for this machine and its settings, and load them.

A model that cannot be had gives way to the next. Nothing remembers that, so the next load tries the best one again.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from recado_core.config.settings import Settings
from recado_core.i18n import _
from recado_speech import hardware
from recado_speech.engine import Progress, language_code
from recado_speech.errors import ConfigurationError, SpeechError
from recado_speech.parakeet import prepare as parakeet
from recado_speech.parakeet.model import ParakeetModel
from recado_speech.parakeet.recogniser import STEERING, ParakeetRecogniser
from recado_speech.recogniser import Recogniser
from recado_speech.routing import RoutingRecogniser
from recado_speech.whisper.backend import ModelBackend
from recado_speech.whisper.ctranslate import CTranslateBackend
from recado_speech.whisper.models import LARGE, SMALL, find_model, find_tokenizer
from recado_speech.whisper.onnx_backend import OnnxBackend
from recado_speech.whisper.recogniser import WhisperRecogniser
from recado_speech.whisper.tokenizer import WhisperTokenizer

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class LoadedModels:
    name: str  # of the main one
    recogniser: Recogniser
    description: list[str]  # sentences: which models run, where, and why


def load_models(settings: Settings, on_progress: Progress | None = None) -> LoadedModels:
    return ModelLoader(settings, on_progress).load()


class ModelLoader:
    def __init__(self, settings: Settings, on_progress: Progress | None) -> None:
        self._settings, self._on_progress = settings, on_progress
        self._threads = settings.threads or hardware.default_threads()
        named = settings.model.strip()
        self._names_parakeet = named.lower() in ("parakeet", parakeet.NAME, parakeet.REPOSITORY)
        self._named_whisper = "" if self._names_parakeet else named
        self._reasons: list[str] = []

    def load(self) -> LoadedModels:
        if self._settings.model.strip():
            self._reasons.append(_("RECADO_MODEL chooses the model."))
        loaded = self._on_gpu() or self._on_cpu()
        return LoadedModels(loaded.name, loaded.recogniser, loaded.description + self._reasons)

    def _on_gpu(self) -> LoadedModels | None:
        is_demanded = self._settings.device == "cuda"
        if self._settings.device == "cpu":
            self._reasons.append(_("RECADO_DEVICE is cpu."))
        elif self._names_parakeet:
            self._reasons.append(_("Parakeet runs only on the CPU."))
        elif not hardware.has_gpu():
            if is_demanded:
                raise ConfigurationError(
                    _("RECADO_DEVICE is cuda, but no GPU was found. Check its driver, or use auto.")
                )
            self._reasons.append(_("No GPU was found."))
        else:
            try:
                name, recogniser = self._first_whisper(True, partial(self._load_whisper, on_gpu=True))
            except ConfigurationError as error:
                if is_demanded:
                    raise
                self._gave_way(_("The GPU could not be used."), error)
            else:
                return LoadedModels(name, recogniser, [_("Whisper {name} runs on the GPU.").format(name=name)])
        return None

    def _on_cpu(self) -> LoadedModels:
        wants_large = hardware.keeps_up_with_large_model(self._threads)
        if self._wants_parakeet():
            # Fetched now, so that a note in another language never waits for the network.
            name, load = self._first_whisper(wants_large, lambda *found: partial(self._load_whisper, *found))
            try:
                with _loading(parakeet.NAME):
                    model = ParakeetModel(parakeet.prepare_parakeet(self._on_progress), self._threads)
            except ConfigurationError as error:
                if self._names_parakeet:
                    raise
                self._gave_way(_("{name} is tried again at the next load.").format(name=parakeet.NAME), error)
            else:
                sentence = _(
                    "{name} runs on the CPU (threads: {threads}) for Portuguese and English, in which it makes the "
                    "fewest errors. Whisper {whisper} takes the other languages."
                ).format(name=parakeet.NAME, threads=self._threads, whisper=name)
                return LoadedModels(parakeet.NAME, RoutingRecogniser(ParakeetRecogniser(model), load), [sentence])
        name, recogniser = self._first_whisper(wants_large, self._load_whisper)
        sentence = _("Whisper {name} runs on the CPU (threads: {threads}).")
        return LoadedModels(name, recogniser, [sentence.format(name=name, threads=self._threads)])

    def _wants_parakeet(self) -> bool:
        if self._settings.model.strip():
            return self._names_parakeet
        if language_code(self._settings.language) not in ("", *STEERING):
            self._reasons.append(_("Parakeet is only for Portuguese and English, and RECADO_LANGUAGE is neither."))
        elif hardware.usable_memory() < hardware.PARAKEET_BYTES:
            sentence = _("Parakeet makes fewer errors, but needs a machine with {size} GB of memory.")
            self._reasons.append(sentence.format(size=round(hardware.PARAKEET_BYTES / 1e9)))
        else:
            return True
        return False

    def _first_whisper(self, wants_large: bool, use: Callable[[str, Path], T]) -> tuple[str, T]:
        """Give `use` the best Whisper model that can be had, and that it does not fail on."""

        def attempt(name: str) -> tuple[str, T]:
            with _loading(name):
                return name, use(name, find_model(name, self._on_progress))

        if wants_large and not self._named_whisper:
            try:
                return attempt(LARGE)
            except ConfigurationError as error:
                self._gave_way(_("{name} is tried again at the next load.").format(name=LARGE), error)
        return attempt(self._named_whisper or SMALL)

    def _load_whisper(self, name: str, folder: Path, on_gpu: bool = False) -> WhisperRecogniser:
        with _loading(name):
            tokenizer = WhisperTokenizer(find_tokenizer(folder))
            backend: ModelBackend | None = None
            if not on_gpu:
                try:
                    backend = OnnxBackend(folder, tokenizer, self._threads)
                except Exception as error:
                    self._gave_way(_("Whisper runs on CTranslate2, which is slower on a CPU."), error)
            backend = backend or CTranslateBackend(folder, "cuda" if on_gpu else "cpu", self._threads)
            return WhisperRecogniser(name, backend, tokenizer, self._settings.short_window)

    def _gave_way(self, outcome: str, error: Exception) -> None:
        sentence = f"{str(error).rstrip('.')}. {outcome}"
        if sentence not in self._reasons:
            self._reasons.append(sentence)
            log.warning("%s", sentence)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except SpeechError:
        raise
    except Exception as error:  # the libraries' loaders share no narrower type
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        sentence = _("The speech model {name} could not be loaded: {error}")
        raise ConfigurationError(sentence.format(name=name, error=cause)) from error
