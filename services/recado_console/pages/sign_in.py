"""The sign-in page, the only one that needs no session."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from recado_console.http.middleware import client_address
from recado_console.http.page_context import Sessions, redirect
from recado_console.rendering import render
from recado_core.errors import Refusal
from recado_core.i18n import _

MAX_FORM_BYTES = 16_384

router = APIRouter(prefix="/sign-in", max_body_size=MAX_FORM_BYTES)
FormText = Annotated[str, Form()]


@router.api_route("", methods=["GET", "HEAD"])
def show(request: Request, sessions: Sessions, key: str = "", next: str = "/") -> Response:
    """Show the form. SignInLink previews and QR scanners fetch this too, so only the button uses a link up."""
    if sessions.is_valid("session", request.cookies.get(sessions.cookie_name, "")):
        return redirect(next)
    if key and not sessions.is_valid("link", key):
        return _refuse(_spent_link(), next)
    return render("sign_in.html", key=key, next=next, problem="")


@router.post("")
def sign_in(
    request: Request, sessions: Sessions, key: FormText = "", password: FormText = "", next: FormText = "/"
) -> Response:
    try:
        if key and not sessions.consume("link", key):
            raise _spent_link()
        if not key and not request.app.state.password_check.accepts(password.strip(), client_address(request)):
            raise Refusal(_("That is not the owner token."), HTTPStatus.UNAUTHORIZED)
    except Refusal as refusal:
        return _refuse(refusal, next)
    response = redirect(next)
    sessions.start_session(request, response)
    return response


def _spent_link() -> Refusal:
    return Refusal(_("This link was already used, or is over a day old."), HTTPStatus.UNAUTHORIZED)


def _refuse(refusal: Refusal, next: str) -> Response:
    return render("sign_in.html", refusal.status, key="", next=next, problem=str(refusal))
