"""Finding the days that a question speaks of."""

import calendar
import re
from contextlib import suppress
from datetime import datetime, timedelta

from recado_core.errors import Refusal
from recado_mcp.dates import read_date
from recado_semantic.protocol import Period

_MONTH = (
    "(?:january|february|march|april|may|june|july|august|september|october|november|december"
    "|janeiro|fevereiro|mar[cç]o|abril|maio|junho|julho|agosto|setembro|outubro|novembro|dezembro)"
)
_SHORT_MONTH = "(?:jan|feb|fev|mar|apr|abr|mai|jun|jul|aug|ago|sept?|set|oct|out|nov|dec|dez)"
_DAY, _OF, _YEAR = r"\d{1,2}(?:st|nd|rd|th|º)?", r"(?: of| de)?", r"(?:(?:,| de)? ?20\d\d)"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:segunda|ter[cç]a|quarta|quinta|sexta)(?:-feira)?)"
_SPELLINGS = {
    "day": (
        r"20\d\d-\d\d-\d\d|\d\d?[./-]\d\d?[./-]20\d\d|\d\d?/\d\d(?:/\d\d)?"
        rf"|{_DAY}{_OF} (?:{_MONTH}|{_SHORT_MONTH}){_YEAR}?|(?:{_MONTH}|{_SHORT_MONTH}) {_DAY}{_YEAR}?"
    ),
    "recent_day": f"yesterday|today|anteontem|ontem|hoje|last {_WEEKDAY}|{_WEEKDAY} passada",
    "week": "(?:last|this) week|semana passada|n?es[st]a semana",
    "month": rf"(?:last|this) month|m[eê]s passado|n?es[st]e m[eê]s|{_MONTH}{_YEAR}|(?<=\b(?:in|em) ){_MONTH}",
}
_ANY_SPELLING = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SPELLINGS.items())
_DATE = re.compile(rf"(?<![\w/.-])(?:{_ANY_SPELLING})(?![\w/])", re.IGNORECASE)
_WITH_A_YEAR = re.compile(r"20\d\d")
_RELATIVE = re.compile(r"last|this|passad|es[st][ae] ", re.IGNORECASE)


def split_off_period(question: str, now: datetime, region: str) -> tuple[str, Period | None]:
    """Return the question without a date that only says when, and the days that its first date covers."""
    for found in _DATE.finditer(question):
        with suppress(Refusal):
            start = read_date(re.sub(r"(?i)^n(?=es)|(?<=,)(?=\d)", " ", found[0]), now, region)
            local = start.astimezone(now.tzinfo)
            days = calendar.monthrange(local.year, local.month)[1] if found["month"] else 7 if found["week"] else 1
            # Without a year, `10/03` may as well be a due date that the message spells out.
            if found["recent_day"] or _WITH_A_YEAR.search(found[0]) or _RELATIVE.search(found[0]):
                rest = f"{question[: found.start()]}{question[found.end() :]}"
                return rest if re.search(r"\w", rest) else question, Period(start, start + timedelta(days))
            return question, Period(start, start + timedelta(days), certainty=0.5)
    return question, None
