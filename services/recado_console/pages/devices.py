"""Signing other browsers in, and this one or the others out."""

from fastapi import APIRouter, Response

from recado_console.api.connecting import is_only_this_machine, new_sign_in_link
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View, redirect
from recado_core.i18n import N_, _

router = APIRouter()
PAGE = Page(router, "/devices", N_("Signing in"), "person", "setup", N_("Other devices, your password"))


@router.api_route("/devices", methods=["GET", "POST"])
def show(view: View, connection: Database, settings: Config) -> Response:
    link = new_sign_in_link(connection, settings).url if view.request.method == "POST" else ""
    return view.render(
        "devices.html", link=link, owner_token=settings.owner_token, only_this_machine=is_only_this_machine(settings)
    )


@router.post("/devices/end-others")
def end_others(view: View) -> Response:
    view.sign_ins.end_others(view.session)
    return view.done(_("Every other browser is signed out."))


@router.post("/sign-out")
def sign_out(view: View) -> Response:
    view.sign_ins.use_up("session", view.session)
    response = redirect("/sign-in")
    response.delete_cookie(view.sign_ins.cookie_name)
    return response
