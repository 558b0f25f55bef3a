"""The everyday settings."""

from fastapi import APIRouter, Response

from recado_console import preference_form
from recado_console.api.preferences import read_preferences, send_test_alert
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View
from recado_core.i18n import N_, _, use_locale

router = APIRouter(prefix="/settings")
PAGE = Page(router, "/settings", N_("Settings"), "settings", "setup", N_("Approval, limits and alerts"))


@router.get("")
def show(view: View, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    return view.render("settings.html", sections=sections, has_alert_url=bool(view.preferences.alert_url))


@router.post("")
def save(view: View, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    changes = preference_form.changes_in(view, (field for section in sections for field in section.fields))
    deletions = {
        "message_retention_days": _("Every message more than {days} days old will be deleted from Recado for good."),
        "media_retention_days": _("Every file downloaded more than {days} days ago will be deleted from Recado."),
    }
    if effects := [
        deletions[name].format(days=days) for name, days in changes.items() if name in deletions and days.strip("0")
    ]:
        view.ask_again(_("Delete what is older?"), " ".join(effects), _("Save and delete"))
    with use_locale(preference_form.save(changes, connection).locale):
        return view.done(_("Saved."))


@router.post("/test-alert")
def test_alert(view: View, settings: Config) -> Response:
    send_test_alert(view.preferences, settings)
    return view.done(_("A test alert was sent."))
