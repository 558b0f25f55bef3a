"""The page that signs other browsers in and out."""

from fastapi import APIRouter, Response

from recado_console.api.connecting import is_only_this_machine, new_sign_in_link
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page, redirect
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
    return ctx.flash(_("Every other browser is signed out."))


@router.post("/sign-out")
def sign_out(ctx: Context) -> Response:
    ctx.sessions.consume("session", ctx.session)
    response = redirect("/sign-in")
    response.delete_cookie(ctx.sessions.cookie_name)
    return response
