"""The Settings page."""

from fastapi import APIRouter, Response

from recado_console import preference_form
from recado_console.api.preferences import read_preferences, send_test_alert
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page
from recado_core.errors import Refusal
from recado_core.i18n import N_, _, use_locale

router = APIRouter(prefix="/settings")
PAGE = Page(router, "/settings", N_("Settings"), "settings", "setup", N_("Approval, limits and alerts"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    return ctx.render(
        "form.html", title=_("Settings"), about=_("Changes apply at once, with no restart."), sections=sections
    )


@router.post("")
def save(ctx: Context, connection: Database) -> Response:
    sections = preference_form.sections(read_preferences(connection))
    changes = ctx.changes(field for section in sections for field in section.fields)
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
    """Try the address in the form, saved or not. A form has none if the environment fixes it."""
    url = ctx.posted.get("alert_url", ctx.preferences.alert_url)
    if not url.startswith(("http://", "https://")):
        raise Refusal(_("Type an alert address first. It starts with https:// or http://."))
    send_test_alert(ctx.preferences.model_copy(update={"alert_url": url}), settings)
    reminder = "" if url == ctx.preferences.alert_url else _("If it arrived, save the changes to keep this address.")
    return ctx.flash(f"{_('A test alert was sent.')} {reminder}".strip(), keep_typed=True)
