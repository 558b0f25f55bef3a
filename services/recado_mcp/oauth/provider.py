"""The storage behind the SDK's authorization server: requests that wait for the owner, codes, and tokens."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import anyio.to_thread
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from recado_core.api.oauth import new_user_code
from recado_core.config.settings import Settings
from recado_core.db.connection import Pool
from recado_core.people.tokens import ACCESS_TOKEN_PREFIX, digest_of, new_secret
from recado_mcp.oauth.clients import ClientDirectory

CONSENT_PATH = "/consent"
RESOURCE_PATHS = ("", "/mcp", "/sse")
REQUEST_LIFE, CODE_LIFE = timedelta(minutes=10), timedelta(minutes=2)
ACCESS_LIFE, REFRESH_LIFE = timedelta(hours=1), timedelta(days=90)
MAX_REQUESTS = 1000  # that wait for the owner; a newer one pushes out the oldest
_MAX_PARAMETER_BYTES = 4096
_ACCESS_TOKENS_KEPT = 10  # for each grant, since a client's other servers may still use an earlier one
_STATEMENTS_AT_ONCE = 1  # so that strangers never take all of the tools' connections


@dataclass(frozen=True)
class ConsentState:
    """Where a request stands, for the browser that made it."""

    user_code: str
    client_name: str
    params: AuthorizationParams
    is_denied: bool
    code: str  # empty until the owner approves


class OAuthProvider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """A refresh token is `family.secret`. The right family with a wrong secret is a token that was used before."""

    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._url, self._pool = settings.public_mcp_url, pool
        self._clients = ClientDirectory(settings.oauth_key)
        self._limiter = anyio.CapacityLimiter(_STATEMENTS_AT_ONCE)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return await self._clients.find(client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        self._clients.register(client_info)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        """Store the request, and return the consent page's path with the browser's secret as its fragment."""
        if params.resource and params.resource.lower().rstrip("/") not in [self._url + it for it in RESOURCE_PATHS]:
            raise AuthorizeError("invalid_target", f"This server gives tokens only for {self._url}/mcp.")
        stored, secret = params.model_dump_json(), new_secret()
        if len(stored) > _MAX_PARAMETER_BYTES or not params.code_challenge:
            raise AuthorizeError("invalid_request", "The parameters are too long, or the code challenge is empty.")
        await self._run(
            """WITH dropped AS (
                   DELETE FROM oauth_request WHERE expires_at < now() OR browser_digest IN (
                       SELECT browser_digest FROM oauth_request WHERE token_digest IS NULL
                       ORDER BY expires_at DESC OFFSET %s - 1
                   )
               )
               INSERT INTO oauth_request
                   (browser_digest, user_code, client_id, client_name, redirect_host, params, expires_at)
               VALUES (%s, %s, %s, %s, %s, %s, now() + %s)""",
            MAX_REQUESTS,
            digest_of(secret),
            new_user_code(),
            client.client_id,
            (client.client_name or "").replace("\0", ""),
            params.redirect_uri.host,
            stored,
            REQUEST_LIFE,
        )
        return f"{CONSENT_PATH}#{secret}"

    async def consent_state(self, browser_secret: str) -> ConsentState | None:
        """Look up a browser's request. Once it is approved, this issues its one code."""
        code, digest = new_secret(), digest_of(browser_secret)
        row = await self._run(
            """WITH issued AS (
                   UPDATE oauth_request SET code_digest = %s, expires_at = now() + %s
                   WHERE browser_digest = %s AND token_digest IS NOT NULL AND code_digest IS NULL AND expires_at > now()
                   RETURNING true
               )
               SELECT *, EXISTS (TABLE issued) AS is_issued FROM oauth_request
               WHERE browser_digest = %s AND code_digest IS NULL AND expires_at > now()""",
            digest_of(code),
            CODE_LIFE,
            digest,
            digest,
        )
        if row is None:
            return None
        params = AuthorizationParams.model_validate_json(row.params)
        return ConsentState(row.user_code, row.client_name, params, row.is_denied, code if row.is_issued else "")

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        row = await self._run("SELECT * FROM oauth_request WHERE code_digest = %s", digest_of(authorization_code))
        if row is None:
            return None
        params = vars(AuthorizationParams.model_validate_json(row.params))
        expires_at = row.expires_at.timestamp()
        return AuthorizationCode(
            **params, code=authorization_code, expires_at=expires_at, client_id=row.client_id, subject=row.token_digest
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        family, secret, grant = new_secret(), new_secret(), authorization_code.subject
        is_first_use = await self._run(
            """INSERT INTO oauth_grant (token_digest, client_id, scopes, family_digest, refresh_digest, expires_at)
               VALUES (%s, %s, %s, %s, %s, now() + %s) ON CONFLICT DO NOTHING RETURNING true AS done""",
            grant,
            client.client_id,
            [scope.replace("\0", "") for scope in authorization_code.scopes],
            digest_of(family),
            digest_of(secret),
            REFRESH_LIFE,
        )
        return await self._issue(grant, f"{family}.{secret}", bool(is_first_use))

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        row = await self._run(
            "SELECT * FROM active_grant WHERE family_digest = %s", digest_of(refresh_token.partition(".")[0])
        )
        return row and RefreshToken(
            token=refresh_token, client_id=row.client_id, scopes=row.scopes, subject=row.token_digest
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        family, _, old_secret = refresh_token.token.partition(".")
        secret = new_secret()
        is_first_use = await self._run(
            """UPDATE oauth_grant SET refresh_digest = %s, expires_at = now() + %s
               WHERE token_digest = %s AND refresh_digest = %s RETURNING true AS done""",
            digest_of(secret),
            REFRESH_LIFE,
            refresh_token.subject,
            digest_of(old_secret),
        )
        return await self._issue(refresh_token.subject, f"{family}.{secret}", bool(is_first_use))

    async def load_access_token(self, token: str) -> AccessToken | None:
        row = await self._run("SELECT * FROM active_grant WHERE token_digest = grant_of(%s)", digest_of(token))
        return row and AccessToken(token=token, client_id=row.client_id, scopes=row.scopes, subject=row.token_digest)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await self._run("SELECT end_grant(%s)", token.subject)

    async def _issue(self, grant: str | None, refresh_token: str, is_first_use: bool) -> OAuthToken:
        """Make an access token. A code or a refresh token that comes twice may be stolen, so that ends the grant."""
        if not is_first_use:
            await self._run("SELECT end_grant(%s)", grant)
            raise TokenError("invalid_grant", "It was used before, so the grant has ended. Connect again.")
        access_token = ACCESS_TOKEN_PREFIX + new_secret()
        is_active = await self._run(
            """WITH dropped AS (
                   DELETE FROM oauth_access WHERE expires_at < now() OR digest IN (
                       SELECT digest FROM oauth_access WHERE token_digest = %s ORDER BY expires_at DESC OFFSET %s - 1
                   )
               )
               INSERT INTO oauth_access SELECT %s, token_digest, now() + %s FROM active_grant WHERE token_digest = %s
               RETURNING true AS done""",
            grant,
            _ACCESS_TOKENS_KEPT,
            digest_of(access_token),
            ACCESS_LIFE,
            grant,
        )
        if not is_active:
            raise TokenError("invalid_grant", "The owner has revoked this grant.")
        return OAuthToken(
            access_token=access_token, expires_in=int(ACCESS_LIFE.total_seconds()), refresh_token=refresh_token
        )

    async def _run(self, statement: str, *values: object) -> Any:
        """Run a statement, and return its first row if it has any."""

        def run() -> Any:
            with self._pool.connection() as connection:
                cursor = connection.execute(statement, values)
                return cursor.fetchone() if cursor.description else None

        return await anyio.to_thread.run_sync(run, limiter=self._limiter)
