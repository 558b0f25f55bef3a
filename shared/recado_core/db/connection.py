"""Connections to Postgres. They commit by themselves; use `connection.transaction()` for more than one statement."""

import select
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row
from psycopg_pool import ConnectionPool
from pydantic_core import to_json

Connection = psycopg.Connection[Any]
Pool = ConnectionPool[Connection]

CONNECT_SECONDS = 5
_OPTIONS: Mapping[str, Any] = {"autocommit": True, "row_factory": namedtuple_row, "connect_timeout": CONNECT_SECONDS}


def connect(url: str) -> Connection:
    return psycopg.connect(url, **_OPTIONS)


def open_pool(url: str, size: int = 4) -> Pool:
    """It opens while the server is down too. Then taking a connection raises `psycopg.OperationalError`."""
    return ConnectionPool(
        url,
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
    """An idle connection has something to read only when the server hung up, so most checks cost no round trip."""
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    if poller.poll(0):
        ConnectionPool.check_connection(connection)


def scalar(connection: Connection, query: psycopg.abc.QueryNoTemplate, params: psycopg.abc.Params | None = None) -> Any:
    """The first value of the first row, or None."""
    row = connection.execute(query, params).fetchone()
    return row[0] if row else None


def as_array(numbers: Collection[int]) -> str:
    """The driver would spell a list out item by item, in Python."""
    return "{" + ",".join(map(str, numbers)) + "}"


def as_json(rows: Iterable[Mapping[str, Any]]) -> str:
    """For `json_to_recordset`: several times faster than arrays, which the driver spells out in Python."""
    return to_json(list(rows), bytes_mode="hex").decode()
