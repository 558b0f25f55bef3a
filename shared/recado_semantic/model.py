"""The embedding model's files: where they are, and getting them."""

from pathlib import Path

from recado_core.config.settings import Settings
from recado_speech.cache import build_once, cached_folder

REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"  # Apache-2.0
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
WEIGHTS, TOKENIZER = "model.safetensors", "sentencepiece.bpe.model"
# Stored embeddings compare only with those of the same files. A change of them needs a new name here, and a migration
# that empties the table `embedding` and sets `embedding_state.queued_up_to` to 0.
_FOLDER = "granite-107m-1"


def installed_model(settings: Settings) -> Path | None:
    """Return the folder that `Encoder` loads, if the model is wanted and has been installed."""
    folder = cached_folder(_FOLDER)
    return folder if settings.search_model != "off" and folder.is_dir() else None


def install_model(settings: Settings) -> Path:
    """Return the folder that `Encoder` loads, after downloading and converting the model if need be."""

    def source(name: str) -> Path:
        from huggingface_hub import hf_hub_download  # only a first start needs it

        if settings.search_model:
            return Path(settings.search_model).expanduser() / name
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION, token=False))

    def build(folder: Path) -> None:
        from recado_semantic.convert import convert  # it loads onnx, which nothing else here needs

        convert(source(WEIGHTS), source(TOKENIZER), folder)

    return build_once(_FOLDER, build)
