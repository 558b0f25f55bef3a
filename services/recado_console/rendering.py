"""Renders templates, and formats their numbers, sizes and times."""

from datetime import date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
import segno
from babel.dates import format_date, format_skeleton, format_timedelta
from fastapi.responses import HTMLResponse

from recado_console.wording import split_technical, without_jids
from recado_core.i18n import _, current_locale, ngettext
from recado_core.identifiers import format_phone
from recado_core.render.labels import ON_REQUEST
from recado_core.text.formatting import format_number

_SIZE_UNITS = ("kB", "MB", "GB", "TB")


def render(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(context), status)


def size(byte_count: int) -> str:
    power = min(max(len(str(byte_count)) - 4, 0) // 3, len(_SIZE_UNITS) - 1)
    scaled = byte_count / 1000 ** (power + 1)
    return f"{format_number(round(scaled, 1 if scaled < 10 else 0))}\u00a0{_SIZE_UNITS[power]}"


def short_day(day: date) -> str:
    return format_skeleton("MMMd", datetime.combine(day, datetime.min.time()), locale=current_locale())


def long_day(day: date) -> str:
    return format_date(day, "long", locale=current_locale())


def when(moment: datetime, zone: ZoneInfo) -> str:
    """Format a time as briefly as is unambiguous today."""
    local, today = moment.astimezone(zone), datetime.now(zone).date()
    if local.year != today.year:
        return format_date(local, _("MMM d, y"), locale=current_locale())  # some languages' own pattern is too long
    return f"{local:%H:%M}" if local.date() == today else f"{short_day(local)}, {local:%H:%M}"


def duration(length: timedelta) -> str:
    return format_timedelta(length, threshold=1.5, locale=current_locale())


def initials(name: str) -> str:
    return "".join(word[0] for word in name.split() if word[0].isalpha())[:2].upper()


def qr_image(text: str) -> str:
    """Return a QR code as a data URL: black on white in the dark theme too, as scanners expect."""
    return segno.make_qr(text, error="l").png_data_uri(scale=8)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("recado_console"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    environment.globals |= {
        "gettext": _,
        "ngettext": ngettext,
        "current_locale": current_locale,
        "on_request": ON_REQUEST,
    }
    environment.filters["number"] = format_number
    for function in (
        size,
        short_day,
        long_day,
        when,
        duration,
        initials,
        qr_image,
        format_phone,
        split_technical,
        without_jids,
    ):
        environment.filters[function.__name__] = function
    return environment
