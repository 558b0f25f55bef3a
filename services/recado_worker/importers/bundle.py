"""An upload as a set of named files. Names are only ever looked up: nothing is unpacked under them."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from recado_core.api.imports import MAX_IMPORT_BYTES, import_is_too_large
from recado_core.storage.disk_space import check_room
from recado_core.storage.zips import CHUNK, entries_by_path, open_zip
from recado_core.text.characters import normalize


@dataclass(frozen=True)
class Bundle:
    name: str  # as the owner's computer called it
    sizes: Mapping[str, int]  # by path
    open: Callable[[str], IO[bytes]]
    min_free_mb: int

    def head(self, path: str, size: int) -> bytes:
        with self.open(path) as file:
            return file.read(size)

    def copy(self, path: str, target: Path) -> None:
        check_room(target.parent, self.sizes[path], self.min_free_mb)
        with self.open(path) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy, CHUNK)


@contextmanager
def open_bundle(path: Path, name: str, min_free_mb: int) -> Iterator[Bundle]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    name = nfc(name) or "upload"
    if not is_zip:
        yield Bundle(name, {name: path.stat().st_size}, lambda _: path.open("rb"), min_free_mb)
        return
    with open_zip(path) as archive:
        entries = entries_by_path(archive)
        sizes = {inner: entry.file_size for inner, entry in entries.items()}
        if sum(sizes.values()) > MAX_IMPORT_BYTES:
            raise import_is_too_large()
        yield Bundle(name, sizes, lambda inner: archive.open(entries[inner]), min_free_mb)


def nfc(name: str) -> str:
    """Join accents to their letters. A Mac writes them apart in file names."""
    return normalize("NFC", name)


def base_name(path: str) -> str:
    return PurePosixPath(path).name


def folder_of(path: str) -> str:
    """The path's folder with its final slash, or an empty string."""
    return path[: path.rfind("/") + 1]
