"""The spool: what WhatsApp delivered, as it came, until Postgres has it. WhatsApp never delivers it again."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from recado_gateway.local_db import LocalDatabase

if TYPE_CHECKING:  # the session process imports this module, and does without pydantic
    from recado_core.api.stream import Lane

# `events` holds our own, one a line. Each of the others is the serialised neonize protobuf of that name.
EntryKind = Literal[
    "events",
    "Message",
    "UndecryptableMessage",
    "HistorySync",
    "GroupInfoEvent",
    "JoinedGroup",
    "CallOffer",
    "CallOfferNotice",
]

RUNNING_MARKER = "session.running"  # exists while a session process may hold messages that are not in the spool
RESCUE_FILE = "spool/rescue.db"  # takes what the session process holds when its lane fails

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entry (
        number INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, account TEXT NOT NULL, kind TEXT NOT NULL,
        payload BLOB NOT NULL
    )
"""


class SpoolEntry(NamedTuple):
    number: int
    at: float
    account: str  # the phone JID that it was delivered to
    kind: EntryKind
    payload: bytes


class SpoolLane(LocalDatabase):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _SCHEMA)

    def append(self, account: str, kind: EntryKind, payload: bytes, at: float | None = None) -> None:
        self.run("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?)", (at or time.time(), account, kind, payload))

    def first_after(self, number: int) -> SpoolEntry | None:
        rows = self.run("SELECT * FROM entry WHERE number > ? ORDER BY number LIMIT 1", (number,))
        return SpoolEntry(*rows[0]) if rows else None

    def last_number(self) -> int:
        """Return the newest entry's number, or 0 when nothing waits."""
        return int(self.run("SELECT coalesce(max(number), 0) FROM entry")[0][0])

    def count(self, spooled_before: float) -> int:
        """Count the waiting entries from the two ends, so that a long backlog costs nothing."""
        rows = self.run(
            """SELECT (SELECT number FROM entry WHERE at < ? ORDER BY number DESC LIMIT 1)
                   - (SELECT min(number) FROM entry) + 1""",
            (spooled_before,),
        )
        return rows[0][0] or 0

    def trim(self, through: int) -> None:
        self.erase("DELETE FROM entry WHERE number <= ?", (through,))

    def keep_only(self, accounts: Sequence[str]) -> None:
        self.erase(f"DELETE FROM entry WHERE account NOT IN ({', '.join('?' * len(accounts))})", accounts)


def open_spool(folder: Path) -> "dict[Lane, SpoolLane]":
    """Open a file for each lane, so that trimming a history blob never holds up a live message."""
    return {"live": SpoolLane(folder / "spool/live.db"), "history": SpoolLane(folder / "spool/history.db")}


def lane_of(kind: EntryKind) -> "Lane":
    return "history" if kind == "HistorySync" else "live"
