"""A folder or a zip as a set of named files."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from recado_core.storage.zips import chunks_of, entries_by_path


@dataclass(frozen=True)
class FileTree:
    sizes: Mapping[str, int]  # by path, with slashes
    read: Callable[[str], Iterator[bytes]]

    def head(self, path: str) -> bytes:
        """A file's first chunk."""
        return next(self.read(path), b"")


def tree_of_folder(folder: Path, *, is_deep: bool = True) -> FileTree:
    """List a folder's plain files. A link may point anywhere, so none is followed."""
    sizes = {}
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with suppress(PermissionError) if prefix else nullcontext(), os.scandir(folder / prefix) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    sizes[prefix + entry.name] = entry.stat().st_size
                elif is_deep and entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    waiting.append(f"{prefix}{entry.name}/")
    return FileTree(sizes, lambda path: chunks_of((folder / path).open("rb")))


def tree_of_zip(archive: ZipFile) -> FileTree:
    entries = entries_by_path(archive)
    sizes = {path: entry.file_size for path, entry in entries.items()}
    return FileTree(sizes, lambda path: chunks_of(archive.open(entries[path])))
