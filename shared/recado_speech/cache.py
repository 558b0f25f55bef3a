"""Cache the folders built from a model beside the hub's own cache, where every instance finds them."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants


def cached_folder(name: str) -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "recado" / name


def build_once(name: str, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills. It appears whole or not at all; a second process waits for the first."""
    folder = cached_folder(name)
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            build(draft)
            for path in draft.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            draft.rename(folder)
    return folder


def fingerprint(file: Path) -> str:
    """Return a part for a folder's name that changes whenever the file does."""
    status = file.stat()
    return hashlib.sha256(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}".encode()).hexdigest()[:16]
