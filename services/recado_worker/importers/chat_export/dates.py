"""Whether a file puts the day or the month first. It is decided once, for the whole file."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import get_args

from babel.dates import format_date

from recado_core.api.imports import DateOrder, ImportChoice, ImportQuestion
from recado_core.errors import Refusal
from recado_core.i18n import _, current_locale
from recado_worker.importers.batch import NeedsAnswer
from recado_worker.importers.chat_export.lines import ExportEntry

_FIRST_YEAR, _LAST_YEAR = 2009, 2099  # WhatsApp's first, and the archive's last
_BUDDHIST_ERA = 543
_DATE_IN_FILE_NAME = re.compile(r"(?:[A-Z]{3}-|-[A-Z]{3,7}-)(20\d\d)-?(\d\d)-?(\d\d)-")


@lru_cache(maxsize=64)
def read_date(parts: tuple[int, int, int], order: DateOrder) -> date | None:
    first, second, third = parts
    day, month, year = {"day-first": parts, "month-first": (second, first, third)}.get(order, (third, second, first))
    year += 2000 if year < 100 else -_BUDDHIST_ERA if year > 2500 else 0
    try:
        return date(year, month, day) if _FIRST_YEAR <= year <= _LAST_YEAR else None
    except ValueError:
        return None


@dataclass
class _OrderEvidence:
    impossible: int = 0
    in_the_future: int = 0
    steps_back: int = 0
    confirmed: int = 0  # by the date in an attachment's name
    last: date | None = None
    first_impossible: int = 0

    @property
    def penalty(self) -> tuple[int, ...]:
        return self.impossible, self.in_the_future, -self.confirmed, self.steps_back


@dataclass
class DateEvidence:
    by_order: dict[DateOrder, _OrderEvidence] = field(
        default_factory=lambda: {it: _OrderEvidence() for it in get_args(DateOrder)}
    )
    seen: Counter[str] = field(default_factory=Counter)
    first_ambiguous: ExportEntry | None = None  # the first whose day and month differ
    tomorrow: date = field(default_factory=lambda: datetime.now(UTC).date() + timedelta(days=1))

    def add(self, entry: ExportEntry) -> None:
        self.seen.update(entries=1, dotted=entry.dotted)
        if not self.first_ambiguous and entry.date[0] != entry.date[1]:
            self.first_ambiguous = entry
        named = _DATE_IN_FILE_NAME.search(entry.body, 0, 80)
        for order, evidence in self.by_order.items():
            day = read_date(entry.date, order)
            if day is None:
                evidence.impossible += 1
                evidence.first_impossible = evidence.first_impossible or entry.line
                continue
            evidence.in_the_future += day > self.tomorrow
            evidence.steps_back += day < (evidence.last or day)
            evidence.confirmed += bool(named and day.timetuple()[:3] == tuple(map(int, named.groups())))
            evidence.last = day

    def decide(self, given: DateOrder | None) -> DateOrder:
        fewest = min(evidence.impossible for evidence in self.by_order.values())
        order = given or self._likeliest()
        evidence = self.by_order[order]
        if evidence.impossible > fewest or 2 * evidence.impossible > self.seen["entries"]:
            sentence = _(
                "The date on line {line} is not a {order} date from 2009 on. Leave --dates out, or set the phone to "
                "the Gregorian calendar and export again."
            )
            raise Refusal(sentence.format(line=evidence.first_impossible, order=order))
        return order

    def _likeliest(self) -> DateOrder:
        day, month, year = (self.by_order[order].penalty for order in get_args(DateOrder))
        if year[:3] < min(day, month)[:3] or (year < min(day, month) and min(day, month)[3] > 1):
            return "year-first"
        if day != month:
            return "day-first" if day < month else "month-first"
        if self.seen["dotted"] or not self.first_ambiguous:
            return "day-first"
        written = self.first_ambiguous.date
        choices = [
            ImportChoice(value=it, label=format_date(read_date(written, it), "long", current_locale()))
            for it in ("day-first", "month-first")
        ]
        sentence = _("Does the day or the month come first in {date}, on line {line}?")
        sentence = sentence.format(date="{:02}/{:02}/{:02}".format(*written), line=self.first_ambiguous.line)
        raise NeedsAnswer(ImportQuestion(option="dates", sentence=sentence, choices=choices))
