"""The page that signs other browsers in and out."""

from fastapi import APIRouter, Response

from recado_console.api.connecting import is_only_this_machine, new_sign_in_link
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page, redirect
from recado_console.main_tokens import replace_token
from recado_core.i18n import N_, _

router = APIRouter()
PAGE = Page(router, "/devices", N_("Signing in"), "person", "setup", N_("Other devices, your password"))


@router.get("/devices")
def show(ctx: Context, settings: Config) -> Response:
    return ctx.render(
        "devices.html", owner_token=settings.owner_token, only_this_machine=is_only_this_machine(settings)
    )


@router.post("/devices")
def make_link(ctx: Context, connection: Database, settings: Config) -> Response:
    link = new_sign_in_link(connection, settings).url
    return ctx.show_result("sign_in_link.html", link=link)


@router.post("/devices/end-others")
def end_others(ctx: Context) -> Response:
    ctx.sessions.end_others(ctx.session)
    return ctx.flash(
        _("Every other browser is signed out. The owner token still signs in: replace it if it may be known.")
    )


@router.post("/devices/replace-token")
def replace_owner_token(ctx: Context, connection: Database, settings: Config) -> Response:
    effect = _("The old one stops working at once, and every other browser is signed out. This one stays signed in.")
    ctx.confirm(_("Replace the owner token?"), effect, _("Replace it"))
    replace_token("owner_token", connection, settings)
    response = redirect("/devices")
    session = ctx.sessions.start_session(ctx.request, response)
    ctx.sessions.end_others(session)
    sentence = _("The owner token was replaced. Save the new one, below, in your password manager.")
    ctx.sessions.set_flash(session, {"sentence": sentence, "tone": "good"})
    return response


@router.post("/sign-out")
def sign_out(ctx: Context) -> Response:
    ctx.sessions.consume("session", ctx.session)
    response = redirect("/sign-in")
    response.delete_cookie(ctx.sessions.cookie_name)
    return response
