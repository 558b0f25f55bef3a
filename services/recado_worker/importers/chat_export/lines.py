"""Cutting an exported chat into entries: a header, maybe an author, and a body of one or more lines."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from recado_core.errors import Refusal
from recado_core.events import MAX_TEXT
from recado_core.i18n import _
from recado_core.text.characters import DIRECTION_MARKS, storable
from recado_core.text.formatting import format_number
from recado_worker.importers.chat_export.headers import Header, read_headers

MAX_LINE = 1 << 20
MAX_AUTHOR = 150

_AUTHOR = re.compile(rf"(.{{1,{MAX_AUTHOR}}}?)[:\uff1a](?:[ \u00a0]|$)")
_RENAMING = re.compile(
    r" (changed th(e|is) (group|subject)|(mudou|alterou) (o nome|o assunto|a descrição)|cambió (el nombre|el asunto)"
    r"|hat den (Betreff|Gruppennamen))"
)


@dataclass(slots=True)
class ExportEntry:
    line: int
    date: tuple[int, int, int]  # in the order written
    dotted: bool
    seconds: int  # since midnight
    author: str | None  # None on a system line
    body: str


@dataclass
class ParseWarnings:
    before_first: int = 0  # lines
    false_headers: int = 0  # headers that were taken as text
    first_false_header: int = 0
    truncated: int = 0


def starts_entry(line: str) -> bool:
    return any(read_headers(line))


def read_entries(
    text: IO[str], warnings: ParseWarnings, accepts: Callable[[ExportEntry], bool] = bool
) -> Iterator[ExportEntry]:
    """Yield the file's entries. People paste other chats, so a header must be accepted and in the first one's style."""
    style, entry, size, number = None, None, 0, 0
    parts: list[str] = []
    while line := text.readline(MAX_LINE + 1):
        number += 1
        if len(line) > MAX_LINE:
            sentence = _("Line {number} is over {limit} characters long, so this is not a chat export.")
            raise Refusal(sentence.format(number=number, limit=format_number(MAX_LINE)), 413)
        line = storable(line.removesuffix("\n"))
        is_false = False
        for header in read_headers(line):
            if header.style == (style or header.style) and accepts(started := _start(header, line, number)):
                if entry:
                    yield _finish(entry, parts, size, warnings)
                style, entry, parts, size = header.style, started, [started.body], len(started.body)
                break
            is_false = True
        if entry and entry.line == number:
            continue
        if is_false:
            warnings.false_headers += 1
            warnings.first_false_header = warnings.first_false_header or number
        if not entry:
            warnings.before_first += bool(line.strip())
        elif size <= MAX_TEXT:
            parts.append(line)
            size += len(line) + 1
    if entry:
        yield _finish(entry, parts, size, warnings)


def plain_name(name: str) -> str:
    return " ".join(name.translate(dict.fromkeys(map(ord, DIRECTION_MARKS))).split())


def _finish(entry: ExportEntry, parts: list[str], size: int, warnings: ParseWarnings) -> ExportEntry:
    warnings.truncated += size > MAX_TEXT
    entry.body = "\n".join(parts)[:MAX_TEXT].rstrip()
    return entry


def _start(header: Header, line: str, number: int) -> ExportEntry:
    author, body = None, line[header.end :]
    if (named := _AUTHOR.match(body)) and (author := _author(named[1])):
        body = body[named.end() :]
    return ExportEntry(number, header.date, header.dotted, header.seconds, author, body)


@lru_cache(maxsize=2048)
def _author(written: str) -> str | None:
    """The author's name, or None where the colon is part of a system line's quotation or new subject."""
    opened, closed = (sum(map(written.count, marks)) for marks in ("“«", "”»"))
    is_quoting = written.count('"') % 2 or opened > closed
    return None if is_quoting or _RENAMING.search(written) else plain_name(written) or "?"
