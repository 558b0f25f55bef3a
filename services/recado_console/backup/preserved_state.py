"""What a restore must not undo: blocks, hiding, forgetting, revocations, deletions and the count of what was sent."""

import json
from dataclasses import dataclass
from typing import Any, Self

from psycopg import sql

from recado_core import archive
from recado_core.archive import amendments
from recado_core.archive.merging import respell_typed_numbers
from recado_core.archive.people import find_or_add
from recado_core.archive.sending_records import expire_sending, void_previews
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.events import Alias, Keep

# Today's rows of these tables stay, and replace those of the backup that the condition pairs them with.
_MERGED = {
    "do_not_contact": "restored.key = today.key",
    "audit": "restored.uid = today.uid",
    "token": """restored.digest = today.digest
        OR (restored.name = today.name AND restored.revoked_at IS NULL AND today.revoked_at IS NULL)""",
    "outage": "restored.started_at = today.started_at",
    "bridge": "true",
    "allowed_group": "restored.jid = today.jid",
}
# A group that was denied after the backup stays denied.
_DENY_GROUPS_AGAIN = """DELETE FROM allowed_group WHERE 'group_denied' = (
    SELECT event FROM audit WHERE jid = allowed_group.jid AND event LIKE 'group%' ORDER BY at DESC LIMIT 1
)"""
_ALIASES = """SELECT chat.jid AS phone, address.jid AS lid FROM chat JOIN address ON chat_id = chat.id
    WHERE is_lid(address.jid) AND address.jid <> chat.jid"""
_DELETIONS = """SELECT jid, wa_id, from_me, deleted_at FROM message JOIN chat ON chat.id = chat_id
    WHERE deleted_at IS NOT NULL"""
_KEEPS = """SELECT DISTINCT ON (chat_id, target) jid AS chat, target, extract(epoch FROM at)::bigint AS at, is_kept
    FROM keep JOIN chat ON chat.id = chat_id ORDER BY chat_id, target, keep.at DESC"""


@dataclass(frozen=True)
class PreservedState:
    """Sets of rows are kept as JSON text, which Postgres wrote and will read."""

    tables: dict[str, str]
    preference: str
    aliases: str
    deletions: str
    keeps: str
    private_chats: list[Any]

    @classmethod
    def read(cls, connection: Connection) -> Self:
        def as_json(query: str) -> str:
            return str(scalar(connection, f"SELECT coalesce(json_agg(found), '[]')::text FROM ({query}) found"))

        private = "SELECT jid, hidden, was_locked, forgotten_at FROM chat WHERE hidden OR forgotten_at IS NOT NULL"
        return cls(
            {table: as_json(f"TABLE {table}") for table in _MERGED},
            as_json("TABLE preference"),
            as_json(_ALIASES),
            as_json(_DELETIONS),
            as_json(_KEEPS),
            connection.execute(private).fetchall(),
        )

    def reapply(self, connection: Connection) -> None:
        """Call it as `load_dump` leaves the transaction, with triggers off."""
        self._merge_tables(connection)
        connection.execute("SET LOCAL session_replication_role = origin")
        # An old backup must not bring back a waiver of approval that was withdrawn.
        connection.execute(
            """UPDATE preference SET pinned = today.pinned,
                   chosen = preference.chosen
                       || jsonb_strip_nulls(jsonb_build_object('approval', today.chosen->'approval'))
               FROM json_populate_recordset(NULL::preference, %s) today""",
            [self.preference],
        )
        self._keep_private(connection)
        self._delete_again(connection)
        archive.store(connection, [Keep(**keep) for keep in json.loads(self.keeps)])
        void_previews(connection)
        expire_sending(connection, load_preferences(connection))

    def _merge_tables(self, connection: Connection) -> None:
        (account,) = connection.execute("SELECT account_phone, account_name FROM bridge")
        revoked = connection.execute("SELECT revoked_at, digest FROM token WHERE revoked_at IS NOT NULL").fetchall()
        connection.execute("UPDATE audit SET event = 'unknown' WHERE event = 'sending'")
        connection.execute(
            "UPDATE outage SET ended_at = greatest(started_at, beat_at) FROM bridge WHERE ended_at IS NULL"
        )
        for table, condition in _MERGED.items():
            _merge(connection, table, condition, self.tables[table])
        connection.execute(_DENY_GROUPS_AGAIN)
        connection.cursor().executemany(
            "UPDATE token SET revoked_at = least(revoked_at, %s) WHERE digest = %s", revoked
        )
        connection.execute(
            "UPDATE bridge SET account_phone = %s, account_name = %s WHERE account_phone IS NULL", account
        )

    def _keep_private(self, connection: Connection) -> None:
        jids = [chat.jid for chat in self.private_chats]
        respell_typed_numbers(connection, jids)
        ids = find_or_add(connection, jids).ids
        for chat in self.private_chats:
            connection.execute(
                "UPDATE chat SET hidden = hidden OR %s, was_locked = was_locked OR %s WHERE id = %s",
                [chat.hidden, chat.was_locked, ids[chat.jid]],
            )
            if chat.forgotten_at:
                archive.forget(connection, ids[chat.jid], chat.forgotten_at)
        # The backup may know a hidden, forgotten or blocked person only by their other address.
        links = connection.execute(
            """SELECT phone, lid FROM json_to_recordset(%s) AS link (phone text, lid text)
               WHERE EXISTS (SELECT FROM address WHERE jid IN (phone, lid))""",
            [self.aliases],
        )
        archive.store(connection, [Alias(phone=link.phone, lid=link.lid) for link in links])

    def _delete_again(self, connection: Connection) -> None:
        chats = connection.execute(
            """INSERT INTO amendment (chat_id, target, from_me, sender_id, is_deletion, at)
               SELECT chat_id, wa_id, from_me, sender_id, true, gone.deleted_at
               FROM json_to_recordset(%s) AS gone (jid text, wa_id text, from_me boolean, deleted_at timestamptz)
               JOIN address USING (jid) JOIN message USING (chat_id, wa_id, from_me)
               WHERE message.deleted_at IS NULL ON CONFLICT DO NOTHING RETURNING chat_id""",
            [self.deletions],
        )
        amendments.settle(connection, {row.chat_id for row in chats})


def _merge(connection: Connection, table: str, condition: str, rows: str) -> None:
    columns = scalar(
        connection,
        """SELECT array_agg(attname::text) FROM pg_attribute
           WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''""",
        [table],
    )
    today = f"json_populate_recordset(NULL::{table}, %s) today"
    connection.execute(f"DELETE FROM {table} restored USING {today} WHERE {condition}", [rows])
    if "id" in columns:  # two installations number their rows independently
        connection.execute(f"UPDATE {table} SET id = DEFAULT FROM {today} WHERE {table}.id = today.id", [rows])
    listed = sql.SQL(", ").join(map(sql.Identifier, columns)).as_string()
    connection.execute(f"INSERT INTO {table} ({listed}) SELECT {listed} FROM {today}", [rows])
