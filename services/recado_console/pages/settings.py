"""The Settings page."""

from fastapi import APIRouter, Response

from recado_console import preference_form
from recado_console.api.preferences import read_preferences, send_test_alert
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page
from recado_core.i18n import N_, _, use_locale

router = APIRouter(prefix="/settings")
PAGE = Page(router, "/settings", N_("Settings"), "settings", "setup", N_("Approval, limits and alerts"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    return ctx.render("settings.html", sections=sections, has_alert_url=bool(ctx.preferences.alert_url))


@router.post("")
def save(ctx: Context, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    changes = preference_form.changes_in(ctx, (field for section in sections for field in section.fields))
    deletions = {
        "message_retention_days": _("Every message more than {days} days old will be deleted from Recado for good."),
        "media_retention_days": _("Every file downloaded more than {days} days ago will be deleted from Recado."),
    }
    if effects := [
        deletions[name].format(days=days) for name, days in changes.items() if name in deletions and days.strip("0")
    ]:
        ctx.confirm(_("Delete what is older?"), " ".join(effects), _("Save and delete"))
    with use_locale(preference_form.save(changes, connection).locale):
        return ctx.flash(_("Saved."))


@router.post("/test-alert")
def test_alert(ctx: Context, settings: Config) -> Response:
    send_test_alert(ctx.preferences, settings)
    return ctx.flash(_("A test alert was sent."))
