"""Numbers and times as the owner writes them. Message lines, and times that an agent passes back, stay in ISO form."""

from datetime import datetime
from zoneinfo import ZoneInfo

from recado_core.i18n import _, current_locale


def format_number(value: float) -> str:
    from babel.numbers import format_decimal  # few commands need it

    return format_decimal(value, locale=current_locale())


def format_time(moment: datetime, zone: ZoneInfo) -> str:
    year, month, day, time = f"{moment.astimezone(zone):%Y %m %d %H:%M}".split()
    return _("{year}-{month}-{day} {time}").format(year=year, month=month, day=day, time=time)


def local_time(moment: datetime, zone: ZoneInfo) -> str:
    """As agents and message lines give times, in every language."""
    return moment.astimezone(zone).isoformat(" ", "minutes")[:16]
