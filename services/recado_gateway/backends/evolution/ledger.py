"""What Evolution's events leave out and we must remember: whose each recent message is, and how far we have synced."""

import time
from pathlib import Path

from recado_gateway.backends.evolution.amendments import Amendment
from recado_gateway.backends.evolution.messages import MessageKey
from recado_gateway.local_db import LocalDatabase, discard_if_damaged
from recado_gateway.protos import e2e

KEPT_SECONDS = 3 * 86_400  # WhatsApp's apps delete for everyone within two and a half days
_EARLY_SECONDS = 3600  # an amendment waits this long for its message; Evolution retries for 20 minutes
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS seen (id TEXT PRIMARY KEY, chat TEXT, from_me INT, participant TEXT, at REAL);
    CREATE TABLE IF NOT EXISTS early (id TEXT, at INT, content BLOB, from_me INT, participant TEXT, held_at REAL);
    CREATE INDEX IF NOT EXISTS early_id ON early (id);
    CREATE TABLE IF NOT EXISTS refused (id TEXT PRIMARY KEY, at REAL);
    CREATE TABLE IF NOT EXISTS heard (only_row INT PRIMARY KEY, until REAL);
"""


class Ledger(LocalDatabase):
    def __init__(self, folder: Path) -> None:
        super().__init__(discard_if_damaged(folder / "evolution.db"), _SCHEMA)

    def note(self, key: MessageKey) -> None:
        values = (key.id, key.chat, key.from_me, key.participant, time.time())
        self.run("INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?, ?)", values)

    def find(self, message_id: str) -> MessageKey | None:
        rows = self.run("SELECT chat, from_me, participant FROM seen WHERE id = ?", (message_id,))
        return next(
            (MessageKey(message_id, chat, bool(from_me), participant) for chat, from_me, participant in rows), None
        )

    def note_refused(self, message_id: str) -> bool:
        """Record that WhatsApp refused a message of the owner's, and return whether that is news."""
        return bool(self.run("INSERT OR IGNORE INTO refused VALUES (?, ?) RETURNING 1", (message_id, time.time())))

    def is_refused(self, key: MessageKey) -> bool:
        return key.from_me and bool(self.run("SELECT 1 FROM refused WHERE id = ?", (key.id,)))

    def hold(self, message_id: str, amendment: Amendment) -> None:
        author = (amendment.author.from_me, amendment.author.participant) if amendment.author else (None, None)
        values = (message_id, amendment.at, amendment.content.SerializePartialToString(), *author, time.time())
        self.run("INSERT INTO early VALUES (?, ?, ?, ?, ?, ?)", values)
        self.flush()

    def held_for(self, message_id: str) -> list[Amendment]:
        query = "SELECT at, content, from_me, participant FROM early WHERE id = ? ORDER BY rowid"
        held = []
        for at, content, from_me, participant in self.run(query, (message_id,)):
            author = None if from_me is None else MessageKey(message_id, "", bool(from_me), participant)
            held.append(Amendment(e2e.Message.FromString(content), at, author))
        return held

    def release(self, message_id: str) -> None:
        self.erase("DELETE FROM early WHERE id = ?", (message_id,))

    def synced_until(self) -> float | None:
        return next((until for (until,) in self.run("SELECT until FROM heard")), None)

    def advance(self, until: float) -> None:
        self.run("INSERT OR REPLACE INTO heard VALUES (1, ?)", (until,))

    def sweep(self) -> None:
        for table in ("seen", "refused"):
            self.run(f"DELETE FROM {table} WHERE at < ?", (time.time() - KEPT_SECONDS,))
        self.erase("DELETE FROM early WHERE held_at < ?", (time.time() - _EARLY_SECONDS,))
