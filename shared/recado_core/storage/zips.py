"""Zip files: written as a stream, and read with suspicion."""

import hashlib
import time
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, FileIO
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.characters import normalize

CHUNK = 1 << 20
MAX_DIRECTORY_BYTES = 64 << 20  # the list of names, which is read whole: some 500,000 files
MAX_EXPANSION = 200  # chats and databases shrink to a tenth or so
ANY_EXPANSION_BYTES = 32 << 20
_SEAL_BYTES = 64
_UTF8_FLAG = 0x800


class Member(NamedTuple):
    name: str
    chunks: Iterable[bytes]
    compress: bool = True


def chunks_of(source: IO[bytes]) -> Generator[bytes]:
    """Read a file in chunks, and close it at the end."""
    with source:
        while chunk := source.read(CHUNK):
            yield chunk


class _Outlet(bytearray):
    def write(self, data: bytes, /) -> int:
        self.extend(data)
        return len(data)

    def flush(self) -> None:
        """Do nothing: what was written waits for `take`."""

    def close(self) -> None:
        """Do nothing, for the same reason."""

    def take(self) -> bytes:
        data = bytes(self)
        self.clear()
        return data

    def __bool__(self) -> bool:
        return True  # zipfile takes a false file for a closed one


def stream_zip(members: Iterable[Member]) -> Iterator[bytes]:
    """Write a zip as a stream. Its comment holds the SHA-256 of all that comes before: see `is_intact`."""
    outlet, digest = _Outlet(), hashlib.sha256()
    with zipfile.ZipFile(outlet, "w") as archive:
        archive.comment = bytes(_SEAL_BYTES)
        for member in members:
            entry = zipfile.ZipInfo(member.name, time.localtime()[:6])
            entry.compress_type = zipfile.ZIP_DEFLATED if member.compress else zipfile.ZIP_STORED
            entry._compresslevel = 1  # type: ignore[attr-defined]  # public only from Python 3.13
            with archive.open(entry, "w", force_zip64=True) as target:
                for chunk in member.chunks:
                    target.write(chunk)
                    if len(outlet) >= CHUNK:
                        digest.update(outlet)
                        yield outlet.take()
    last = outlet.take()[:-_SEAL_BYTES]
    digest.update(last)
    yield last + digest.hexdigest().encode()


def is_intact(path: Path) -> bool:
    """Whether every byte is as `stream_zip` wrote it."""
    digest, left = hashlib.sha256(), path.stat().st_size - _SEAL_BYTES
    with path.open("rb") as file:
        while left > 0 and (chunk := file.read(min(CHUNK, left))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.hexdigest().encode()


class _Wary(BufferedReader):
    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise Refusal(_("This zip lists too many files: the limit is about 500,000."), 413)
        return super().read(size)


@contextmanager
def open_zip(path: Path, *, any_size: bool = False) -> Iterator[zipfile.ZipFile]:
    """Open an untrusted zip, refusing damage even if it shows late. No member yields more than it declares."""
    try:
        with (BufferedReader if any_size else _Wary)(FileIO(path)) as source, zipfile.ZipFile(source) as archive:
            _check(archive.infolist(), path.stat().st_size, any_size)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise _damaged() from None


def entries_by_path(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """A zip's files, by their paths as the owner's computer showed them."""
    entries = {}
    for entry in archive.infolist():
        path = entry.filename.replace("\\", "/")
        with suppress(UnicodeError):  # Apple's zips have UTF-8 names without the flag that says so
            path = path if entry.flag_bits & _UTF8_FLAG else path.encode("cp437").decode()
        if not path.endswith("/") and not path.startswith("__MACOSX/"):
            entries[normalize("NFC", path)] = entry
    return entries


def _damaged() -> Refusal:
    return Refusal(_("This file is damaged, cut short or not a zip. Copy it again from where it was made."))


def _check(entries: list[zipfile.ZipInfo], size: int, any_size: bool) -> None:
    if not any_size and sum(entry.file_size for entry in entries) > max(size * MAX_EXPANSION, ANY_EXPANSION_BYTES):
        sentence = _("This zip would unpack to over {times} times its size, which no real one does.")
        raise Refusal(sentence.format(times=MAX_EXPANSION), 413)
    for entry in entries:
        name = PureWindowsPath(entry.filename)  # it knows both kinds of slash
        if name.root or ".." in name.parts:
            raise Refusal(_("This zip holds a path that leads out of it, which no real one does."))
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refusal(_("This zip has a password or an unusual compression. Unpack it and give the folder."))
        if not 0 <= entry.header_offset < size:
            raise _damaged()
