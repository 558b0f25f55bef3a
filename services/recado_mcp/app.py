"""One web application for `/sse`, `/mcp`, `/api` and `/healthz`."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from mcp.server.transport_security import TransportSecuritySettings
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from recado_core.config.settings import Settings
from recado_core.db.connection import Pool
from recado_core.http.server import answer_refusals
from recado_mcp.auth import HEALTH_PATH, AuthMiddleware
from recado_mcp.prompts import INSTRUCTIONS
from recado_mcp.protocol import McpServer
from recado_mcp.request_state import Archive
from recado_mcp.rest import OPENAPI_PATH, rest_routes
from recado_mcp.sessions import ResumableSessions, ResumableStream
from recado_mcp.toolsets import toolset_named


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the bearer scheme, which `AuthMiddleware` checks before FastAPI sees a request."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document


def create_app(settings: Settings, pool: Pool) -> ASGIApp:
    archive, toolset = Archive(pool), toolset_named(settings.toolset)
    server = McpServer(settings, toolset, archive)
    app = _Api(
        title="Recado",
        version=version("recado"),
        description=toolset.worded(INSTRUCTIONS),
        servers=[{"url": settings.public_mcp_url}],
        openapi_url=OPENAPI_PATH,
        docs_url=None,  # those pages load scripts from other sites
        redoc_url=None,
        lifespan=lambda _app: server.session_manager.run(),
    )
    # `AuthMiddleware` checks hosts, for every path alike.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(transport_security=unchecked)  # it makes the session manager
    stream, messages = server.sse_app(transport_security=unchecked).routes
    assert isinstance(messages, Mount)
    app.router.routes += [
        Route("/mcp", ResumableSessions(server.session_manager.handle_request)),
        Route("/sse", ResumableStream(stream, messages.app), methods=["GET"]),
        messages,
    ]
    app.include_router(rest_routes(settings, toolset, archive))
    answer_refusals(app)

    @app.get(HEALTH_PATH, include_in_schema=False)
    def health() -> dict[str, str]:
        with pool.connection():
            return {"status": "ok"}

    return AuthMiddleware(app, settings, archive)
