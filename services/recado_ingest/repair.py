"""Rebuilds Postgres's indexes when any service has met a damaged file."""

import logging
import time
from contextlib import suppress

import psycopg
from psycopg import sql

from recado_core.db.connection import DAMAGE_CHANNEL, Connection, DatabaseDamaged, scalar

_LEAST_PAUSE = 2  # between rebuilds, or ten times as long as the last one took
_HOPELESS_PAUSE = 60  # after one that failed: a restore may have replaced the damaged rows
# An index never shrinks unless it is made anew, which also resets `relpages`.
_HAS_TRUNCATED_INDEX = """
    SELECT EXISTS (
        SELECT FROM pg_class WHERE relkind = 'i' AND relnamespace = 'public'::regnamespace
            AND pg_relation_size(oid) < greatest(relpages, 1) * 8192::bigint
    )
"""

log = logging.getLogger(__name__)


class IndexRepair:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._not_before = connection, 0.0
        connection.execute(f"LISTEN {DAMAGE_CHANNEL}")
        self._is_needed = False
        with suppress(DatabaseDamaged):  # which reports itself
            self._is_needed = scalar(connection, _HAS_TRUNCATED_INDEX) or scalar(
                connection, "SELECT database_damage IS NOT NULL FROM bridge"
            )

    def run_if_needed(self) -> None:
        self._is_needed |= self._take_reports()
        started = time.monotonic()
        if not self._is_needed or started < self._not_before:
            return
        log.warning("A file of Postgres is damaged. Rebuilding the indexes.")
        self._set_damage("coalesce(database_damage, 'indexes')")
        tables = self._connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        failed = [table for (table,) in tables if not self._reindex(table)]
        if failed:
            log.error("The rows of %s are damaged. Restore a backup into a new installation.", ", ".join(failed))
        self._set_damage("'tables'" if failed else "NULL")
        self._take_reports()
        self._is_needed, now = bool(failed), time.monotonic()
        self._not_before = now + max(10 * (now - started), _HOPELESS_PAUSE if failed else _LEAST_PAUSE)

    def _take_reports(self) -> bool:
        return bool(list(self._connection.notifies(timeout=0)))

    def _reindex(self, table: str) -> bool:
        try:
            self._connection.execute(sql.SQL("REINDEX TABLE {}").format(sql.Identifier(table)))
        except (DatabaseDamaged, psycopg.IntegrityError, psycopg.InternalError):
            return False
        return True

    def _set_damage(self, value: str) -> None:
        with suppress(DatabaseDamaged):  # this table may be the one
            self._connection.execute(f"UPDATE bridge SET database_damage = {value}")
