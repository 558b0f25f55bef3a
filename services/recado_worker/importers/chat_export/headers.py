"""The date and time that start each message in an export. There is no specification: phones differ by region."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from babel import Locale

from recado_core.text.characters import DIRECTION_MARKS

NO_YEAR = -1

_GAP = rf"[\s{DIRECTION_MARKS}]{{0,4}}"
# Commas, `at`, and the part of the day, which some languages put first. A hyphen only within a word: `meio-dia`.
_WORDS = r"(?:[^\d\[\]:\-\u2013\n]|(?<=[^\W\d])-(?=[^\W\d])){0,24}?"
_ERA = "[RH]|令和|平成"
_ERA_STARTS = {"R": 2018, "令和": 2018, "H": 1988, "平成": 1988}  # of the Japanese calendar
_DATE = rf"""(?P<first_era>{_ERA})? (?P<first>\d{{1,4}}) {_GAP} (?P<separator>[./,-]) {_GAP} (?P<second>\d{{1,4}})
    {_GAP} (?P=separator) {_GAP} (?P<third_era>{_ERA})? (?P<third>\d{{1,4}}) (?!\d) (?:\ (?:BE|AH|AP)\b)?"""
_NAMED_DATE = r"""(?:(?P<day>\d\d?)\.?\ (?:de\ )?)? (?P<month>[^\W\d]{3,10})\.? (?(day)|\ (?P<later_day>\d\d?))
    (?:,?\ (?:de\ )?(?P<year>20\d\d))? (?!\d)"""
_TIME = rf"""(?P<before>{_WORDS}) (?P<hour>\d{{1,2}}) [:.] (?P<minute>\d\d) (?:[:.] (?P<seconds>\d\d))?
    (?P<after>{_WORDS})"""
_START, _END = rf"{_GAP} (?P<bracket>\[)? {_GAP}", r"(?(bracket) \]:?\s? | \s[-\u2013](?:\s|$))"
_LAYOUTS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"{_START} {_DATE} {_TIME} {_END}",  # `13/03/25, 14:30 - ` and `[13/03/25, 14:30:05] `
        rf"{_START} {_TIME} ,?\s {_GAP} {_DATE} {_END}",  # `[14:30:05, 13/03/25] `
        rf"{_START} {_NAMED_DATE} {_TIME} {_END}",  # `13 Mar 2013, 14:30 - `
        rf"{_START} {_TIME} ,\s {_NAMED_DATE} {_END}",  # `14:30, 13 Mar 2013 - `
        rf"{_GAP} {_DATE} {_TIME} (?P<colon>:) (?:\s|$)",  # `13/03/16 14:30:05: `
        rf"{_GAP} {_DATE} {_TIME} (?(seconds)|(?!)) (?<=\d) \ (?=[^:]{{1,150}}:\ )",  # `13. 3. 2018. 14:30:05 `
    )
]
_HAS_TIME = re.compile(r".{0,60}?\d[:.]\d\d")
_NOT_LETTERS = re.compile(rf"[\s.,\u060c{DIRECTION_MARKS}]")
_JOINING_WORDS = ("", "at", "às", "à", "alas", "um", "klo", "kl", "om", "г", "р")
_LANGUAGES = """en pt pt_PT es de fr it nl ar he fa tr ru uk pl cs sk hu ro el sv da nb fi id ms vi th fil hi bn mr gu
    ta te kn ml pa ur sw af ca sq az kk uz ja ko zh zh_Hant"""


class Header(NamedTuple):
    style: Hashable  # what all headers of one file share
    date: tuple[int, int, int]  # in the order written
    dotted: bool  # dates with dots rarely put the month first
    seconds: int  # since midnight
    end: int


def read_headers(line: str) -> Iterator[Header]:
    """Yield each way in which the start of this line reads as a header, the commonest layout first."""
    if not _HAS_TIME.match(line):
        return
    for number, layout in enumerate(_LAYOUTS):
        if not (found := layout.match(line)):
            continue
        parts = found.groupdict()
        date = _numeric_date(parts) if "first" in parts else _named_date(parts)
        # Before a colon, unknown words are more likely a name than a way to say "o'clock".
        hour = _hour_of_day(int(parts["hour"]), parts["before"], parts["after"], "colon" not in parts)
        minute, second = int(parts["minute"]), int(parts["seconds"] or 0)
        if date and hour is not None and minute < 60 and second < 60:
            style = number, parts.get("bracket"), parts.get("separator"), bool(parts["seconds"])
            yield Header(style, date, parts.get("separator") == ".", hour * 3600 + minute * 60 + second, found.end())


def _numeric_date(parts: dict[str, str]) -> tuple[int, int, int]:
    first = int(parts["first"]) + _ERA_STARTS.get(parts["first_era"], 0)
    second, third = int(parts["second"]), int(parts["third"]) + _ERA_STARTS.get(parts["third_era"], 0)
    return (first, third, second) if second > 99 else (first, second, third)  # the year may stand in the middle


def _named_date(parts: dict[str, str]) -> tuple[int, int, int] | None:
    month = _month_number(parts["month"].casefold())
    return (int(parts["year"] or NO_YEAR), month, int(parts["day"] or parts["later_day"])) if month else None


@lru_cache(maxsize=512)
def _month_number(name: str) -> int | None:
    for language in _LANGUAGES.split()[:8]:
        for names in (Locale.parse(language).months["format"][width] for width in ("abbreviated", "wide")):
            for number, known in names.items():
                if _letters(known) == name:
                    return int(number)
    return None


@lru_cache(maxsize=512)
def _hour_of_day(hour: int, before: str, after: str, allows_any_word: bool) -> int | None:
    words = _letters(after) or _letters(before)
    if words in _JOINING_WORDS or hour > 12:
        return hour if hour < 24 and (allows_any_word or not _letters(after)) else None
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
