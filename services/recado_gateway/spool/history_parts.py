"""The parts of the history that the phone has announced, kept until their blobs are in the spool.

The library downloads a part once, after acknowledging its notification, and does not say which notification a blob
answers. So blobs are counted against the notifications of their sync type. When the counts stay apart, every part of
that type is fetched again: one that the library did get is gone from the server, and is explained by a counted blob.
"""

import time
from pathlib import Path
from typing import NamedTuple

from recado_gateway.local_db import LocalDatabase
from recado_gateway.protos import e2e, history

FILE = "spool/history-parts.db"
_WITH_MESSAGES = (history.HistorySync.INITIAL_BOOTSTRAP, history.HistorySync.RECENT, history.HistorySync.FULL)

_GRACE_SECONDS = 8  # without a notification or a blob, after which the library is taken to have given up
_FIRST_PAUSE, _LAST_PAUSE = 5, 3600  # between our own tries
_EARLY_SECONDS = 5  # a blob can be reported just before its notification
_GONE_ANSWERS = 3  # so many, and the part is lost
_KEPT_SECONDS = 30 * 86_400  # WhatsApp's servers keep a file about this long
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS part (
        id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, sync_type INT NOT NULL,
        notification BLOB, -- it holds the key; null once the part is lost
        attempts INT NOT NULL DEFAULT 0, gone_answers INT NOT NULL DEFAULT 0, retry_at REAL NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS blob (at REAL NOT NULL, sync_type INT NOT NULL);
"""
_UNANSWERED = f"""
    SELECT sync_type, count(*) - (
        SELECT count(*) FROM blob WHERE blob.sync_type = fresh.sync_type AND blob.at > fresh.first - {_EARLY_SECONDS}
    ) AS missing
    FROM (SELECT sync_type, min(at) OVER (PARTITION BY sync_type) AS first FROM part WHERE attempts = 0) fresh
    GROUP BY sync_type
"""


class HistoryPart(NamedTuple):
    id: int
    sync_type: int
    notification: bytes
    attempts: int


class HistoryParts(LocalDatabase):
    """Only the session process writes while it runs, and under one lock."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE, _SCHEMA)

    def add_notification(self, notification: e2e.HistorySyncNotification) -> None:
        has_blob = notification.directPath or notification.initialHistBootstrapInlinePayload
        if has_blob and notification.syncType != history.HistorySync.INITIAL_STATUS_V3:
            values = (time.time(), notification.syncType, notification.SerializePartialToString())
            self.run("INSERT INTO part (at, sync_type, notification) VALUES (?, ?, ?)", values)

    def add_blob(self, sync_type: int) -> None:
        """Count a blob that the library downloaded."""
        self.run("INSERT INTO blob VALUES (?, ?)", (time.time(), sync_type))

    def next_due(self) -> HistoryPart | None:
        """Return a part to fetch ourselves, and count the attempt."""
        now = time.time()
        if self.run(f"SELECT 1 FROM blob WHERE abs(? - at) < {_GRACE_SECONDS} LIMIT 1", (now,)):
            return None
        self._match()
        rows = self.run(
            f"""SELECT id, sync_type, notification, attempts FROM part
                WHERE notification IS NOT NULL AND abs(?1 - at) >= {_GRACE_SECONDS}
                    AND retry_at NOT BETWEEN ?1 AND ?1 + {_LAST_PAUSE} -- further off, the clock was set back
                ORDER BY attempts, id LIMIT 1""",
            (now,),
        )
        if not rows:
            return None
        part = HistoryPart(*rows[0])
        pause = min(_FIRST_PAUSE * 2**part.attempts, _LAST_PAUSE)
        # From here on, only its own download settles any part of this type that waits.
        self.run("UPDATE part SET attempts = 1 WHERE sync_type = ? AND attempts = 0", (part.sync_type,))
        self.run("UPDATE part SET attempts = attempts + 1, retry_at = ? WHERE id = ?", (now + pause, part.id))
        return part

    def fetched(self, part: HistoryPart) -> None:
        self.erase("DELETE FROM part WHERE id = ?", (part.id,))

    def failed(self, part: HistoryPart, is_gone: bool) -> None:
        counted = f"""DELETE FROM blob WHERE rowid = (
            SELECT min(blob.rowid) FROM blob JOIN part USING (sync_type)
            WHERE id = ? AND blob.at > part.at - {_EARLY_SECONDS}
        ) RETURNING 1"""
        if is_gone and self.run(counted, (part.id,)):
            self.fetched(part)
            return
        self.run("UPDATE part SET gone_answers = gone_answers + ? WHERE id = ?", (is_gone, part.id))
        self.erase(
            f"UPDATE part SET notification = NULL WHERE id = ? AND (gone_answers >= {_GONE_ANSWERS} OR at < ?)",
            (part.id, time.time() - _KEPT_SECONDS),
        )

    def add_lost(self) -> None:
        self.run("INSERT INTO part (at, sync_type, attempts) VALUES (?, ?, 1)", (time.time(), history.HistorySync.FULL))

    def expected(self) -> int:
        """Count the parts that the library may be downloading now."""
        return sum(max(missing, 0) for _, missing in self.run(_UNANSWERED))

    def missing_and_lost(self) -> tuple[int, int]:
        """Count the parts that are still to be fetched, and those with messages that no longer can be."""
        ((retried, lost),) = self.run(
            f"""SELECT count(notification),
                    count(*) FILTER (WHERE notification IS NULL AND sync_type IN {_WITH_MESSAGES})
                FROM part WHERE attempts > 0"""
        )
        return self.expected() + retried, lost

    def clear(self) -> None:
        """Forget them all: a new pairing brings the history again."""
        self.run("DELETE FROM blob")
        self.erase("DELETE FROM part")

    def _match(self) -> None:
        """Drop the parts whose blobs have all come. Not at once: a blob may be ahead of its own notification."""
        for sync_type, missing in self.run(_UNANSWERED):
            if missing <= 0:
                self.run(
                    f"""DELETE FROM blob WHERE sync_type = ?1
                        AND at > (SELECT min(at) FROM part WHERE sync_type = ?1 AND attempts = 0) - {_EARLY_SECONDS}""",
                    (sync_type,),
                )
                self.erase("DELETE FROM part WHERE sync_type = ? AND attempts = 0", (sync_type,))
        self.run("DELETE FROM blob WHERE NOT EXISTS (SELECT 1 FROM part WHERE notification IS NOT NULL)")
