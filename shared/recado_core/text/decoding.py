"""Turning a text file's bytes into text, as phones, Notepad and Excel save it."""

import re
from io import BytesIO, TextIOWrapper
from typing import IO

from recado_core.errors import Refusal
from recado_core.i18n import _

# A few words are too little to tell one code page from another, so only Western Windows's is offered.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 4 << 20
_DOS_END_OF_FILE = b"\x1a"
# A character in UTF-8, but for those that Windows-1252 reads as a letter before punctuation: IRMÃ”, café…”.
_SURELY_UTF_8 = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xf4](?=[\x80-\xbf]{2}))(?![\x85\x91-\x94\x96\x97\x99\xa0\xab\xae\xb0\xbb])[\x80-\xbf]"
)


class NotText(Refusal):
    """The bytes cannot be read as text."""


class MixedEncodings(NotText):
    """UTF-8 with bytes of another encoding in it. Either reading would garble a part of it."""

    def __init__(self, data: bytes) -> None:
        before = re.split(r"[\udc80-\udcff]", data.decode(errors="surrogateescape"), maxsplit=1)[0]
        sentence = _(
            "This file is in UTF-8, but line {line} is in another encoding, or damaged. "
            "Retype that line's accents, save the file as UTF-8, and try again."
        )
        super().__init__(sentence.format(line=before.count("\n") + 1))


def open_text(file: IO[bytes]) -> TextIOWrapper:
    """Read a seekable binary file as text, from its start, with every line ending as `\\n`. Raises `NotText`."""
    import chardet  # most commands never read a file

    sample = file.read(_SAMPLE_BYTES).removesuffix(_DOS_END_OF_FILE)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)["encoding"]
    if not encoding:
        raise NotText(_("This is not a text file. Save it as plain text or as CSV, and try again."))
    if encoding == "Windows-1252" and _SURELY_UTF_8.search(sample):
        raise MixedEncodings(sample)
    file.seek(0)
    return TextIOWrapper(file, encoding, errors="replace")


def decode_text(data: bytes) -> str:
    return open_text(BytesIO(data)).read().removesuffix(_DOS_END_OF_FILE.decode())
