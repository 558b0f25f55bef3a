"""Dates as people write them, in English and Portuguese. A day, a week or a month stands for its first moment."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.escaping import clipped, escape_quoted
from recado_core.text.folding import fold

_LONGEST = 64
_YEARS = range(1970, 2101)
_MONTH_FIRST_REGIONS = frozenset({"US", "PR", "PH"})


def _numbered(names: Iterable[str], first: int) -> dict[str, int]:
    """Number each name, and its first three letters."""
    return {
        spelling: number
        for number, both in enumerate(names, first)
        for name in both.split()
        for spelling in (name, name[:3])
    }


_MONTHS = _numbered(
    (
        *("january janeiro", "february fevereiro", "march marco", "april abril", "may maio", "june junho"),
        *("july julho", "august agosto", "september setembro sept", "october outubro", "november novembro"),
        "december dezembro",
    ),
    first=1,
)
_WEEKDAYS = _numbered(
    (
        *("monday segunda", "tuesday terca", "wednesday quarta", "thursday quinta", "friday sexta"),
        *("saturday sabado", "sunday domingo"),
    ),
    first=0,
)
_DAYS_AGO = {
    **dict.fromkeys(("", "today", "hoje", "this morning", "hoje cedo", "hoje manha", "esta manha"), 0),
    **dict.fromkeys(("yesterday", "ontem"), 1),
    **dict.fromkeys(("day before yesterday", "anteontem", "antes ontem"), 2),
    **dict.fromkeys(("tomorrow", "amanha"), -1),
}
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "seconds": "s sec secs second seconds segundo segundos",
        "minutes": "m min mins minute minutes minuto minutos",
        "hours": "h hr hrs hour hours hora horas",
        "days": "d day days dia dias",
        "weeks": "w week weeks sem semana semanas",
        "months": "mo month months mes meses",
        "years": "y year years ano anos",
    }.items()
    for spelling in spellings.split()
}
_COUNTS = {"a": 1, "an": 1, "one": 1, "um": 1, "uma": 1, "two": 2, "dois": 2, "duas": 2, "three": 3, "tres": 3}

_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d(:\d\d(:\d\d(\.\d+)?)?)? ?(z|utc|[+-]\d\d(:?\d\d)?)?", re.ASCII)
_FILLERS = re.compile(r"\b(the|of|on|at|de|do|em|no|na|as)\b|,|-? ?feira\b|(?<=\d)(st|nd|rd|th|o)\b|(?<=[a-z])\.")
_SPAN = re.compile(r"(?:ha |faz |last |past |ultim[oa]s |-)?(\d{1,6} ?|[a-z]+ )([a-z]+)(?: ago| atras)?", re.ASCII)
_PERIOD = re.compile(r"(this |est[ae] |ess[ae] |nest[ae] |last |past |ultim[oa] )?([a-z]+)( passad[oa])?")
_CLOCK = re.compile(r"(?:^| )(\d{1,2})(?::(\d\d)(?::(\d\d))?h?|h(\d\d)?|(?= ?[ap]m))(?: ?([ap]m))?$", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d{1,2})(?:[-/.](\d{1,2}))?)?", re.ASCII)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})(?:[-/.](\d{4}|\d\d))?", re.ASCII)
_MONTH_AND_YEAR = re.compile(r"(\d{1,2})/(\d{4})", re.ASCII)
_NAMED_MONTH = re.compile(r"(?:(?:dia )?(\d{1,2})[ /-]?)?([a-z]+)(?: (\d{1,2})\b)?(?:[ /-](\d{4}))?", re.ASCII)

# For times to come. These apply before the fillers are dropped, since `em` and `de` are among them.
_AHEAD = re.compile(r"(?:in|em|daqui(?: a)?|dentro de) (.+)|\+(.+)|(.+) from now")
_AMOUNT = re.compile(r"(\d{1,6} ?|[a-z]+ )([a-z]+)(?:,? (?:and |e )?|(?=\d)|$)", re.ASCII)
_NEXT = re.compile(r"\b(next|proxim[oa]|que vem)\b")
_RESPELLINGS = (
    (r"half an hour|meia hora", "30 min"),
    (r"\b(ao )?meio[- ]dia\b|\bnoon\b", "12:00"),
    (r"\b(?:as|at) (\d{1,2})(?: horas?| o'?clock)?(?= d| in|$)", r"as \1h"),
    (r"h?(?<=[\dh]) (da manha|in the morning)$", " am"),
    (r"h?(?<=[\dh]) (da tarde|da noite|in the afternoon|in the evening)$", " pm"),
    (r"depois de amanha|day after tomorrow", "in 2 days"),
)


def read_date(typed: str, now: datetime, region: str, *, is_end: bool = False) -> datetime:
    """Parse a typed date. `now` is in the owner's zone; the region says whether `03/04` is day first."""
    try:
        moment = _moment(" ".join(fold(typed).split()), now, region) if len(typed) <= _LONGEST else None
    except (ValueError, OverflowError):
        moment = None
    if moment is None or moment.year not in _YEARS:
        sentence = _(
            "{typed} is not a date that I can read. Write it like 2026-09-15, 2026-09-15 14:30, yesterday or 7d."
        )
        raise Refusal(sentence.format(typed=escape_quoted(clipped(typed, _LONGEST))))
    moment = moment.replace(microsecond=0)
    # In the hour that repeats when summer time ends, a period takes in both passes. A day starts at the first.
    passes = (0, 1) if is_end and moment.time() != time() and moment != now.replace(microsecond=0) else (moment.fold,)
    return max(moment.replace(fold=each).astimezone(UTC) for each in passes)


def read_future_date(typed: str, now: datetime, region: str) -> datetime:
    """Parse a time to come: a date as `read_date` takes it, but meaning the next such day, or `in 20 minutes`."""
    text = " ".join(fold(typed[:_LONGEST]).split())
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    try:
        moment = _future_moment(text, now, region) if len(typed) <= _LONGEST else None
    except (ValueError, OverflowError):
        moment = None
    if moment is None or moment.year not in _YEARS[1:-1]:
        sentence = _(
            "{typed} is not a time that I can read. Write it like 2026-09-15 14:30, tomorrow 9:00 or in 20 minutes."
        )
        raise Refusal(sentence.format(typed=escape_quoted(clipped(typed, _LONGEST))))
    return moment.replace(microsecond=0).astimezone(UTC)


def _future_moment(text: str, now: datetime, region: str) -> datetime | None:
    if _ISO_MOMENT.fullmatch(text):
        return _moment(text, now, region)
    if moment := _later(text, now):
        return moment
    clock = _CLOCK.search(text)
    if clock and re.fullmatch(r"\d+h", text):  # `2h` could be two o'clock, or in two hours
        return None
    words, at, today = text[: clock.start()] if clock else text, _time(clock) if clock else time(), now.date()
    if moment := _later(re.sub(r" (as|at)$", "", words), now):
        return datetime.combine(moment.astimezone(now.tzinfo).date(), at, now.tzinfo)
    words, is_next = " ".join(_FILLERS.sub(" ", _NEXT.sub(" ", words)).split()), bool(_NEXT.search(words))
    has_passed = datetime.combine(today, at, now.tzinfo) <= now
    day: date | None
    if not words:
        day = today + timedelta(has_passed) if clock else None
    elif words in _DAYS_AGO:
        day = today - timedelta(_DAYS_AGO[words])
    elif words in _WEEKDAYS:
        day = today + timedelta((_WEEKDAYS[words] - today.weekday()) % 7 or 7 * (is_next or has_passed))
    else:  # seen from a year on, the latest such day is the next
        day = None if _PERIOD.fullmatch(words) else _day(words, today + timedelta(363), region)
    return datetime.combine(day, at, now.tzinfo) if day else None


def _later(text: str, now: datetime) -> datetime | None:
    """Read `in 1 hour and 30 minutes`, `daqui a 2 dias` or `em 1h30`."""
    if not (found := _AHEAD.fullmatch(text)):
        return None
    amounts = re.sub(r"(?<=\dh)\d\d$", r"\g<0>min", found[1] or found[2] or found[3])
    if _AMOUNT.sub("", amounts):
        return None
    for count, unit in _AMOUNT.findall(amounts):
        if unit not in _UNITS:
            return None
        now = _earlier(now, -(_COUNTS.get(count.strip()) or int(count)), _UNITS[unit])
    return now


def _moment(text: str, now: datetime, region: str) -> datetime | None:
    if _ISO_MOMENT.fullmatch(text):
        moment = datetime.fromisoformat(re.sub(r" (?=[z+-])", "", text.replace("utc", "z")).upper())
        return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    if text in ("now", "agora"):
        return now
    names_an_hour = text.startswith(("as ", "at "))  # `8h` alone is eight hours ago
    if not (text := " ".join(_FILLERS.sub(" ", text).split())):
        return None
    if (span := _SPAN.fullmatch(text)) and span[2] in _UNITS and not names_an_hour:
        count = span[1].strip()
        if count.isdigit() or count in _COUNTS:
            return _earlier(now, _COUNTS.get(count) or int(count), _UNITS[span[2]])
    if text in ("last hour", "past hour", "ultima hora"):
        return _earlier(now, 1, "hours")
    clock = _CLOCK.search(text)
    day = _day(text[: clock.start()] if clock else text, now.date(), region)
    return datetime.combine(day, _time(clock) if clock else time(), now.tzinfo) if day else None


def _earlier(now: datetime, count: int, unit: str) -> datetime:
    if unit not in ("months", "years"):
        return now.astimezone(UTC) - timedelta(**{unit: count})
    year, month = divmod(now.year * 12 + now.month - 1 - count * (12 if unit == "years" else 1), 12)
    return now.replace(year, month + 1, min(now.day, calendar.monthrange(year, month + 1)[1]))


def _time(clock: re.Match[str]) -> time:
    hour = int(clock[1])
    if clock[5]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock[5] == "pm" else 0)
    return time(hour, int(clock[2] or clock[4] or 0), int(clock[3] or 0))


def _day(text: str, today: date, region: str) -> date | None:
    if text in _DAYS_AGO:
        return today - timedelta(_DAYS_AGO[text])
    if found := _YEAR_FIRST.fullmatch(text):
        return date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
    if found := _MONTH_AND_YEAR.fullmatch(text):
        return date(int(found[2]), int(found[1]), 1)
    if found := _YEAR_LAST.fullmatch(text):
        day, month = _day_and_month(int(found[1]), int(found[2]), region)
        return _dated(found[3], month, day, today)
    if (found := _NAMED_MONTH.fullmatch(text)) and found[2] in _MONTHS and not (found[1] and found[3]):
        return _dated(found[4], _MONTHS[found[2]], int(found[1] or found[3] or 1), today)
    if found := _PERIOD.fullmatch(text):
        return _start_of(found[2], bool(found[3]) or (found[1] or "").startswith(("last", "past", "ultim")), today)
    return None


def _day_and_month(first: int, second: int, region: str) -> tuple[int, int]:
    if max(first, second) > 12 or first == second:
        return max(first, second), min(first, second)
    if not region:
        raise Refusal(_("That date could start with the day or with the month. Write it like 2026-09-15."))
    return (second, first) if region in _MONTH_FIRST_REGIONS else (first, second)


def _dated(year: str | None, month: int, day: int, today: date) -> date:
    """Make a date; with no year, the latest such day. No message is from the future, but tomorrow may end a period."""
    if year:
        return date(int(year) + (2000 if len(year) == 2 else 0), month, day)
    tomorrow = today + timedelta(1)
    return date(tomorrow.year - ((month, day) > (tomorrow.month, tomorrow.day)), month, day)


def _start_of(name: str, is_previous: bool, today: date) -> date | None:
    if name in _WEEKDAYS:
        return today - timedelta((today.weekday() - _WEEKDAYS[name]) % 7 or 7 * is_previous)
    unit = _UNITS.get(name) if len(name) > 2 else None
    if unit == "weeks":
        return today - timedelta(today.weekday() + 7 * is_previous)
    if unit == "months":
        return (today.replace(day=1) - timedelta(is_previous)).replace(day=1)
    return date(today.year - is_previous, 1, 1) if unit == "years" else None
