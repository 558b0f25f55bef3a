"""Recent messages' secrets, which are the keys to their edits, comments and reactions."""

import time
from pathlib import Path

from recado_gateway.convert.encrypted import SECRET_SECONDS, Secret
from recado_gateway.local_db import LocalDatabase

_SWEEP_SECONDS = 60
_MOST_KEPT = 200_000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS secret (
        message_id TEXT NOT NULL, key BLOB NOT NULL, authors TEXT NOT NULL, at REAL NOT NULL, UNIQUE (message_id, key)
    )
"""


class StoredSecrets:
    def __init__(self, folder: Path) -> None:
        self._database = LocalDatabase(folder / "message-secrets.db", _SCHEMA)
        self._next_sweep = 0.0

    def keep(self, message_id: str, secret: Secret) -> None:
        now = time.time()
        if now > self._next_sweep:
            self._database.erase(
                "DELETE FROM secret WHERE at < ? OR rowid <= (SELECT max(rowid) FROM secret) - ?",
                (now - SECRET_SECONDS, _MOST_KEPT),
            )
            self._next_sweep = now + _SWEEP_SECONDS
        self._database.run(
            "INSERT OR IGNORE INTO secret VALUES (?, ?, ?, ?)", (message_id, secret.key, " ".join(secret.authors), now)
        )

    def find(self, message_id: str) -> list[Secret]:
        rows = self._database.run("SELECT key, authors FROM secret WHERE message_id = ? LIMIT 16", (message_id,))
        return [Secret(key, tuple(authors.split())) for key, authors in rows]
