"""Storing messages."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from recado_core.archive import dedup
from recado_core.archive.attachments import store_attachments
from recado_core.archive.calls import merge_into_known_call
from recado_core.archive.disappearing import IS_KEPT
from recado_core.archive.index import reindex, terms_of
from recado_core.archive.people import People
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import ControlMessage, Message

_DAY = 86_400

_CONTENT = (
    "kind, text, terms, forwarded, detail, mentions, quote_id, quote_sender_id, quote_chat_id, quote_text, expires_at"
)
# The first copy of a message stands, unless it could not be decrypted, or disappeared before its keep reached us.
_INSERT = f"""
    WITH added AS (
        INSERT INTO message AS stored (at, chat_id, sender_id, from_me, wa_id, origin, {_CONTENT})
        SELECT to_timestamp(at), chat_id, sender_id, from_me, wa_id, origin, kind, text, terms,
            coalesce(forwarded, false), detail, mentions, quote_id, quote_sender_id, quote_chat_id, quote_text,
            to_timestamp(expires_at)
        FROM json_to_recordset(%s) AS arrived (
            at bigint, chat_id int, sender_id int, from_me boolean, wa_id text, kind text, origin text, text text,
            terms tsvector, forwarded boolean, detail jsonb, mentions text[], quote_id text, quote_sender_id int,
            quote_chat_id int, quote_text text, expires_at bigint
        )
        ON CONFLICT ON CONSTRAINT message_identity DO UPDATE
        SET ({_CONTENT}, change) = (excluded.{_CONTENT.replace(", ", ", excluded.")}, excluded.change)
        WHERE excluded.kind <> 'undecryptable' AND stored.deleted_at IS NULL
            AND (stored.kind = 'undecryptable' OR (stored.kind = 'disappeared' AND {IS_KEPT.format(table="stored")}))
        RETURNING id
    )
    SELECT array_agg(id) FROM added
"""


def store_messages(
    connection: Connection, people: People, messages: Sequence[Message], preferences: Preferences
) -> int:
    """Store messages, and return how many were new, or took the place of a placeholder or of an exported line."""
    days = preferences.message_retention_days
    oldest = time.time() - days * _DAY if days else -1  # or a history sync would bring back what retention removed
    wanted: dict[tuple[object, ...], tuple[Message, dict[str, Any]]] = {}
    for place, message in enumerate(messages):
        if people.was_forgotten(message) or message.at <= oldest:
            continue
        row = _row_of(message, people)
        identity = (
            (place,) if _is_reported_call(message) else (row["chat_id"], message.id, message.from_me, row["sender_id"])
        )
        if identity not in wanted or wanted[identity][0].kind == "undecryptable":
            wanted[identity] = message, row
    if not wanted:
        return 0
    adopted = dedup.adopt(connection, wanted.values())
    added: list[int] = []
    for are_calls, pairs in groupby(wanted.values(), lambda pair: _is_reported_call(pair[0])):
        if not are_calls:
            added += scalar(connection, _INSERT, [as_json(row for _, row in pairs)]) or []
            continue
        for call, row in pairs:  # one by one, since each may be another report of the one before
            if not merge_into_known_call(connection, call, row):
                added += scalar(connection, _INSERT, [as_json([row])]) or []
    with_files = [pair for pair in wanted.values() if pair[0].attachment and pair[0].kind != "view_once"]
    if with_files:
        store_attachments(connection, with_files, preferences)
    reindex(connection, added, has_terms=True)
    reindex(connection, adopted)
    return max(len(added), len(adopted))


def remove_placeholders(connection: Connection, people: People, controls: Sequence[ControlMessage]) -> None:
    """Remove the placeholders of what, sent again, turned out to be an edit, a reaction or the like."""
    connection.execute(
        """DELETE FROM message WHERE id = ANY (ARRAY(
               SELECT stored.id
               FROM json_to_recordset(%s) AS arrived (chat_id int, wa_id text, from_me boolean, sender_id int),
               LATERAL (
                   SELECT id FROM message
                   WHERE (chat_id, wa_id, from_me) = (arrived.chat_id, arrived.wa_id, arrived.from_me)
                       AND sender_id IS NOT DISTINCT FROM arrived.sender_id AND kind = 'undecryptable'
                   OFFSET 0
               ) stored
           ))""",
        [as_json(people.identity_of(control) | {"wa_id": control.id} for control in controls)],
    )


def _is_reported_call(message: Message) -> bool:
    return message.kind == "call" and message.origin != "import"


def _row_of(message: Message, people: People) -> dict[str, Any]:
    row = people.identity_of(message)
    row["wa_id"], row["kind"], row["origin"] = message.id, message.kind, message.origin
    if message.expires_in and message.kind != "call":  # a call has no content, and its outcome counts in follow-ups
        row["expires_at"] = message.at + message.expires_in
    if message.kind == "view_once":
        row["text"] = row["terms"] = ""
        return row
    row["text"] = message.text
    row["terms"] = terms_of(message.text, message.detail, message.attachment.file_name if message.attachment else None)
    if message.forwarded or message.detail or message.mentions:
        row |= {"forwarded": message.forwarded, "detail": message.detail, "mentions": message.mentions}
    if quote := message.quote:
        author = people.ids[quote.sender] if quote.sender else None
        source = people.ids[quote.chat] if quote.chat else None
        may_be_forgotten = any(chat_id in people.forgotten for chat_id in (author, source, row["chat_id"]))
        row |= {"quote_id": quote.id, "quote_sender_id": author, "quote_text": None if may_be_forgotten else quote.text}
        row["quote_chat_id"] = source if source != row["chat_id"] else None
    if _is_reported_call(message):
        row["detail"] = {**(message.detail or {}), "has_call_id": int(message.has_call_id)}
    return row
