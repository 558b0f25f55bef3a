"""Authentication: a request must name one of our hosts, and carry a token that is valid at this very moment."""

from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus

import anyio.to_thread
import psycopg
from anyio import CapacityLimiter
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from recado_core.api.oauth import KNOWN_HOSTS, RESOURCE_METADATA_PATH
from recado_core.config.settings import Settings
from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.http.body_limit import limit_body
from recado_core.http.headers import HostCheck, bearer_token
from recado_core.http.server import database_is_down
from recado_core.people.tokens import ACCESS_TOKEN_PREFIX, digest_of
from recado_mcp.rate_limit import RateLimit
from recado_mcp.request_state import Archive, RequestState

HEALTH_PATH = "/healthz"
_CHECKS_AT_ONCE = 8
_MAX_OPEN_BODY = 16 << 10
_OAUTH_PATHS = ("/authorize", "/token", "/register", "/revoke")


@dataclass(frozen=True)
class Caller:
    secret: str
    digest: str
    request_state: RequestState | None  # None while Postgres is away


def caller_of(scope: Scope) -> Caller:
    caller: Caller = scope["recado.caller"]
    return caller


def token_required() -> Refusal:
    sentence = "Send a valid token as `Authorization: Bearer TOKEN`. `recado connect` prints it."
    return Refusal(sentence, HTTPStatus.UNAUTHORIZED)


class AuthMiddleware:
    """Lets through a valid token, and with none the health check and `open_paths`, which are OAuth's."""

    def __init__(self, app: ASGIApp, settings: Settings, archive: Archive, open_paths: Collection[str]) -> None:
        self._app, self._settings, self._archive, self._open_paths = app, settings, archive, open_paths
        self._hosts = HostCheck(settings, "mcp")
        self._last_valid: dict[str, str] = {}  # from a secret's digest to its token's, which differ for a grant
        self._rate_limit = RateLimit()
        # Threads of its own, so that tools which wait cannot keep anyone out.
        self._threads = CapacityLimiter(_CHECKS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                await self._admit(scope)
            except Refusal as refusal:
                app = JSONResponse(refusal.as_json(), refusal.status, self._challenge(refusal, scope["path"]))
            if scope["path"] in self._open_paths:
                receive = limit_body(receive, _MAX_OPEN_BODY, lambda: Refusal("The request is too large.", 413))
        await app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        secret = bearer_token(headers)
        if self._settings.oauth and digest_of(secret) not in self._last_valid:
            self._rate_limit.spend(scope)
        if path == HEALTH_PATH:
            return
        self._check_hosts(headers, any_origin=path in self._open_paths)
        if path in self._open_paths:
            return
        if path.startswith("/.well-known/") or path in _OAUTH_PATHS:  # a 401 here sends clients into an OAuth flow
            raise Refusal(
                "There is no such route. OAuth needs RECADO_OAUTH=true.", HTTPStatus.NOT_FOUND, "no_such_route"
            )
        caller = await self._identify(secret) if secret else None
        if caller is None:
            raise token_required()
        scope["recado.caller"] = caller
        # The SDK ties each session to the user that opened it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=caller.digest, scopes=[]))

    def _check_hosts(self, headers: Headers, any_origin: bool) -> None:
        if not self._hosts.allows_host(headers):
            raise Refusal(
                "Recado does not answer to this host name. Set RECADO_HOST, or RECADO_MCP_URL behind a proxy.",
                HTTPStatus.MISDIRECTED_REQUEST,
            )
        is_hosted = self._settings.oauth and headers.get("origin", "").removeprefix("https://") in KNOWN_HOSTS
        if not (any_origin or is_hosted or self._hosts.allows_origin(headers, any_port=True)):
            raise Refusal("Pages from other sites may not call Recado.", HTTPStatus.FORBIDDEN)

    async def _identify(self, secret: str) -> Caller | None:
        presented = digest_of(secret)
        try:
            caller = await anyio.to_thread.run_sync(self._look_up, secret, presented, limiter=self._threads)
        except psycopg.OperationalError:
            # An HTTP error would end the client's session. It stays, and each tool says that the archive is away.
            if presented in self._last_valid:
                return Caller(secret, self._last_valid[presented], None)
            raise database_is_down() from None
        if caller is None:
            self._last_valid.pop(presented, None)
        else:
            self._last_valid[presented] = caller.digest
        return caller

    def _look_up(self, secret: str, digest: str) -> Caller | None:
        if self._settings.oauth and secret.startswith(ACCESS_TOKEN_PREFIX):
            with self._archive.pool.connection() as connection:
                digest = scalar(connection, "SELECT grant_of(%s)", [digest]) or digest
        state = self._archive.request_state(digest)
        return Caller(secret, digest, state) if state else None

    def _challenge(self, refusal: Refusal, path: str) -> dict[str, str]:
        if refusal.status != HTTPStatus.UNAUTHORIZED:
            return {}
        metadata = self._settings.public_mcp_url + RESOURCE_METADATA_PATH + (path if path in ("/mcp", "/sse") else "")
        return {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"' if self._settings.oauth else "Bearer"}
