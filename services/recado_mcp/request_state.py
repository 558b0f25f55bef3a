"""The archive as one token sees it, and what every request needs to know before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from weakref import WeakKeyDictionary

from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import parse_preferences
from recado_core.db.connection import Connection, Pool
from recado_core.people.tokens import act_as
from recado_core.status.bridge import Health
from recado_mcp.changes import ChangeListener
from recado_mcp.follow_ups.tracker import FollowUpTracker

# Our queries are shaped to have one good plan whatever their values, and planning would take longer than running.
# A plan made while the archive was tiny may be kept through a history sync, so it must use the indexes even then.
# Hits are a few scattered pages, mostly cached, which Postgres reads sooner by itself than through its I/O workers.
_SESSION = """SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_sort = off;
              SET effective_io_concurrency = 0; SET statement_timeout = '20s'"""
_REQUEST_STATE = """
    SELECT bridge.*, json, token.name, reads, writes,
        ARRAY(SELECT DISTINCT chat_id FROM address WHERE jid = ANY (reads) AND reads IS NOT NULL) AS chats,
        (SELECT max(ended_at) FROM outage) AS last_outage,
        reads IS NULL AND (TABLE withholding) AS is_withholding
    FROM token, bridge, preferences_in_force
"""


@dataclass(frozen=True)
class Token:
    name: str
    reads: list[str] | None
    writes: list[str] | None
    chat_ids: list[int] | None  # lets a walk keep to a scope's own chats; it is the views that enforce the scope


@dataclass(frozen=True)
class RequestState:
    token: Token
    preferences: Preferences
    health: Health
    last_outage: datetime | None  # when it ended
    is_withholding: bool  # new chats, until WhatsApp has said that they are not a hidden number's


class Archive:
    def __init__(self, pool: Pool, changes: ChangeListener) -> None:
        self.pool, self.changes = pool, changes
        self.follow_ups = FollowUpTracker()
        self._acting_as: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()

    @contextmanager
    def seen_by(self, digest: str) -> Iterator[Connection]:
        with self.pool.connection() as connection:
            if connection not in self._acting_as:
                connection.execute(_SESSION)
                connection.prepare_threshold = 0
            if self._acting_as.get(connection) != digest:
                self._acting_as[connection] = ""
                act_as(connection, digest)
                self._acting_as[connection] = digest
            yield connection

    def request_state(self, digest: str) -> RequestState | None:
        """Load the token, the preferences and the bridge's health; None if the token is unknown or revoked."""
        with self.seen_by(digest) as connection:
            row = connection.execute(_REQUEST_STATE, binary=True).fetchone()
        if row is None:
            return None
        token = Token(row.name, row.reads, row.writes, None if row.reads is None else row.chats)
        return RequestState(token, parse_preferences(row.json), Health.of(row), row.last_outage, row.is_withholding)
