"""Storing messages."""

import time
from collections.abc import Sequence
from typing import Any

from recado_core.archive import dedup
from recado_core.archive.attachments import store_attachments
from recado_core.archive.index import reindex, terms_of
from recado_core.archive.people import People
from recado_core.config.preferences import Preferences
from recado_core.db.connection import Connection, as_json, scalar
from recado_core.events import Message

_DAY = 86_400

# The first copy of a message stands, unless it is the placeholder left by a failed decryption.
_INSERT = """
    WITH added AS (INSERT INTO message AS stored (
        at, chat_id, sender_id, from_me, wa_id, kind, origin, text, terms, forwarded,
        detail, mentions, quote_id, quote_sender_id, quote_text, expires_at
    )
    SELECT to_timestamp(at), chat_id, sender_id, from_me, wa_id, kind, origin, text, terms, coalesce(forwarded, false),
        detail, mentions, quote_id, quote_sender_id, quote_text, to_timestamp(expires_at)
    FROM json_to_recordset(%s) AS arrived (
        at bigint, chat_id int, sender_id int, from_me boolean, wa_id text, kind text, origin text, text text,
        terms tsvector, forwarded boolean, detail jsonb, mentions text[], quote_id text, quote_sender_id int,
        quote_text text, expires_at bigint
    )
    ON CONFLICT ON CONSTRAINT message_identity DO UPDATE SET
        (kind, text, terms, forwarded, detail, mentions, quote_id, quote_sender_id, quote_text, expires_at, change) = (
            excluded.kind, excluded.text, excluded.terms, excluded.forwarded, excluded.detail, excluded.mentions,
            excluded.quote_id, excluded.quote_sender_id, excluded.quote_text, excluded.expires_at, excluded.change
        )
    WHERE stored.kind = 'undecryptable' AND excluded.kind <> 'undecryptable' AND stored.deleted_at IS NULL
    RETURNING id)
    SELECT array_agg(id) FROM added
"""


def store_messages(
    connection: Connection, people: People, messages: Sequence[Message], preferences: Preferences
) -> int:
    """Returns how many were new, or took the place of a placeholder or of an exported line."""
    now = time.time()
    wanted: dict[tuple[object, ...], tuple[Message, dict[str, Any]]] = {}
    for message in messages:
        if people.was_forgotten(message) or _is_past_keeping(message, preferences, now):
            continue
        row = _row_of(message, people)
        identity = (row["chat_id"], message.id, message.from_me, row["sender_id"])
        if identity not in wanted or wanted[identity][0].kind == "undecryptable":
            wanted[identity] = message, row
    if not wanted:
        return 0
    adopted = dedup.adopt(connection, wanted.values())
    added = scalar(connection, _INSERT, [as_json(row for _, row in wanted.values())]) or []
    reindex(connection, added, has_terms=True)
    with_files = [pair for pair in wanted.values() if pair[0].attachment and pair[0].kind != "view_once"]
    if with_files:
        store_attachments(connection, with_files, preferences)
    reindex(connection, adopted)
    return max(len(added), len(adopted))


def _is_past_keeping(message: Message, preferences: Preferences, now: float) -> bool:
    """Otherwise a history sync would bring back what has expired."""
    age = now - message.at
    has_disappeared = 0 < message.expires_in <= age and not preferences.keep_disappearing
    return has_disappeared or 0 < preferences.message_retention_days * _DAY <= age


def _row_of(message: Message, people: People) -> dict[str, Any]:
    row = people.identity_of(message)
    row["wa_id"], row["kind"], row["origin"] = message.id, message.kind, message.origin
    if message.expires_in:
        row["expires_at"] = message.at + message.expires_in
    if message.kind == "view_once":
        row["text"] = row["terms"] = ""
        return row
    row["text"] = message.text
    row["terms"] = terms_of(message.text, message.attachment.file_name if message.attachment else None)
    if message.forwarded or message.detail or message.mentions:
        row |= {"forwarded": message.forwarded, "detail": message.detail, "mentions": message.mentions}
    if quote := message.quote:
        author = people.ids[quote.sender] if quote.sender else None
        may_be_forgotten = author in people.forgotten or row["chat_id"] in people.forgotten
        row |= {"quote_id": quote.id, "quote_sender_id": author, "quote_text": None if may_be_forgotten else quote.text}
    return row
