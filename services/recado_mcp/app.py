"""One web application for `/sse`, `/mcp`, `/api` and `/healthz`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import anyio.to_thread
import psycopg
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from recado_core.config.settings import Settings
from recado_core.db.connection import Pool
from recado_core.http.server import answer_refusals
from recado_mcp.auth import HEALTH_PATH, AuthMiddleware
from recado_mcp.changes import ChangeListener
from recado_mcp.prompts import INSTRUCTIONS
from recado_mcp.protocol import McpServer
from recado_mcp.request_state import Archive
from recado_mcp.rest import OPENAPI_PATH, rest_routes
from recado_mcp.sessions import ResumableSessions, ResumableStream
from recado_mcp.tools.catch_up import MAX_WAITING_CALLS
from recado_mcp.toolsets import toolset_named
from recado_mcp.webhooks import delivering_webhooks


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the bearer scheme, which `AuthMiddleware` checks before FastAPI sees a request."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document


def create_app(settings: Settings, pool: Pool) -> ASGIApp:
    archive, toolset = Archive(pool, ChangeListener(settings.database_url)), toolset_named(settings.toolset)
    server = McpServer(settings, toolset, archive)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens += MAX_WAITING_CALLS
        async with server.session_manager.run():
            with delivering_webhooks(archive):
                yield

    app = _Api(
        title="Recado",
        version=version("recado"),
        description=toolset.worded(INSTRUCTIONS),
        servers=[{"url": settings.public_mcp_url}],
        openapi_url=OPENAPI_PATH,
        docs_url=None,  # those pages load scripts from other sites
        redoc_url=None,
        lifespan=lifespan,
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
    open_routes = []
    if settings.oauth:
        from recado_mcp.oauth.routes import oauth_routes  # most installations are spared its memory

        open_routes = oauth_routes(settings, pool)
    app.router.routes += open_routes
    app.include_router(rest_routes(settings, toolset, archive))
    answer_refusals(app, psycopg.OperationalError)

    @app.exception_handler(HTTPException)
    def no_such_route(_request: Request, error: HTTPException) -> Response:
        return JSONResponse({"detail": error.detail, "code": "no_such_route"}, error.status_code, error.headers)

    @app.get(HEALTH_PATH, include_in_schema=False)
    def health() -> dict[str, str]:
        with pool.connection():
            return {"status": "ok"}

    return AuthMiddleware(app, settings, archive, {route.path for route in open_routes})
