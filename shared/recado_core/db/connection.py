"""Connections to Postgres. They commit by themselves; use `connection.transaction()` for more than one statement."""

import select
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.rows import namedtuple_row
from psycopg_pool import ConnectionPool
from pydantic_core import to_json

Connection = psycopg.Connection[Any]
Pool = ConnectionPool[Connection]

CONNECT_SECONDS = 5
_OPTIONS: Mapping[str, Any] = {"autocommit": True, "row_factory": namedtuple_row, "connect_timeout": CONNECT_SECONDS}
DAMAGE_CHANNEL = "recado_damage"  # ingest listens, and rebuilds the indexes


class DatabaseDamaged(psycopg.OperationalError):
    """A file of Postgres is damaged. Callers wait as for a server that is down, since a rebuild usually ends it."""


class _ReportingConnection(psycopg.Connection[Any]):
    """Reports damage to ingest, whichever service meets it."""

    def execute(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().execute(*arguments, **options)
        except (errors.IndexCorrupted, errors.DataCorrupted, errors.UndefinedFile) as error:
            # On another connection, since this one's transaction has failed.
            with suppress(psycopg.Error), psycopg.connect(self.info.dsn, password=self.info.password) as other:
                other.execute(f"NOTIFY {DAMAGE_CHANNEL}")
            raise DatabaseDamaged(type(error).__name__) from error


def connect(url: str) -> Connection:
    return _ReportingConnection.connect(url, **_OPTIONS)


def open_pool(url: str, size: int = 4) -> Pool:
    """Open a pool, also while the server is down. Taking a connection then raises `psycopg.OperationalError`."""
    return ConnectionPool(
        url,
        connection_class=_ReportingConnection,
        kwargs=dict(_OPTIONS),
        min_size=1,
        max_size=size,
        open=True,
        timeout=CONNECT_SECONDS,
        # Short, or its growing waits would outlast an outage by minutes.
        reconnect_timeout=CONNECT_SECONDS,
        check=_check_if_closed_by_server,
    )


def _check_if_closed_by_server(connection: Connection) -> None:
    """Check a pooled connection only if it is readable, which an idle one is once the server hung up."""
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    if poller.poll(0):
        ConnectionPool.check_connection(connection)


def scalar(connection: Connection, query: psycopg.abc.QueryNoTemplate, params: psycopg.abc.Params | None = None) -> Any:
    """The first value of the first row, or None."""
    row = connection.execute(query, params).fetchone()
    return row[0] if row else None


def as_array(numbers: Collection[int]) -> str:
    """Spell numbers as an array literal, faster than the driver would, item by item in Python."""
    return "{" + ",".join(map(str, numbers)) + "}"


def as_json(rows: Iterable[Mapping[str, Any]]) -> str:
    """Spell rows for `json_to_recordset`, which is several times faster than passing arrays."""
    return to_json(list(rows), bytes_mode="hex").decode()
