"""The confined process: it parses the file on standard input, and prints records as lines of JSON.

The file's kind is told by its content, never by its name. Each library is imported only when it is needed.
"""

import base64
import json
import os
import re
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from recado_worker.media.extraction import documents


class Limits(NamedTuple):
    cpu_seconds: int
    memory_mb: int  # of address space


LIMITS = {"extract": Limits(25, 768), "render": Limits(25, 768), "ocr": Limits(180, 2048)}
MAX_CHARACTERS = 1_000_000
# So that a small file cannot fill the archive. Real documents hold a few characters for each byte.
_CHARACTERS_PER_BYTE, _CHARACTERS_OF_ANY_FILE = 20, 200_000
_READING_SECONDS = 15  # of CPU, after which a long document is cut rather than failed
_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftypavif", re.DOTALL)

Records = Iterator[dict[str, Any]]


def extract(file: BinaryIO, _pages: Sequence[int]) -> Records:
    """Give a photo's scaled copy, or a document's text and which of its pages are scans."""
    if _is_image(file):
        from recado_worker.media.extraction import images

        yield {"outcome": "image", "jpeg": _as_text(images.as_jpeg(images.load(file)))}
        return
    room = min(MAX_CHARACTERS, _CHARACTERS_OF_ANY_FILE + _CHARACTERS_PER_BYTE * os.fstat(file.fileno()).st_size)
    pages: list[list[str]] = []
    scans, is_cut = [], False
    try:
        for part in documents.parts_of(file, room):
            if part.starts_page or not pages:
                pages.append([])
            pages[-1].append(part.text[:room])
            scans += [len(pages)] * part.is_scan
            room -= len(part.text) + 1
            if is_cut := room < 0 or time.process_time() > _READING_SECONDS:
                break
    except documents.Unsupported:
        yield {"outcome": "unsupported"}
    else:
        yield {"outcome": "document", "pages": ["\n".join(page) for page in pages], "scans": scans, "is_cut": is_cut}


def render(file: BinaryIO, pages: Sequence[int]) -> Records:
    """Give a PDF's page as a JPEG."""
    from recado_worker.media.extraction import images

    yield {"jpeg": _as_text(images.as_jpeg(images.render_page(file, pages[0])))}


def ocr(file: BinaryIO, pages: Sequence[int]) -> Records:
    """Give an empty record once the engine has started, then the words on each of these pages."""
    from recado_worker.media.extraction import images
    from recado_worker.media.extraction.ocr import TextReader

    reader, is_image = TextReader(), _is_image(file)
    yield {}
    for page in pages:
        yield {"page": page, "text": reader.read(images.load(file) if is_image else images.render_page(file, page))}


def _is_image(file: BinaryIO) -> bool:
    head = file.read(16)
    file.seek(0)
    return bool(_IMAGE.match(head))


def _as_text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _main() -> None:
    task, niceness, *pages = sys.argv[1:]
    limits = LIMITS[task]
    os.nice(int(niceness))
    resource.setrlimit(resource.RLIMIT_CPU, (limits.cpu_seconds, limits.cpu_seconds + 5))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (limits.memory_mb << 20,) * 2)
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for a record
    for record in {"extract": extract, "render": render, "ocr": ocr}[task](sys.stdin.buffer, list(map(int, pages))):
        print(json.dumps(record), file=output, flush=True)


if __name__ == "__main__":
    _main()
