"""Waiting for the archive to change, by Postgres's LISTEN."""

import threading
from contextlib import suppress

import psycopg

from recado_core.db.connection import connect

_POLL_SECONDS = 1  # to notice that it is closed, and between attempts to connect


class ChangeListener:
    """Counts the commits that change a message. It connects at first use, since most installations never wait."""

    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self.closed = threading.Event()
        self.count = 0

    def wait(self, seen: int, seconds: float) -> None:
        """Return once `count` has passed `seen`, or the time is up. Take `seen` before reading the archive."""
        with self._changed:
            if self._thread is None:
                self._thread = threading.Thread(target=self._listen, name="changes", daemon=True)
                self._thread.start()
            self._changed.wait_for(lambda: self.count > seen or self.closed.is_set(), seconds)

    def close(self) -> None:
        self.closed.set()
        self._wake()

    def _listen(self) -> None:
        while not self.closed.is_set():
            with suppress(psycopg.OperationalError), connect(self._url) as connection:
                connection.execute("LISTEN changes")
                self._wake()  # for whatever was committed while nobody listened
                while not self.closed.is_set():
                    for _notification in connection.notifies(timeout=_POLL_SECONDS):
                        self._wake()
            self.closed.wait(_POLL_SECONDS)

    def _wake(self) -> None:
        with self._changed:
            self.count += 1
            self._changed.notify_all()
