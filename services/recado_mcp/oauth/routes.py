"""The routes that a stranger can reach when OAuth is on: discovery, the SDK's endpoints, and the consent page."""

from http import HTTPStatus
from typing import Any

from jinja2 import Environment, PackageLoader
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.provider import construct_redirect_uri
from mcp.server.auth.routes import AUTHORIZATION_PATH, build_metadata, cors_middleware, create_auth_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from recado_core.api.oauth import RESOURCE_METADATA_PATH, SERVER_METADATA_PATH
from recado_core.config.settings import Settings
from recado_core.db.connection import Pool
from recado_core.i18n import _, current_locale, use_locale
from recado_core.text.escaping import plain_name
from recado_mcp.oauth.provider import CONSENT_PATH, REQUEST_LIFE, RESOURCE_PATHS, OAuthProvider

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True)
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def oauth_routes(settings: Settings, pool: Pool) -> list[Route]:
    issuer, provider = settings.public_mcp_url, OAuthProvider(settings, pool)
    is_https = issuer.startswith("https:")
    cookie = "__Host-recado_consent" if is_https else "recado_consent"

    async def authorize(request: Request) -> Response:
        """Tie a request to its browser, so that its page cannot be passed on to the owner as a link."""
        response = await AuthorizationHandler(provider).handle(request)
        location = response.headers.get("location", "")
        path, _hash, secret = location.partition("#")
        if path == CONSENT_PATH:
            response.headers["location"] = issuer + CONSENT_PATH
            response.set_cookie(cookie, secret, int(REQUEST_LIFE.total_seconds()), secure=is_https, httponly=True)
        elif location:
            response.headers["location"] = construct_redirect_uri(location, iss=issuer)
        return response

    async def consent(request: Request) -> Response:
        state = await provider.consent_state(request.cookies.get(cookie, ""))
        if state and (state.code or state.is_denied):
            outcome = {"code": state.code} if state.code else {"error": "access_denied"}
            url = construct_redirect_uri(
                str(state.params.redirect_uri), **outcome, state=state.params.state, iss=issuer
            )
            return RedirectResponse(url, HTTPStatus.FOUND, _PAGE_HEADERS)
        # The browser's language, since the owner's would tell a stranger something about them.
        with use_locale("pt_BR" if request.headers.get("accept-language", "").lower().startswith("pt") else "en"):
            page = _TEMPLATES.get_template("consent.html").render(
                _=_,
                language=current_locale().replace("_", "-"),
                state=state,
                name=state and plain_name(state.client_name),
            )
        return HTMLResponse(page, HTTPStatus.OK if state else HTTPStatus.NOT_FOUND, _PAGE_HEADERS)

    options = (None, ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True))
    server = build_metadata(AnyHttpUrl(issuer), *options).model_dump(mode="json", exclude_none=True) | {
        "issuer": issuer,  # clients compare it exactly, and the SDK's has gained a slash
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }
    resource = {"authorization_servers": [issuer], "bearer_methods_supported": ["header"], "resource_name": "Recado"}
    ours = [
        _document(SERVER_METADATA_PATH, server),
        *(_document(RESOURCE_METADATA_PATH + path, resource | {"resource": issuer + path}) for path in RESOURCE_PATHS),
        Route(AUTHORIZATION_PATH, authorize, methods=["GET", "POST"]),
        Route(CONSENT_PATH, consent),
    ]
    replaced = {route.path for route in ours}
    return ours + [it for it in create_auth_routes(provider, AnyHttpUrl(issuer), *options) if it.path not in replaced]


def _document(path: str, content: dict[str, Any]) -> Route:
    async def serve(_request: Request) -> Response:
        return JSONResponse(content)

    return Route(path, cors_middleware(serve, ["GET", "OPTIONS"]), methods=["GET", "OPTIONS"])
