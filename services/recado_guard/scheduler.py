"""The loop that sends scheduled messages when they are due. Postgres holds them, so a restart loses none."""

import logging
import threading
from datetime import datetime, timedelta

import psycopg

from recado_core.errors import Refusal
from recado_guard.context import Dependencies
from recado_guard.service import SendService

TICK_SECONDS = 2
PAUSE = timedelta(seconds=20)  # between reviews, and between tries of one message

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, deps: Dependencies, service: SendService) -> None:
        self._deps, self._service = deps, service
        self._reviewed_at: datetime | None = None
        self._tried_at: dict[str, datetime] = {}

    def run(self, stopping: threading.Event) -> None:
        while not self._deps.clock.wait(stopping, TICK_SECONDS):
            try:
                self._tick()
            except (psycopg.OperationalError, Refusal):
                pass  # Postgres is down, or a preview was deleted meanwhile
            except Exception:
                log.exception("Scheduled messages could not be looked at.")

    def _tick(self) -> None:
        now = self._deps.clock.now()
        # abs: a clock that was set back must not prolong a pause.
        self._tried_at = {code: at for code, at in self._tried_at.items() if abs(now - at) < PAUSE}
        with self._deps.pool.connection() as connection:
            query = "SELECT code FROM preview WHERE state = 'scheduled' AND send_at <= %s ORDER BY send_at, prepared_at"
            due = [row.code for row in connection.execute(query, [now])]
        for code in due:
            if code not in self._tried_at:
                self._tried_at[code] = now  # first, so that one message that keeps failing holds up no other
                if not self._service.send_due(code):
                    del self._tried_at[code]
        if not self._reviewed_at or abs(now - self._reviewed_at) >= PAUSE:
            self._service.review_scheduled()
            self._reviewed_at = now
