"""Builds the console's FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import get_args

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from recado_console import alerts, api
from recado_console.http.dependencies import use_owners_locale
from recado_console.http.errors import add_error_handlers
from recado_console.http.login_throttle import TokenCheck
from recado_console.http.middleware import SecurityMiddleware
from recado_console.http.page_context import require_csrf_token
from recado_console.http.results import ResultStore
from recado_console.pages import all_pages, sign_in
from recado_core.api.guard import OwnerGuard
from recado_core.config.settings import MainToken, Settings
from recado_core.db.connection import open_pool

POOL_SIZE = 8
SPARE_CONNECTIONS = 2  # never held for a whole request, so that brief uses always get through


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            open_pool(settings.database_url, POOL_SIZE) as app.state.pool,
            alerts.watch(app.state.pool, settings),
        ):
            yield

    for name in get_args(MainToken):
        setattr(settings, name, settings.token_in_force(name, getattr(settings, name)))
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.settings = settings
    app.state.database_slots = asyncio.Semaphore(POOL_SIZE - SPARE_CONNECTIONS)
    app.state.locale = settings.locale
    app.state.guard = OwnerGuard(settings.socket("owner"))
    app.state.password_check = TokenCheck(settings)  # its own count: a typo never locks the CLI out
    app.state.results = ResultStore()
    app.state.menu = all_pages()
    add_error_handlers(app)
    app.add_middleware(SecurityMiddleware, settings=settings)
    app.mount("/static", StaticFiles(packages=[("recado_console", "static")]))

    @app.get("/healthz")
    async def healthz() -> dict[str, bool]:
        return {"ok": True}

    language = Depends(use_owners_locale)
    for router in api.ROUTERS:
        app.include_router(router, prefix="/api", dependencies=[language])
    app.include_router(api.assistant.check_in_router)  # it checks a token of its own
    app.include_router(sign_in.router, dependencies=[language])
    for page in app.state.menu:
        app.include_router(page.router, dependencies=[language, Depends(require_csrf_token, scope="function")])
    return app
