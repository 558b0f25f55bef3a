"""Asks WhatsApp for the LIDs of hidden and forgotten numbers, so that a message by LID alone is known as theirs."""

import logging
import threading
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import psycopg

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_guard.context import Dependencies
from recado_guard.readiness import wait_until_stored
from recado_guard.recipients import LOOK_UPS_PER_CHAT
from recado_guard.throttles import HOUR

_TICK_SECONDS = 1
_PAUSE_AFTER_FAILURE = 30
_TRIES = 3  # then the number waits a day, and holds up no chat
_STORING_WAITS = 15  # of two seconds each
_AFTER_ANSWER = timedelta(days=7)  # a number that is not on WhatsApp may join
_AFTER_FAILURES = timedelta(days=1)
# Those that hold up other chats go first, and among them the newest without a message.
_DUE = """
    SELECT jid FROM number_without_lid WHERE look_up_after IS NULL OR look_up_after < %(now)s
    ORDER BY look_up_after NULLS FIRST, hidden DESC, message_count > 0, chat_id DESC LIMIT 1
"""

log = logging.getLogger(__name__)


class LidLookUps:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._failures: Counter[str] = Counter()
        self._withheld: set[int] = set()
        self._last_change = 0  # before those chats were withheld

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_PAUSE_AFTER_FAILURE if self._failures else _TICK_SECONDS):
            try:
                self.look_up_next()
            except psycopg.OperationalError:
                pass  # the next tick tries again
            except Exception:
                log.exception("A hidden number could not be looked up.")

    def look_up_next(self) -> bool:
        """Ask about one number, if one is due and the limit allows. Returns whether it asked."""
        with self._deps.pool.connection() as connection:
            self._announce_released(connection)
            due = connection.execute(_DUE, {"now": self._deps.clock.now()}).fetchone()
        if due is None:
            self._failures.clear()
            return False
        head = self._deps.gateway.head()
        if head is None or head.state != "connected" or not self._count_against_limit():
            return False
        if self._learn(due.jid):
            self._postpone(due.jid, _AFTER_ANSWER)
        else:
            self._failures[due.jid] += 1
            if self._failures[due.jid] == _TRIES:
                self._postpone(due.jid, _AFTER_FAILURES)
        return True

    def _announce_released(self, connection: Connection) -> None:
        (now,) = connection.execute("SELECT ARRAY(SELECT id FROM withheld_chat) AS chats, change FROM newest_numbers")
        if released := self._withheld.difference(now.chats):
            connection.execute("SELECT announce_released(%s::int[], %s)", [list(released), self._last_change])
        self._withheld = set(now.chats)
        if not self._withheld:
            self._last_change = now.change

    def _count_against_limit(self) -> bool:
        """Take one of the hour's look-ups, leaving one for each chat that may be written to."""
        with self._deps.for_owner() as ctx, ctx.locked():
            now = ctx.clock.now()
            asked = ctx.value("SELECT count(*) FROM look_up WHERE is_stranger AND at > %(since)s", since=now - HOUR)
            if asked >= (LOOK_UPS_PER_CHAT - 1) * ctx.preferences.max_chats_per_hour:
                return False
            ctx.run("INSERT INTO look_up (at, jid, is_stranger) VALUES (%(at)s, '', true)", at=now)
            return True

    def _learn(self, jid: str) -> bool:
        """Look a number up, and wait until the archive has the pair of addresses, which the gateway spools."""
        with suppress(Refusal):
            self._deps.gateway.look_up(jid)
            if head := self._deps.gateway.head():
                with self._deps.for_owner() as ctx:
                    return any(wait_until_stored(ctx, head) for _ in range(_STORING_WAITS))
        return False

    def _postpone(self, jid: str, pause: timedelta) -> None:
        del self._failures[jid]
        with self._deps.pool.connection() as connection:
            connection.execute("SELECT postpone_look_up(%s, %s)", [jid, self._deps.clock.now() + pause])
