"""Whether a file puts the day or the month first. It is decided once, for the whole file."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import get_args

from babel.dates import format_date

from recado_core.api.imports import Choice, DateOrder, Question
from recado_core.errors import Refusal
from recado_core.i18n import _, current_locale
from recado_worker.importers.batch import NeedsAnswer
from recado_worker.importers.chat_export.lines import Entry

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
class _Reading:
    impossible: int = 0
    in_the_future: int = 0
    steps_back: int = 0
    confirmed: int = 0  # by the date in an attachment's name
    last: date | None = None
    first_impossible: int = 0

    @property
    def doubts(self) -> tuple[int, ...]:
        return self.impossible, self.in_the_future, -self.confirmed, self.steps_back


@dataclass
class DateEvidence:
    readings: dict[DateOrder, _Reading] = field(default_factory=lambda: {it: _Reading() for it in get_args(DateOrder)})
    seen: Counter[str] = field(default_factory=Counter)
    telling: Entry | None = None  # the first whose day and month differ
    tomorrow: date = field(default_factory=lambda: datetime.now(UTC).date() + timedelta(days=1))

    def add(self, entry: Entry) -> None:
        self.seen.update(entries=1, dotted=entry.dotted)
        if not self.telling and entry.date[0] != entry.date[1]:
            self.telling = entry
        named = _DATE_IN_FILE_NAME.search(entry.body, 0, 80)
        for order, reading in self.readings.items():
            day = read_date(entry.date, order)
            if day is None:
                reading.impossible += 1
                reading.first_impossible = reading.first_impossible or entry.line
                continue
            reading.in_the_future += day > self.tomorrow
            reading.steps_back += day < (reading.last or day)
            reading.confirmed += bool(named and day.timetuple()[:3] == tuple(map(int, named.groups())))
            reading.last = day

    def decide(self, given: DateOrder | None) -> DateOrder:
        fewest = min(reading.impossible for reading in self.readings.values())
        order = given or self._likeliest()
        reading = self.readings[order]
        if reading.impossible > fewest or 2 * reading.impossible > self.seen["entries"]:
            sentence = _(
                "The date on line {line} is not a {order} date from 2009 on. Leave --dates out, or set the phone to "
                "the Gregorian calendar and export again."
            )
            raise Refusal(sentence.format(line=reading.first_impossible, order=order))
        return order

    def _likeliest(self) -> DateOrder:
        day, month, year = (self.readings[order].doubts for order in get_args(DateOrder))
        if year[:3] < min(day, month)[:3] or (year < min(day, month) and min(day, month)[3] > 1):
            return "year-first"
        if day != month:
            return "day-first" if day < month else "month-first"
        if self.seen["dotted"] or not self.telling:
            return "day-first"
        written = self.telling.date
        choices = [
            Choice(value=it, label=format_date(read_date(written, it), "long", current_locale()))
            for it in ("day-first", "month-first")
        ]
        sentence = _("Does the day or the month come first in {date}, on line {line}?")
        sentence = sentence.format(date="{:02}/{:02}/{:02}".format(*written), line=self.telling.line)
        raise NeedsAnswer(Question(option="dates", sentence=sentence, choices=choices))
