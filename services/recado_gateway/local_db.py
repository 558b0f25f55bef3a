"""SQLite files that keep nothing of what is deleted from them."""

import os
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_BUSY_SECONDS = 30  # how long one process waits for the other's write


class LocalDatabase:
    """A connection for any thread. A write outlives its process at once, and a power cut after `flush`."""

    def __init__(self, path: Path, schema: str) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._log = path.with_name(f"{path.name}-wal")
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        self._connection.executescript(
            f"""PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                PRAGMA secure_delete = ON; PRAGMA cache_size = 64; {schema}"""
        )

    def run(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def erase(self, deletion: str, values: Sequence[object]) -> None:
        """Delete rows, and their earlier copies in the write-ahead log."""
        self.run(deletion, values)
        self.run("PRAGMA wal_checkpoint(PASSIVE)")  # does the slow part without holding up a writer
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def flush(self) -> None:
        with self._log.open("rb") as log:
            os.fsync(log)
