"""The only page that needs no session."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from recado_console.http.middleware import address_of
from recado_console.http.page_context import SignInStore, redirect
from recado_console.http.sessions import LIFETIMES
from recado_console.rendering import render
from recado_core.errors import Refusal
from recado_core.i18n import _

MAX_FORM_BYTES = 16_384

router = APIRouter(prefix="/sign-in", max_body_size=MAX_FORM_BYTES)
Typed = Annotated[str, Form()]


@router.api_route("", methods=["GET", "HEAD"])
def ask(request: Request, sign_ins: SignInStore, key: str = "", next: str = "/") -> Response:
    """Link previews and QR scanners fetch this too, so only the button uses a link up."""
    if sign_ins.is_valid("session", request.cookies.get(sign_ins.cookie_name, "")):
        return redirect(next)
    if key and not sign_ins.is_valid("link", key):
        return _refuse(_spent_link(), next)
    return render("sign_in.html", key=key, next=next, problem="")


@router.post("")
def sign_in(
    request: Request, sign_ins: SignInStore, key: Typed = "", password: Typed = "", next: Typed = "/"
) -> Response:
    try:
        if key and not sign_ins.use_up("link", key):
            raise _spent_link()
        if not key and not request.app.state.password.admits(password.strip(), address_of(request)):
            raise Refusal(_("That is not the owner token."), HTTPStatus.UNAUTHORIZED)
    except Refusal as refusal:
        return _refuse(refusal, next)
    response = redirect(next)
    response.set_cookie(
        sign_ins.cookie_name,
        sign_ins.issue("session"),
        max_age=int(LIFETIMES["session"].total_seconds()),
        httponly=True,
        samesite="lax",  # a link in an alert must arrive signed in
        secure=request.headers.get("origin", "").startswith("https://"),
    )
    return response


def _spent_link() -> Refusal:
    return Refusal(_("This link was already used, or is over a day old."), HTTPStatus.UNAUTHORIZED)


def _refuse(refusal: Refusal, next: str) -> Response:
    return render("sign_in.html", refusal.status, key="", next=next, problem=str(refusal))
