"""Numbers and times as the owner writes them. Message lines, and times that an agent passes back, stay in ISO form."""

from datetime import datetime
from zoneinfo import ZoneInfo

from recado_core.i18n import N_, _, current_locale

_WEEKDAYS = (N_("Mon"), N_("Tue"), N_("Wed"), N_("Thu"), N_("Fri"), N_("Sat"), N_("Sun"))


def format_number(value: float) -> str:
    from babel.numbers import format_decimal  # few commands need it

    return format_decimal(value, locale=current_locale())


def format_time(moment: datetime, zone: ZoneInfo) -> str:
    date, time = local_time(moment, zone).split()
    year, month, day = date.split("-")
    return _("{year}-{month}-{day} {time}").format(year=year, month=month, day=day, time=time)


def weekday_of(moment: datetime, zone: ZoneInfo) -> str:
    return _(_WEEKDAYS[moment.astimezone(zone).weekday()])


def local_time(moment: datetime, zone: ZoneInfo) -> str:
    """Format a time for agents and message lines. In the hour that repeats when summer time ends, with its offset."""
    local = moment.astimezone(zone)
    is_repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return local.isoformat(" ", "minutes")[: None if is_repeated else 16]
