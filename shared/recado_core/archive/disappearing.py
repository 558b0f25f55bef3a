"""Disappearing messages: taking their content at their time, unless someone has chosen "Keep in chat".

The row stays, as kind `disappeared`, so that a chat still shows who spoke last. A keep can reach us after the timer,
as after an outage, so the content waits out of sight in `expired_content` until the bridge has caught up.
"""

from collections.abc import Sequence
from typing import Any

from recado_core.archive.index import reindex
from recado_core.archive.quotes import CHANGED_SINCE
from recado_core.db.connection import Connection, as_array, as_json, scalar
from recado_core.events import Attachment, Message, Quote

HELD_SECONDS = 20  # at least, for a message that came after its timer: its keep may be just behind it
HELD_DAYS = 7  # at most

IS_KEPT = """coalesce((
    SELECT is_kept FROM keep WHERE (keep.chat_id, target) = ({table}.chat_id, {table}.wa_id)
    ORDER BY keep.at DESC, is_kept DESC LIMIT 1
), false)"""
IS_DUE = f"expires_at <= now() AND NOT {IS_KEPT.format(table='message')}"
_NO_KEEP_IS_COMING = """(
    SELECT backend = '' OR state IN ('unpaired', 'logged_out') OR (
        state = 'connected' AND NOT catching_up AND live_waiting + history_waiting = 0
        AND beat_at > now() - interval '20 seconds' AND since < now() - interval '10 seconds'
    ) FROM bridge
)"""
_CONTENT = """
    SELECT id, wa_id, from_me, kind, origin, text, detail, mentions, forwarded, quote_id, quote_text,
        extract(epoch FROM at)::bigint AS at, extract(epoch FROM expires_at - at)::int AS expires_in,
        (SELECT jid FROM chat WHERE id = chat_id) AS chat, (SELECT jid FROM chat WHERE id = sender_id) AS sender,
        (SELECT jid FROM chat WHERE id = quote_sender_id) AS quote_sender,
        (SELECT jid FROM chat WHERE id = quote_chat_id) AS quote_chat, attachment.*
    FROM message LEFT JOIN attachment ON message_id = id
    WHERE id = ANY (%s::bigint[]) AND deleted_at IS NULL AND kind <> 'notice'
"""
# A business's form stays, since follow-ups leave automated senders out by it.
_ERASE = """
    WITH notices AS (DELETE FROM message WHERE id = ANY (%(ids)s::bigint[]) AND kind = 'notice'),
    detached AS (DELETE FROM attachment WHERE message_id = ANY (%(ids)s::bigint[]) RETURNING sha256),
    erased AS (
        UPDATE message SET
            kind = 'disappeared', text = '', terms = '', mentions = NULL, forwarded = false, expires_at = NULL,
            detail = CASE kind WHEN 'business' THEN jsonb_build_object('form', detail -> 'form') END,
            quote_id = NULL, quote_sender_id = NULL, quote_chat_id = NULL, quote_text = NULL
        WHERE id = ANY (%(ids)s::bigint[]) AND kind <> 'notice'
    )
    SELECT sha256 FROM detached WHERE sha256 IS NOT NULL
"""


def expire_messages(connection: Connection, message_ids: Sequence[int], *, came_late: bool = False) -> list[bytes]:
    """Take the content out of these messages, and return the hashes of the files that they had."""
    ids = as_array(message_ids)
    if came_late or not scalar(connection, f"SELECT {_NO_KEEP_IS_COMING}"):
        rows = connection.execute(_CONTENT, [ids]).fetchall()
        connection.execute(
            """INSERT INTO expired_content (message_id, event)
               SELECT * FROM json_to_recordset(%s) AS held (id bigint, event text) ON CONFLICT DO NOTHING""",
            [as_json({"id": row.id, "event": _as_event(row).model_dump_json()} for row in rows)],
        )
    hashes = [row.sha256 for row in connection.execute(_ERASE, {"ids": ids})]
    reindex(connection, message_ids, has_terms=True)  # no new change number: a timer running out is no news
    return hashes


def expire_late_arrivals(connection: Connection, since_change: int) -> None:
    """Expire the messages stored after that change number whose time was already up."""
    due = f"SELECT array_agg(id) FROM (SELECT * FROM message WHERE {CHANGED_SINCE} OFFSET 0) message WHERE {IS_DUE}"
    if message_ids := scalar(connection, due, {"change": since_change}):
        expire_messages(connection, message_ids, came_late=True)


def take_kept_content(connection: Connection, chat_id_and_target: Sequence[tuple[int, str]]) -> list[Message]:
    """Return, for storing again, those of these messages that disappeared before their keep reached us."""
    rows = connection.execute(
        f"""DELETE FROM expired_content WHERE message_id = ANY (ARRAY(
                SELECT id FROM json_to_recordset(%s) AS asked (chat_id int, wa_id text), LATERAL (
                    SELECT id FROM message
                    WHERE (chat_id, wa_id) = (asked.chat_id, asked.wa_id) AND {IS_KEPT.format(table="message")} OFFSET 0
                ) kept
            )) RETURNING event""",
        [as_json({"chat_id": chat_id, "wa_id": target} for chat_id, target in chat_id_and_target)],
    )
    return [Message.model_validate_json(row.event) for row in rows]


def drop_expired_content(connection: Connection) -> None:
    """Erase what was held for a keep that can no longer come, with its votes and the edits that waited for it."""
    connection.execute(
        f"""WITH dropped AS (
                DELETE FROM expired_content WHERE held_at < now() - interval '{HELD_DAYS} days'
                    OR (held_at < now() - interval '{HELD_SECONDS} seconds' AND {_NO_KEEP_IS_COMING})
                RETURNING message_id
            ),
            votes AS (
                DELETE FROM vote USING message
                WHERE id = ANY (ARRAY(TABLE dropped)) AND (vote.chat_id, target) = (message.chat_id, wa_id)
                    AND NOT EXISTS (
                        SELECT FROM message poll
                        WHERE (poll.chat_id, poll.wa_id, poll.kind) = (vote.chat_id, target, 'poll')
                    )
            )
            DELETE FROM amendment USING message
            WHERE id = ANY (ARRAY(TABLE dropped)) AND NOT is_deletion
                AND (amendment.chat_id, target) = (message.chat_id, wa_id)"""
    )


def _as_event(row: Any) -> Message:
    values = row._asdict() | {"id": row.wa_id}
    if row.quote_id:
        values["quote"] = Quote(
            id=row.quote_id, sender=row.quote_sender, chat=row.quote_chat, text=row.quote_text or ""
        )
    if row.media_type:
        values["attachment"] = Attachment.model_validate(values)
    return Message.model_validate(values)
