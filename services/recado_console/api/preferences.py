"""Routes that read and change the preferences."""

from typing import Any

from fastapi import APIRouter
from pydantic import ValidationError

from recado_console.alerts import post_alert
from recado_console.http.dependencies import Config, Database, Prefs
from recado_core.api.console import PreferenceState
from recado_core.config.preferences import Preferences
from recado_core.config.settings import PREFIX
from recado_core.config.stored_preferences import choose_preferences, load_preferences, pinned_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _

router = APIRouter(prefix="/preferences")


class InvalidPreference(Refusal):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} is not valid: {reason}. Nothing was changed.")
        self.name = name


@router.get("")
def read_preferences(connection: Database) -> PreferenceState:
    stated = scalar(connection, "SELECT chosen || pinned FROM preference")
    return PreferenceState(in_force=load_preferences(connection), stated=stated, pinned=pinned_preferences(connection))


@router.patch("")
def change_preferences(changes: dict[str, Any], connection: Database) -> PreferenceState:
    if unknown := changes.keys() - Preferences.model_fields.keys():
        raise InvalidPreference(ascii(min(unknown)), "there is no such setting")
    if fixed := changes.keys() & pinned_preferences(connection):
        sentence = _("This setting is fixed by {variable} on the server, so change it there. Nothing was changed.")
        raise Refusal(sentence.format(variable=PREFIX + min(fixed).upper()), 409)
    try:
        choose_preferences(connection, changes)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidPreference(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) from None
    return read_preferences(connection)


@router.post("/test-alert", status_code=204)
def send_test_alert(preferences: Prefs, settings: Config) -> None:
    if not preferences.alert_url:
        raise Refusal(_("Save an alert address first."))
    post_alert(preferences.alert_url, _("This is a test. Alerts from Recado reach you."), settings.public_console_url)


def has_confirmed_zone(connection: Connection) -> bool:
    """Say whether the owner has been through the first run's second step. A zone in the environment does not count."""
    return bool(scalar(connection, "SELECT chosen ? 'timezone' FROM preference"))
