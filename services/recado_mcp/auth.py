"""Authentication: a request must name one of our hosts, and carry a token that is valid at this very moment."""

from dataclasses import dataclass
from http import HTTPStatus

import anyio.to_thread
import psycopg
from anyio import CapacityLimiter
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.http.headers import HostCheck, bearer_token
from recado_core.http.server import database_is_down
from recado_core.people.tokens import digest_of
from recado_mcp.request_state import Archive, RequestState

HEALTH_PATH = "/healthz"
_CHECKS_AT_ONCE = 8


@dataclass(frozen=True)
class Caller:
    secret: str
    digest: str
    situation: RequestState | None  # None while Postgres is away


def caller_of(scope: Scope) -> Caller:
    caller: Caller = scope["recado.caller"]
    return caller


def token_required() -> Refusal:
    sentence = "Send a valid token as `Authorization: Bearer TOKEN`. `recado connect` prints it."
    return Refusal(sentence, HTTPStatus.UNAUTHORIZED)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, archive: Archive) -> None:
        self._app, self._archive = app, archive
        self._hosts = HostCheck(settings, "mcp")
        self._last_valid: set[str] = set()
        # Threads of its own, so that tools which wait cannot keep anyone out.
        self._threads = CapacityLimiter(_CHECKS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            try:
                await self._admit(scope)
            except Refusal as refusal:
                app = _answer(refusal)
        await app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        self._check_hosts(headers)
        secret = bearer_token(headers)
        caller = await self._identify(secret) if secret else None
        if caller is None:
            raise token_required()
        scope["recado.caller"] = caller
        # The SDK ties each session to the user that opened it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=caller.digest, scopes=[]))

    def _check_hosts(self, headers: Headers) -> None:
        if not self._hosts.allows_host(headers):
            raise Refusal(
                "Recado does not answer to this host name. Set RECADO_HOST, or RECADO_MCP_URL behind a proxy.",
                HTTPStatus.MISDIRECTED_REQUEST,
            )
        if not self._hosts.allows_origin(headers, any_port=True):
            raise Refusal("Pages from other sites may not call Recado.", HTTPStatus.FORBIDDEN)

    async def _identify(self, secret: str) -> Caller | None:
        digest = digest_of(secret)
        try:
            situation = await anyio.to_thread.run_sync(self._archive.situation, digest, limiter=self._threads)
        except psycopg.OperationalError:
            # An HTTP error would end the client's session. It stays, and each tool says that the archive is away.
            if digest in self._last_valid:
                return Caller(secret, digest, None)
            raise database_is_down() from None
        if situation is None:
            self._last_valid.discard(digest)
            return None
        self._last_valid.add(digest)
        return Caller(secret, digest, situation)


def _answer(refusal: Refusal) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == HTTPStatus.UNAUTHORIZED else None
    return JSONResponse(refusal.as_json(), refusal.status, challenge)
