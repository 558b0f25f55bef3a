"""Turning a text file's bytes into text, as phones, Notepad and Excel save it."""

from io import BytesIO, TextIOWrapper
from typing import IO

from recado_core.errors import Refusal
from recado_core.i18n import _

# A few words are too little to tell one code page from another, so only Western Windows's is offered.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 4 << 20
_DOS_END_OF_FILE = b"\x1a"


class NotText(Refusal):
    def __init__(self) -> None:
        super().__init__(_("This is not a text file. Save it as plain text or as CSV, and try again."))


def open_text(file: IO[bytes]) -> TextIOWrapper:
    """Read a seekable binary file as text, from its start, with every line ending as `\\n`. Raises `NotText`."""
    import chardet  # most commands never read a file

    sample = file.read(_SAMPLE_BYTES).removesuffix(_DOS_END_OF_FILE)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)["encoding"]
    if not encoding:
        raise NotText
    file.seek(0)
    return TextIOWrapper(file, encoding, errors="replace")


def decode_text(data: bytes) -> str:
    return open_text(BytesIO(data)).read().removesuffix(_DOS_END_OF_FILE.decode())
