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
from recado_core.i18n import N_, _, current_locale
from recado_worker.importers.batch import NeedsAnswer
from recado_worker.importers.chat_export.headers import NO_YEAR
from recado_worker.importers.chat_export.lines import ExportEntry

_FIRST_YEAR, _LAST_YEAR = 2009, 2099  # WhatsApp's first, and the archive's last
_BUDDHIST_ERA = 543
_CALENDARS = {
    range(98, 189): N_("Minguo"),
    range(1388, 1425): N_("Persian"),
    range(1430, 1525): N_("Islamic"),
    range(5769, 5860): N_("Hebrew"),
}
_YEAR_LAST: tuple[DateOrder, ...] = ("day-first", "month-first")
_DATE_IN_FILE_NAME = re.compile(r"(?:[A-Z]{3}-|-[A-Z]{3,7}-)(20\d\d)-?(\d\d)-?(\d\d)-")


@lru_cache(maxsize=64)
def read_date(parts: tuple[int, int, int], order: DateOrder) -> date | None:
    first, second, third = parts
    day, month, year = {"day-first": parts, "month-first": (second, first, third)}.get(order, (third, second, first))
    if 0 <= year < 100:  # WhatsApp's years in the Thai calendar start at 2552
        year += 2000 if year < _FIRST_YEAR + _BUDDHIST_ERA - 2500 else 2500
    year -= _BUDDHIST_ERA if year > 2500 else 0
    try:
        return date(year, month, day) if _FIRST_YEAR <= year <= _LAST_YEAR else None
    except ValueError:
        return None


@dataclass
class _OrderEvidence:
    impossible: int = 0
    in_the_future: int = 0
    steps_back: int = 0
    days_travelled: int = 0  # forwards and backwards
    confirmed: int = 0  # by the date in an attachment's name
    last: date | None = None
    first_doubtful: ExportEntry | None = None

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

    def add(self, entry: ExportEntry, *, is_in_order: bool = True) -> None:
        """Count an entry in. A notice is not in order: the opening ones are often dated after those that follow."""
        if entry.date[0] == NO_YEAR:
            sentence = _(
                "The date on line {line} has no year, as in exports by very old versions of WhatsApp. Export the chat "
                "again, or add the year to each date."
            )
            raise Refusal(sentence.format(line=entry.line))
        self.seen.update(entries=1, dotted=entry.dotted)
        if not self.first_ambiguous and entry.date[0] != entry.date[1]:
            self.first_ambiguous = entry
        named = _DATE_IN_FILE_NAME.search(entry.body, 0, 80)
        for order, evidence in self.by_order.items():
            day = read_date(entry.date, order)
            if day is None or day > self.tomorrow:
                evidence.first_doubtful = evidence.first_doubtful or entry
            if day is None:
                evidence.impossible += 1
                continue
            evidence.in_the_future += day > self.tomorrow
            evidence.confirmed += bool(named and day.timetuple()[:3] == tuple(map(int, named.groups())))
            if is_in_order:
                evidence.steps_back += day < (evidence.last or day)
                evidence.days_travelled += abs(day - (evidence.last or day)).days
                evidence.last = day

    def decide(self, given: DateOrder | None) -> DateOrder:
        best = min(self.by_order.values(), key=lambda evidence: evidence.impossible + evidence.in_the_future)
        if best.first_doubtful and 2 * (best.impossible + best.in_the_future) > self.seen["entries"]:
            raise _not_gregorian(best.first_doubtful)
        order = given or self._likeliest()
        evidence = self.by_order[order]
        if evidence.first_doubtful and evidence.impossible > best.impossible:
            sentence = _("The date on line {line} cannot be read in that order. Leave the order for Recado to find.")
            raise Refusal(sentence.format(line=evidence.first_doubtful.line))
        return order

    def _likeliest(self) -> DateOrder:
        day, month, year = (self.by_order[order].penalty for order in get_args(DateOrder))
        if year[:3] < min(day, month)[:3] or (year < min(day, month) and min(day, month)[3] > 1):
            return "year-first"
        likelier, other = sorted(_YEAR_LAST, key=lambda order: self.by_order[order].penalty)
        # One message out of order must not outweigh a reading that spreads a week of messages over months.
        is_closer = self.by_order[likelier].days_travelled <= self.by_order[other].days_travelled
        if day[:3] != month[:3] or (day != month and is_closer):
            return likelier
        if self.seen["dotted"] or not self.first_ambiguous:
            return "day-first"
        written = self.first_ambiguous.date
        choices = [
            ImportChoice(value=it, label=format_date(read_date(written, it), "long", current_locale()))
            for it in _YEAR_LAST
        ]
        sentence = _("Does the day or the month come first in {date}, on line {line}?")
        sentence = sentence.format(date="{:02}/{:02}/{:02}".format(*written), line=self.first_ambiguous.line)
        raise NeedsAnswer(ImportQuestion(option="dates", sentence=sentence, choices=choices))


def _not_gregorian(entry: ExportEntry) -> Refusal:
    names = [_(name) for years, name in _CALENDARS.items() if max(entry.date) in years]
    sentence = (
        _("The date on line {line} is in the {calendar} calendar.")
        if names
        else _("The date on line {line} is not between 2009 and today, so it may be in another calendar.")
    )
    advice = _("Set the phone to the Gregorian calendar, and export the chat again.")
    return Refusal(f"{sentence.format(line=entry.line, calendar=''.join(names))} {advice}")
