"""Cutting an exported chat into entries, each with its header. There is no specification: phones differ by region."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from babel import Locale

from recado_core.errors import Refusal
from recado_core.events import MAX_TEXT
from recado_core.i18n import _
from recado_core.text.characters import DIRECTION_MARKS, storable
from recado_core.text.formatting import format_number

MAX_LINE = 1 << 20
MAX_AUTHOR = 150

_GAP = rf"[\s{DIRECTION_MARKS}]{{0,4}}"
_WORDS = r"[^\d\[\]:\-\u2013\n]{0,24}?"  # commas, `at`, and the part of the day, which some languages put first
_HEADER = re.compile(
    rf"""{_GAP} (?P<bracket>\[)? {_GAP}
    (?P<first>\d{{1,4}}) {_GAP} (?P<separator>[./-]) {_GAP} (?P<second>\d{{1,2}}) {_GAP} [./-]
    {_GAP} (?P<third>\d{{1,4}}) (?!\d) (?P<before>{_WORDS})
    (?P<hour>\d{{1,2}}) [:.] (?P<minute>\d\d) (?:[:.] (?P<seconds>\d\d))? (?P<after>{_WORDS})
    (?(bracket) \]:?\s? | \s[-\u2013](?:\s|$))""",
    re.VERBOSE,
)
_AUTHOR = re.compile(rf"(.{{1,{MAX_AUTHOR}}}?)[:\uff1a](?:[ \u00a0]|$)")
_RENAMING = re.compile(
    r" (changed th(e|is) (group|subject)|(mudou|alterou) (o nome|o assunto|a descrição)|cambió (el nombre|el asunto)"
    r"|hat den (Betreff|Gruppennamen))"
)
_NOT_LETTERS = re.compile(rf"[\s.,\u060c{DIRECTION_MARKS}]")
_JOINING_WORDS = ("", "at", "às", "à", "alas", "um", "klo", "kl", "om", "г", "р")
_LANGUAGES = """en pt pt_PT es de fr it nl ar he fa tr ru uk pl cs sk hu ro el sv da nb fi id ms vi th fil hi bn mr gu
    ta te kn ml pa ur sw af ca sq az kk uz ja ko zh zh_Hant"""


@dataclass(slots=True)
class ExportEntry:
    line: int
    date: tuple[int, int, int]  # in the order written
    dotted: bool  # dates with dots never put the month first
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
    return bool(_HEADER.match(line))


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
        if header := _HEADER.match(line):
            its_style = (header["bracket"], header["separator"], bool(header["seconds"]))
            if its_style == (style or its_style) and (started := _start(header, line, number)) and accepts(started):
                if entry:
                    yield _finish(entry, parts, size, warnings)
                style, entry, parts, size = its_style, started, [started.body], len(started.body)
                continue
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


def _start(header: re.Match[str], line: str, number: int) -> ExportEntry | None:
    hour = _hour_of_day(int(header["hour"]), header["before"], header["after"])
    minute, second = int(header["minute"]), int(header["seconds"] or 0)
    if hour is None or minute > 59 or second > 59:
        return None
    author, body = None, line[header.end() :]
    if (named := _AUTHOR.match(body)) and (author := _author(named[1])):
        body = body[named.end() :]
    date = (int(header["first"]), int(header["second"]), int(header["third"]))
    return ExportEntry(number, date, header["separator"] == ".", hour * 3600 + minute * 60 + second, author, body)


@lru_cache(maxsize=2048)
def _author(written: str) -> str | None:
    """The author's name, or None where the colon is part of a system line's quotation or new subject."""
    opened, closed = (sum(map(written.count, marks)) for marks in ("“«", "”»"))
    is_quoting = written.count('"') % 2 or opened > closed
    return None if is_quoting or _RENAMING.search(written) else plain_name(written) or "?"


@lru_cache(maxsize=512)
def _hour_of_day(hour: int, before: str, after: str) -> int | None:
    words = _letters(after) or _letters(before)
    if words in _JOINING_WORDS or hour > 12:
        return hour if hour < 24 else None
    morning, evening = hour % 12, hour % 12 + 12
    if words in ("am", "pm"):
        return morning if words == "am" else evening
    for language in _LANGUAGES.split():
        if hours := _parts_of_day(language).get(words):
            return min(morning, evening, key=lambda it: min(min((it - h) % 24, (h - it) % 24) for h in hours))
    return None


@lru_cache(maxsize=64)
def _parts_of_day(language: str) -> dict[str, set[int]]:
    """The hours that `p. m.`, `da tarde`, `abends` and the like cover."""
    locale = Locale.parse(language)
    hours = {"am": set(range(12)), "pm": set(range(12, 24))}
    for period, rules in locale.day_period_rules.get(None, {}).items():
        for rule in rules:
            start = rule.get("from", rule.get("at", 0)) // 3600
            length = (rule.get("before", 0) // 3600 - start) % 24 if "before" in rule else 1
            hours[period] = {(start + step) % 24 for step in range(length)}
    parts: dict[str, set[int]] = {}
    for width in ("abbreviated", "wide", "narrow"):
        for period, name in locale.day_periods["format"][width].items():
            parts.setdefault(_letters(name), set()).update(hours.get(period, ()))
    return parts


def _letters(words: str) -> str:
    return _NOT_LETTERS.sub("", words).casefold()
