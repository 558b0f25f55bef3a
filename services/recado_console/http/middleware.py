"""Checks each request's host, origin and token before its body is read, and sets the security headers."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recado_console.http.login_throttle import TokenCheck
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.http.body_limit import limit_body
from recado_core.http.headers import HostCheck, bearer_token
from recado_core.i18n import _, use_locale

MAX_BODY_MIB = 4  # of all that is read into memory
_UPLOAD_ROUTES = ("/api/imports", "/api/restore")  # these go to disk as they come, as a page's files do
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src 'self'; "
        "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._token = TokenCheck(settings)
        self._hosts = HostCheck(settings, "console")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                headers["Content-Language"] = (scope["app"].state.locale or "en").replace("_", "-")  # for the CLI
            await send(message)

        app = self._app
        if scope["type"] == "http" and scope["path"] != "/healthz":
            try:
                with use_locale(scope["app"].state.locale):  # the last one known, since nothing is read for a stranger
                    self._check(Request(scope))
            except Refusal as refusal:
                app = _error_response(refusal, scope["path"])
            if not _is_upload(Request(scope)):
                receive = limit_body(receive, MAX_BODY_MIB << 20, _too_large)
        await app(scope, receive, send_with_headers)

    def _check(self, request: Request) -> None:
        if not self._hosts.allows_host(request.headers):
            raise Refusal(
                _("The console does not answer to this address. Set RECADO_HOST to it, and start Recado again."),
                HTTPStatus.MISDIRECTED_REQUEST,
            )
        if request.scope["path"].startswith("/api"):
            token = bearer_token(request.headers)
            if not token or not self._token.accepts(token, client_address(request)):
                raise Refusal(_("This needs the owner's token. Check RECADO_OWNER_TOKEN."), HTTPStatus.UNAUTHORIZED)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            raise Refusal(_("This address holds a NUL character. Remove it."))
        if not self._hosts.allows_origin(request.headers, any_port=False):
            raise Refusal(_("This came from another site, so nothing was done."), HTTPStatus.FORBIDDEN)


def _is_upload(request: Request) -> bool:
    if request.scope["path"].startswith("/api"):
        return request.scope["path"] in _UPLOAD_ROUTES
    return request.headers.get("content-type", "").startswith("multipart/")


def _too_large() -> HTTPException:
    # Not a refusal: while FastAPI reads a body, it lets no other error through.
    return HTTPException(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _("A request can have {size} MiB at most.").format(size=MAX_BODY_MIB)
    )


def _error_response(refusal: Refusal, path: str) -> Response:
    if path.startswith("/api"):
        return JSONResponse({"detail": str(refusal)}, refusal.status)
    return PlainTextResponse(str(refusal), refusal.status)
