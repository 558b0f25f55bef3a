"""FastAPI dependencies of routes and pages. Each is a plain value, so a page can call a route's function."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import Depends, Request

from recado_core.api.guard import OwnerGuard
from recado_core.config.preferences import Preferences
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool, scalar
from recado_core.i18n import use_locale


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


async def _pool(request: Request) -> Pool:
    pool: Pool = request.app.state.pool
    return pool


async def _guard(request: Request) -> OwnerGuard:
    guard: OwnerGuard = request.app.state.guard
    return guard


Config = Annotated[Settings, Depends(_settings)]
Connections = Annotated[Pool, Depends(_pool)]
Guard = Annotated[OwnerGuard, Depends(_guard)]


async def _database_slot(request: Request) -> AsyncIterator[None]:
    """Wait for a free connection outside the thread pool, which requests that hold one need in order to finish."""
    async with request.app.state.database_slots:
        yield


def _connection(
    pool: Connections, _slot: Annotated[None, Depends(_database_slot, scope="function")]
) -> Iterator[Connection]:
    with pool.connection() as connection:
        yield connection


# Given back before the answer is streamed: a stream that needs one takes it from `Connections`.
Database = Annotated[Connection, Depends(_connection, scope="function")]


def _preferences(request: Request, pool: Connections) -> Preferences:
    with pool.connection() as connection:
        preferences = load_preferences(connection)
        # Until a number is paired or a language is chosen, the browser's language is the best guess there is.
        if not preferences.region and request.headers.get("accept-language", "").startswith("pt"):
            stated = scalar(connection, "SELECT (chosen || pinned) ->> 'locale' FROM preference")
            preferences = preferences.model_copy(update={"locale": stated or "pt_BR"})
    request.app.state.locale = preferences.locale
    return preferences


Prefs = Annotated[Preferences, Depends(_preferences)]


async def use_owners_locale(preferences: Prefs) -> AsyncIterator[None]:
    with use_locale(preferences.locale):
        yield
