"""Messages' secrets, which are the keys to their edits, comments, reactions and votes."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from recado_gateway.backends.neonize.store import SessionStore
from recado_gateway.convert.encrypted import SECRET_SECONDS, Secret
from recado_gateway.local_db import LocalDatabase, StorageError

_SWEEP_SECONDS = 60
_MOST_KEPT = 200_000  # in each table
_MOST_VOTES_HELD = 4096  # for one poll
_LONGEST_VOTE = 16_384
_VOTE_SECONDS = 7 * 86_400  # for its poll to come
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS secret (
        message_id TEXT NOT NULL, key BLOB NOT NULL, authors TEXT NOT NULL, at REAL NOT NULL, UNIQUE (message_id, key)
    );
    CREATE TABLE IF NOT EXISTS poll (message_id TEXT NOT NULL, key BLOB NOT NULL, UNIQUE (message_id, key));
    CREATE TABLE IF NOT EXISTS held_vote (
        poll_id TEXT NOT NULL, vote TEXT NOT NULL, at REAL NOT NULL, UNIQUE (poll_id, vote)
    );
"""


class StoredSecrets:
    def __init__(self, folder: Path) -> None:
        self._database = LocalDatabase(folder / "message-secrets.db", _SCHEMA)
        self._session = SessionStore(folder)  # empty under the other backends
        self._next_sweep = 0.0

    def keep(self, message_id: str, secret: Secret) -> None:
        now = time.time()
        self._sweep(now)
        self._database.run(
            "INSERT OR IGNORE INTO secret VALUES (?, ?, ?, ?)", (message_id, secret.key, " ".join(secret.authors), now)
        )

    def find(self, message_id: str) -> list[Secret]:
        rows = self._database.run("SELECT key, authors FROM secret WHERE message_id = ? LIMIT 16", (message_id,))
        return [Secret(key, tuple(authors.split())) for key, authors in rows]

    def keep_poll(self, message_id: str, key: bytes) -> None:
        self._database.run("INSERT OR IGNORE INTO poll VALUES (?, ?)", (message_id, key))

    def find_poll(self, message_id: str, chats: Collection[str]) -> list[Secret]:
        rows = self._database.run("SELECT key FROM poll WHERE message_id = ? LIMIT 16", (message_id,))
        found = {key: Secret(key, ()) for (key,) in rows} | {each.key: each for each in self.find(message_id)}
        with suppress(StorageError):  # the library has the polls from before ours were kept
            found = {key: Secret(key, (author,)) for key, author in self._session.secrets(message_id, chats)} | found
        return list(found.values())

    def with_aliases(self, jids: Collection[str]) -> tuple[str, ...]:
        with suppress(StorageError):
            return (*jids, *self._session.aliases_of(jids))
        return tuple(jids)

    def hold_vote(self, poll_id: str, vote: str) -> None:
        now = time.time()
        self._sweep(now)
        if len(vote) <= _LONGEST_VOTE:
            self._database.run("INSERT OR IGNORE INTO held_vote VALUES (?, ?, ?)", (poll_id, vote, now))

    def held_votes(self, poll_id: str) -> list[str]:
        query = "SELECT vote FROM held_vote WHERE poll_id = ? ORDER BY rowid LIMIT ?"
        return [vote for (vote,) in self._database.run(query, (poll_id, _MOST_VOTES_HELD))]

    def _sweep(self, now: float) -> None:
        if now > self._next_sweep:
            surplus = f"rowid <= (SELECT max(rowid) FROM {{0}}) - {_MOST_KEPT}"
            self._database.run(f"DELETE FROM poll WHERE {surplus}".format("poll"))
            for table, seconds in (("held_vote", _VOTE_SECONDS), ("secret", SECRET_SECONDS)):
                self._database.erase(f"DELETE FROM {{0}} WHERE at < ? OR {surplus}".format(table), (now - seconds,))
            self._next_sweep = now + _SWEEP_SECONDS
