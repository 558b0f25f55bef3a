"""Folders made from a model once, beside the hub's own cache, where every instance finds them."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants


def cached_folder(name: str) -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "recado" / name


def made_once(name: str, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. It appears whole or not at all, and a second process waits for the first."""
    folder = cached_folder(name)
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            for path in draft.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            draft.rename(folder)
    return folder


def version_of(file: Path) -> str:
    """Part of a folder's name that changes when the file it was made from does."""
    status = file.stat()
    return hashlib.sha256(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}".encode()).hexdigest()[:16]
