"""The time zone of the phone that made an export, which the file does not state."""

from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from recado_core.api.imports import ImportChoice, ImportQuestion
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, scalar
from recado_core.i18n import _
from recado_worker.importers.batch import NeedsAnswer

_OFFERED = ("America/Sao_Paulo", "America/Manaus", "America/Rio_Branco", "Europe/Lisbon", "America/New_York")
_IS_KNOWN = """SELECT json::jsonb ->> 'timezone' > '' OR json::jsonb ->> 'account_phone' > ''
    FROM preferences_in_force"""


def phone_zone(connection: Connection, typed: str, preferences: Preferences) -> ZoneInfo:
    """The zone that was typed, else the owner's. Before pairing there may be none, and then it is asked for."""
    if typed:
        try:
            return Preferences(timezone=typed.replace(" ", "_")).zone
        except ValidationError:
            raise _which_zone(_("{name} is not a time zone.").format(name=typed)) from None
    if not scalar(connection, _IS_KNOWN):
        raise _which_zone(_("An export does not say which time zone its times are in, and Recado does not know yours."))
    return preferences.zone


def _which_zone(reason: str) -> NeedsAnswer:
    label = _("{zone}, where it is now {time}")
    choices = [
        ImportChoice(value=name, label=label.format(zone=name, time=f"{datetime.now(ZoneInfo(name)):%H:%M}"))
        for name in _OFFERED
    ]
    sentence = f"{reason} {_('Which was the phone in? Any name such as America/Recife will do.')}"
    return NeedsAnswer(ImportQuestion(option="timezone", sentence=sentence, choices=choices, is_open=True))
