"""The library's own database, read for what it raises no events about: the account, the address book, LID pairs."""

import json
import logging
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from recado_core.events import Account
from recado_core.identifiers import is_lid, is_phone, lid_jid, parse_jid, phone_jid, user_of
from recado_gateway.local_db import BUSY_SECONDS, StorageError, delete_database, is_corruption, is_damaged

_AMONG = "IN (SELECT value FROM json_each(?))"

log = logging.getLogger(__name__)


class SessionDamaged(StorageError):
    """`session.db` is corrupt."""


class ChatSettings(NamedTuple):
    archived: bool
    pinned: bool
    muted_until: int


class SessionStore:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "session.db"

    def account(self) -> Account | None:
        """Return the paired account, if any."""
        for jid, lid, name in self._rows("whatsmeow_device", "jid, coalesce(lid, ''), coalesce(push_name, '')"):
            if phone := parse_jid(jid):
                return Account(phone=phone, lid=parse_jid(lid), name=name)
        return None

    def contacts(self) -> list[tuple[str, str, str, str]]:
        """Each address with its saved, business and push names."""
        return self._rows(
            "whatsmeow_contacts",
            """their_jid, coalesce(nullif(full_name, ''), first_name, ''), coalesce(business_name, ''),
               coalesce(push_name, '')""",
        )

    def pairs(self) -> list[tuple[str, str]]:
        return [(phone_jid(phone), lid_jid(lid)) for phone, lid in self._rows("whatsmeow_lid_map", "pn, lid")]

    def aliases_of(self, jids: Collection[str]) -> list[str]:
        """Return the LIDs of these phone addresses, and the phone addresses of these LIDs."""
        phones, lids = ([user_of(jid) for jid in jids if is_kind(jid)] for is_kind in (is_phone, is_lid))
        if not (phones or lids):
            return []
        rows = self._rows(
            "whatsmeow_lid_map", "pn, lid", f"pn {_AMONG} OR lid {_AMONG}", *map(json.dumps, (phones, lids))
        )
        return [jid for phone, lid in rows for jid in (phone_jid(phone), lid_jid(lid)) if jid not in jids]

    def secrets(self, message_id: str, chats: Collection[str]) -> list[tuple[bytes, str]]:
        """Return the secrets under this id in these chats, each with its author."""
        where = f"our_jid IN (SELECT jid FROM whatsmeow_device) AND chat_jid {_AMONG} AND message_id = ? LIMIT 16"
        return self._rows("whatsmeow_message_secrets", "key, sender_jid", where, json.dumps(list(chats)), message_id)

    def chat_settings(self) -> dict[str, ChatSettings]:
        rows = self._rows("whatsmeow_chat_settings", "chat_jid, archived, pinned, muted_until")
        return {jid: ChatSettings(bool(archived), bool(pinned), muted) for jid, archived, pinned, muted in rows}

    def changed_at(self) -> int:
        return self._path.stat().st_mtime_ns if self._path.exists() else 0

    def repair(self) -> bool:
        """Rebuild a damaged file from its rows, and return whether it is sound. No session process may be running."""
        if not is_damaged(self._path):
            return True
        copy = self._path.with_name("session.rebuilt")
        delete_database(copy)
        try:
            with closing(sqlite3.connect(self._path)) as damaged, closing(sqlite3.connect(copy)) as rebuilt:
                rebuilt.executescript("\n".join(damaged.iterdump()))
                rebuilt.execute("SELECT jid FROM whatsmeow_device")
        except (sqlite3.Error, ValueError):
            delete_database(copy)
            return False
        copy.replace(self._path)
        log.warning("%s was damaged, and has been rebuilt from its rows.", self._path)
        return True

    def delete(self) -> None:
        """Delete the session. No session process may be running."""
        delete_database(self._path)

    def _rows(self, table: str, columns: str, where: str = "true", *values: str) -> list[Any]:
        if not self._path.exists():
            return []
        # Not read-only, which could not roll back what a killed process left half written.
        try:
            with closing(sqlite3.connect(self._path, BUSY_SECONDS)) as database:
                database.text_factory = lambda text: text.decode(errors="replace")
                has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall()
                query = f"SELECT {columns} FROM {table} WHERE {where}"
                return database.execute(query, values).fetchall() if has_table else []
        except sqlite3.Error as error:
            raise (SessionDamaged if is_corruption(error) else StorageError)(self._path) from error
