"""Merging a staged backup into the archive. Today's rows stay, so a restore loses nothing and undoes no safeguard."""

from collections.abc import Mapping
from typing import Any

from psycopg.types.json import Jsonb

from recado_console.backup.staging import StagedTable, insert_missing, match_rows, overwrite, renumber
from recado_core import archive
from recado_core.archive import amendments, dedup, files, quotes
from recado_core.archive.dedup import Fingerprint
from recado_core.archive.merging import respell_typed_numbers, store_aliases
from recado_core.archive.sending_records import expire_sending, void_previews
from recado_core.archive.tables import INHERITED_CHAT_COLUMNS
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import Alias
from recado_core.identifiers import is_lid
from recado_core.jobs.kinds import Priority
from recado_core.vocabulary import stored as vocabulary

StagedTables = Mapping[str, StagedTable]

_SAMPLES = 150  # lines from each end of an export, where it overlaps other messages
_IS_ERASED = "({0}.deleted_at IS NOT NULL OR {0}.kind IN ('disappeared', 'view_once'))"
_KNOWLEDGE = """{0}.deleted_at IS NOT NULL, {0}.wa_id NOT LIKE 'export:%', coalesce({0}.edited_at, '-infinity'),
    {0}.kind <> 'undecryptable'"""
# Where a row is in both, today's stays unless this holds. Tables of one row, which are settings, take the backup's.
_BACKUP_KNOWS_MORE = {
    "attachment": "today.sha256 IS NULL AND backup.sha256 IS NOT NULL",
    "file": "(today.outcome IS NULL OR today.outcome = 'failed') AND backup.outcome <> 'failed'",
    "reaction": "backup.at > today.at",
    "vote": "(backup.at, backup.choices IS NOT NULL) > (today.at, today.choices IS NOT NULL)",
    "member": "backup.at > today.at",
    "keep": "backup.at > today.at",
    "token": "today.revoked_at IS NULL AND backup.revoked_at IS NOT NULL",
    "bridge": "false",
    "embedding_state": "false",
    "preference": "false",
}
_PREPARE = (
    "UPDATE backup_audit SET event = 'unknown' WHERE event = 'sending'",
    "UPDATE backup_outage SET ended_at = greatest(started_at, beat_at) FROM backup_bridge WHERE ended_at IS NULL",
    """UPDATE bridge SET account_phone = backup.account_phone, account_name = backup.account_name
       FROM backup_bridge backup WHERE bridge.account_phone IS NULL""",
    # Triggers count the messages again as they are added.
    "UPDATE backup_chat SET message_count = 0, first_at = NULL, last_in_at = NULL, last_out_at = NULL",
)
# By any address; else, for a chat known only from exports, by another spelling of the number that was typed.
_SAME_CHATS = """
    SELECT * FROM (
        SELECT backup.id, coalesce(
            (SELECT min(today.chat_id) FROM backup_address JOIN address today USING (jid)
             WHERE backup_address.chat_id = backup.id),
            CASE WHEN backup.id IN (
                SELECT chat_id FROM backup_message GROUP BY 1 HAVING bool_and(wa_id LIKE 'export:%')
            ) THEN (SELECT min(spelled) FROM chats_spelled_like(backup.jid) spelled) END
        ) AS today FROM backup_chat backup
    ) found WHERE today IS NOT NULL
"""
# Each message with words ends up embedded or queued, never both, and readers load all embeddings anew.
_REQUEUE_EMBEDDINGS = """
    DELETE FROM embedding_queue queued WHERE EXISTS (SELECT FROM embedding WHERE message_id = queued.message_id);
    INSERT INTO embedding_queue SELECT id, at FROM message
    WHERE terms <> '' AND NOT EXISTS (SELECT FROM embedding WHERE message_id = id) ON CONFLICT DO NOTHING;
    UPDATE embedding_state
    SET invalidated_by = pg_current_xact_id(), queued_up_to = greatest(queued_up_to, (SELECT max(id) FROM message))
"""
_SPARE_WEBHOOKS = """
    UPDATE webhook SET restored_changes = restored_changes
        + int8multirange(int8range(%(after)s, (SELECT greatest(max(change), %(after)s) FROM message), '(]'))
"""
_UNMATCHED = {
    "backup_": "NOT EXISTS (SELECT FROM match_message WHERE old = id)",
    "": "NOT EXISTS (SELECT FROM match_message WHERE new = id)",
}


def merge_backup(connection: Connection, tables: StagedTables) -> int:
    """Add what the staged backup has and the archive lacks, inside `writing`. Returns how many messages were added."""
    last_change = scalar(connection, "SELECT coalesce(max(change), 0) FROM message")
    for statement in _PREPARE:
        connection.execute(statement)
    _merge_preferences(connection)
    _match_chats(connection, tables["chat"])
    for table in tables.values():
        if table.sequence:
            if table.name != "chat":
                match_rows(connection, table)
            if table.name == "message":
                _match_exported(connection)
            renumber(connection, table, tables)
    _drop_older_member_lists(connection)
    _inherit_chats(connection)
    changed = _update_messages(connection, tables)
    for table in tables.values():
        if condition := _BACKUP_KNOWS_MORE.get(table.name, "true" if table.key == ["only_row"] else ""):
            overwrite(connection, table, condition)
        insert_missing(connection, table)
    connection.execute("ANALYZE message, chat, address, attachment, file, reaction")
    vocabulary.merge_own(connection, scalar(connection, "SELECT text FROM backup_vocabulary WHERE name = ''") or "")
    connection.execute(_REQUEUE_EMBEDDINGS)
    _apply_safeguards(connection)
    _settle(connection, changed)
    connection.execute(_SPARE_WEBHOOKS, {"after": last_change})
    added: int = scalar(
        connection, f"SELECT count(*) FROM message JOIN backup_message USING (id) WHERE {_UNMATCHED['']}"
    )
    return added


def _merge_preferences(connection: Connection) -> None:
    """Take the backup's settings, but no waiver of approval that was withdrawn, and nothing that would erase more."""
    today, chosen = (
        scalar(connection, f"SELECT chosen FROM {name}") or {} for name in ("preference", "backup_preference")
    )
    for name, value in today.items():
        keeps_longer = name.endswith("_retention_days") and (not value or value > chosen.get(name, 0) > 0)
        is_only_today = name in ("timezone", "locale", "region") and not chosen.get(name)
        if name == "approval" or keeps_longer or is_only_today or (name == "keep_disappearing" and value):
            chosen[name] = value
    connection.execute("UPDATE preference SET chosen = %s", [Jsonb(chosen)])


def _match_chats(connection: Connection, table: StagedTable) -> None:
    """Match chats by address, once today's have been joined wherever the backup knows two addresses as one person's."""
    connection.execute("CREATE INDEX ON backup_address (chat_id)")
    respell_typed_numbers(connection, [row.jid for row in connection.execute("SELECT jid FROM backup_chat")])
    links = connection.execute(
        """SELECT backup_chat.jid AS phone, other.jid AS lid FROM backup_chat JOIN backup_address other ON chat_id = id
           WHERE EXISTS (SELECT FROM address WHERE jid IN (backup_chat.jid, other.jid))"""
    )
    store_aliases(connection, [Alias(phone=link.phone, lid=link.lid) for link in links if is_lid(link.lid)])
    match_rows(connection, table, _SAME_CHATS)


def _drop_older_member_lists(connection: Connection) -> None:
    """Of a group's two lists of members, keep the later, with either side's changes since."""
    for table, own, other in (("backup_member", "backup_chat", "chat"), ("member", "chat", "backup_chat")):
        connection.execute(
            f"""DELETE FROM {table} USING {own} own JOIN {other} other USING (id)
                WHERE chat_id = id AND other.members_at > coalesce(own.members_at, '-infinity')
                    AND at <= other.members_at"""
        )


def _inherit_chats(connection: Connection) -> None:
    """Give today's chats what the backup knows of them, as a merge of two chats does."""
    connection.execute(
        """UPDATE backup_chat backup SET saved_name = NULL, business_name = NULL, chosen_name = NULL, chosen_at = NULL,
               description = NULL, described_at = NULL
           FROM chat WHERE chat.id = backup.id AND chat.forgotten_at > coalesce(backup.forgotten_at, '-infinity')"""
    )
    # Several of the backup's chats may be one today, and an UPDATE takes only one source for each row.
    ranked = "(SELECT *, row_number() OVER (PARTITION BY id ORDER BY jid) AS rank FROM backup_chat)"
    for rank in range(1, 1 + scalar(connection, f"SELECT coalesce(max(rank), 0) FROM {ranked} ranked")):
        connection.execute(
            f"UPDATE chat SET {INHERITED_CHAT_COLUMNS} FROM {ranked} gone WHERE chat.id = gone.id AND rank = %s", [rank]
        )


def _match_exported(connection: Connection) -> None:
    """Match the lines of chat exports, which have no ids in common, with their copies on the other side."""
    chats = connection.execute(
        " UNION ".join(
            f"SELECT chat_id FROM {prefix}message WHERE wa_id LIKE 'export:%' AND {is_unmatched}"
            for prefix, is_unmatched in _UNMATCHED.items()
        )
    ).fetchall()
    if chats:
        connection.execute(
            """CREATE INDEX ON backup_message (chat_id); CREATE INDEX ON backup_attachment (message_id);
               CREATE INDEX ON backup_chat (id); CREATE INDEX ON match_message (old);
               CREATE INDEX ON match_message (new)"""
        )
    for (chat_id,) in chats:
        if not scalar(
            connection, f"SELECT EXISTS (SELECT FROM message WHERE chat_id = %s AND {_UNMATCHED['']})", [chat_id]
        ):
            continue
        _align_exported(connection, chat_id)
        today = dedup.fingerprints_in(connection, chat_id, _UNMATCHED[""])
        backup = dedup.fingerprints_in(connection, chat_id, _UNMATCHED["backup_"], prefix="backup_")
        pairs: dict[Fingerprint, Fingerprint] = dedup.pair([it for it in backup if it.exported], today)
        taken = set(pairs.values())
        exported = [it for it in today if it.exported and it not in taken]
        pairs |= dedup.pair([it for it in backup if not it.exported], exported)
        connection.execute(
            "INSERT INTO match_message SELECT * FROM json_to_recordset(%s) AS pair (old bigint, new bigint)",
            [as_json({"old": old.source.id, "new": new.source.id} for old, new in pairs.items())],
        )


def _align_exported(connection: Connection, chat_id: int) -> None:
    """Move either side's exports where the other's messages show that they were read in the wrong time zone."""
    is_real = f"wa_id NOT LIKE 'export:%%' AND {_UNMATCHED['backup_']}"
    dedup.pair_with_exported(connection, dedup.fingerprints_in(connection, chat_id, is_real, prefix="backup_"))
    is_line = f"chat_id = %(chat)s AND wa_id LIKE 'export:%%' AND {_UNMATCHED['backup_']}"
    imports = connection.execute(
        f"""SELECT import_id, json_agg(json_build_array(extract(epoch FROM at)::bigint, text) ORDER BY at) AS lines
            FROM backup_message WHERE {is_line} GROUP BY 1""",
        {"chat": chat_id},
    )
    for import_id, lines in imports.fetchall():
        ends = lines[:_SAMPLES] + lines[_SAMPLES:][-_SAMPLES:]
        if shift := dedup.find_shift(connection, chat_id, ends):
            connection.execute(
                f"""WITH noted AS (UPDATE backup_import_run SET shift = shift + %(shift)s WHERE id = %(import)s)
                    UPDATE backup_message SET at = at + make_interval(secs => %(shift)s)
                    WHERE {is_line} AND import_id IS NOT DISTINCT FROM %(import)s""",
                {"chat": chat_id, "import": import_id, "shift": shift},
            )


def _update_messages(connection: Connection, tables: StagedTables) -> list[Any]:
    """Settle the messages that are in both. Returns the numbers of those that took the backup's version."""
    knows_more = (
        f"({_KNOWLEDGE.format('backup')}) > ({_KNOWLEDGE.format('today')}) AND NOT {_IS_ERASED.format('today')}"
    )
    changed = overwrite(connection, tables["message"], f"{knows_more} AND backup.kind <> 'disappeared'", "today.id")
    connection.execute(
        """UPDATE message SET import_id = NULL FROM backup_message backup
           WHERE message.id = backup.id AND message.import_id IS NOT NULL AND backup.import_id IS NULL"""
    )
    erased = f"SELECT id FROM message WHERE {_IS_ERASED.format('message')}"
    connection.execute(f"DELETE FROM attachment WHERE message_id IN ({erased})")
    for table in tables.values():
        if "message_id" in table.columns:
            connection.execute(f"DELETE FROM backup_{table.name} WHERE message_id IN ({erased})")
    connection.execute(
        """DELETE FROM backup_embedding USING message today JOIN backup_message backup USING (id)
           WHERE message_id = id
               AND (today.terms <> backup.terms OR EXISTS (SELECT FROM embedding WHERE message_id = today.id))"""
    )
    # A cursor would skip one of two rows with the same change number, and a webhook that is behind would send both.
    connection.execute(
        """UPDATE backup_message backup SET change = nextval('change_number')
           WHERE EXISTS (SELECT FROM message WHERE change = backup.change AND id <> backup.id)
               OR change BETWEEN (SELECT min(last_change) + 1 FROM webhook) AND (SELECT max(change) FROM message)"""
    )
    return changed


def _apply_safeguards(connection: Connection) -> None:
    """Extend either side's tombstones, hiding and denied groups to the other's rows."""
    connection.execute(
        """UPDATE chat SET hidden = true WHERE NOT hidden AND id NOT IN (SELECT id FROM backup_chat) AND id IN (
               SELECT chat_id FROM address WHERE key IN (SELECT match_key(jid) FROM backup_chat WHERE hidden)
           )"""
    )
    forgotten = connection.execute(
        """SELECT spelled, max(forgotten_at)
           FROM chat JOIN address ON chat_id = id, chats_spelled_like(address.jid) spelled
           WHERE forgotten_at IS NOT NULL GROUP BY 1"""
    )
    for chat_id, until in forgotten.fetchall():
        archive.forget(connection, chat_id, until)
    connection.execute(
        """DELETE FROM allowed_group WHERE 'group_denied' = (
               SELECT event FROM audit WHERE jid = allowed_group.jid AND event LIKE 'group%' ORDER BY at DESC LIMIT 1
           )"""
    )
    void_previews(connection)
    expire_sending(connection, load_preferences(connection))


def _settle(connection: Connection, changed: list[int]) -> None:
    """Apply one side's waiting edits, quotations and transcripts to the other's messages."""
    amendments.settle(connection, [row[0] for row in connection.execute("SELECT DISTINCT chat_id FROM amendment")])
    for row in connection.execute("SELECT DISTINCT chat_id FROM message WHERE quote_text IS NOT NULL").fetchall():
        quotes.drop_copies_in(connection, row.chat_id)
    connection.execute("DELETE FROM vote WHERE is_poll_gone(chat_id, target)")
    connection.execute("SELECT drop_files_if_unused(ARRAY(SELECT sha256 FROM backup_file))")
    unsettled = "SELECT DISTINCT sha256 FROM attachment JOIN file USING (sha256) WHERE state <> 'done' AND outcome > ''"
    for row in connection.execute(unsettled).fetchall():
        files.read_next(connection, row.sha256, Priority.HISTORY)
    heard = connection.execute(
        """SELECT message_id FROM attachment JOIN file USING (sha256)
           WHERE file.text > '' AND message_id IN (
               SELECT message.id FROM message JOIN backup_message backup USING (id) WHERE message.terms <> backup.terms
           )"""
    )
    archive.reindex(connection, list({*changed, *(row.message_id for row in heard)}))
