"""Reads the file on standard input under limits. It prints a verdict on one line, then the JPEG or the text.

The file's kind is told by its content, never by its name. Each parser is imported only when it is needed.
"""

import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from recado_core.text.decoding import NotText, open_text

CPU_SECONDS = 25
MEMORY_BYTES = 768 * 2**20
MAX_CHARACTERS = 200_000
_READING_SECONDS = 15  # of CPU, after which a long document is cut rather than failed
_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftypavif", re.DOTALL)
_PDF = re.compile(rb".{0,1024}?%PDF-\d\.\d", re.DOTALL)  # some web servers put bytes before it, and viewers allow that
_RUNS = "w:r | (w:hyperlink | w:ins | w:moveTo | w:smartTag | w:fldSimple | w:sdt/w:sdtContent)/w:r"


class Unsupported(Exception):
    """Not damaged, for all we know, but locked or of a kind that cannot be read."""


def read(file: BinaryIO) -> tuple[str, bytes]:
    head = file.read(8192)
    file.seek(0)
    if _IMAGE.match(head):
        from recado_worker.media.extraction.images import scale

        return "image", scale(file)
    parts, room = [], MAX_CHARACTERS
    verdict = "document"
    for part in _text_of(file, head):
        parts.append(part[: max(room, 0)])
        room -= len(part) + 1
        if room < -1 or time.process_time() > _READING_SECONDS:
            verdict = "cut"
            break
    return verdict, "\n".join(parts).replace("\0", "").strip().encode(errors="replace")


def _text_of(file: BinaryIO, head: bytes) -> Iterator[str]:
    if _PDF.match(head):
        yield from _pdf_pages(file)
    elif head.startswith(b"PK\3\4"):
        yield from _word_paragraphs(file)
    else:
        try:
            yield open_text(file).read(MAX_CHARACTERS + 1)
        except NotText:
            raise Unsupported from None


def _pdf_pages(file: BinaryIO) -> Iterator[str]:
    import pypdf

    try:
        for page in pypdf.PdfReader(file).pages:
            yield page.extract_text()
    except pypdf.errors.FileNotDecryptedError:
        raise Unsupported from None


def _word_paragraphs(file: BinaryIO) -> Iterator[str]:
    from zipfile import ZipFile

    import docx

    members = ZipFile(file).infolist()
    if not any(member.filename.startswith("word/") for member in members):
        raise Unsupported
    if sum(member.file_size for member in members) > MEMORY_BYTES // 3:
        raise MemoryError
    # The library's own walk leaves out content controls, text boxes and tracked insertions.
    for block in docx.Document(file).element.body.xpath("(.//w:p | .//w:tr)[not(ancestor::w:p or ancestor::w:tr)]"):
        yield " | ".join(map(_words_in, block.xpath("w:tc | w:sdt/w:sdtContent/w:tc") or [block]))


def _words_in(element: Any) -> str:
    paragraphs = element.xpath("descendant-or-self::w:p[not(ancestor::*[local-name() = 'Fallback'])]")
    return " ".join("".join(run.text for run in paragraph.xpath(_RUNS)) for paragraph in paragraphs)


def _main() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 5))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        verdict, content = read(sys.stdin.buffer)
    except Unsupported:
        verdict, content = "unsupported", b""
    sys.stdout.buffer.write(f"{verdict}\n".encode() + content)


if __name__ == "__main__":
    _main()
