"""Storing reactions, votes, keeps, edits and deletions. Any of them may come before its message."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from recado_core.archive.index import reindex
from recado_core.archive.people import People
from recado_core.db.connection import Connection, as_array, as_json
from recado_core.events import Amendment, Edit, Keep, Reaction, Revoke, Vote

_SAME_AUTHOR = """
    message.from_me = amendment.from_me AND (message.from_me OR message.sender_id = amendment.sender_id)
"""
# The owner's phone offers to delete another's message only where the owner is an admin.
_BY_ADMIN = """
    (SELECT is_group FROM chat WHERE id = message.chat_id) AND (amendment.from_me OR (
        SELECT is_admin FROM admin_change
        WHERE (chat_id, person_id) = (amendment.chat_id, amendment.sender_id) AND at <= amendment.at
        ORDER BY at DESC LIMIT 1
    ))
"""
# A lateral look-up for each waiting amendment: a join could be planned as a pass over every message.
_SETTLE = f"""
    WITH due AS (
        SELECT amendment.ctid AS place, amendment.*, message.id
        FROM amendment, LATERAL (
            SELECT id FROM message
            WHERE (message.chat_id, message.wa_id) = (amendment.chat_id, amendment.target)
                AND (({_SAME_AUTHOR}) OR (is_deletion AND {_BY_ADMIN}))
                AND (is_deletion OR deleted_at IS NOT NULL OR (
                    kind <> 'undecryptable' AND NOT EXISTS (SELECT FROM expired_content WHERE message_id = message.id)
                ))
            OFFSET 0
        ) message
        WHERE amendment.chat_id = ANY (%(chats)s::int[]) {{targets}}
    ),
    settled AS (DELETE FROM amendment WHERE ctid = ANY (ARRAY(SELECT place FROM due))),
    deleted AS (
        UPDATE message SET
            deleted_at = due.at, text = '', detail = NULL, mentions = NULL, quote_id = NULL,
            quote_sender_id = NULL, quote_chat_id = NULL, quote_text = NULL
        FROM due WHERE message.id = due.id AND is_deletion AND deleted_at IS NULL
        RETURNING message.id
    ),
    detached AS (DELETE FROM attachment WHERE message_id = ANY (ARRAY(SELECT id FROM due WHERE is_deletion))),
    dropped AS (DELETE FROM expired_content WHERE message_id = ANY (ARRAY(SELECT id FROM due WHERE is_deletion))),
    edited AS (
        UPDATE message SET
            edited_at = due.at, edit_unreadable = due.text IS NULL AND due.detail IS NULL,
            text = coalesce(due.text, message.text),
            mentions = CASE WHEN due.text IS NULL THEN message.mentions ELSE due.mentions END,
            detail = coalesce(
                (message.detail - 'preview') || due.detail, due.detail,
                CASE WHEN due.text IS NULL THEN message.detail ELSE message.detail - 'preview' END
            )
        FROM due
        WHERE message.id = due.id AND deleted_at IS NULL AND kind NOT IN ('view_once', 'disappeared')
            AND message.id NOT IN (SELECT id FROM due WHERE is_deletion)
            AND (edited_at IS NULL OR edited_at < due.at OR (edited_at = due.at AND (
                message.text <> due.text OR NOT message.detail @> due.detail
            )))
        RETURNING message.id
    )
    TABLE deleted UNION ALL TABLE edited
"""


def store_reactions(connection: Connection, people: People, reactions: Sequence[Reaction]) -> None:
    connection.execute(
        """WITH changed AS (
               INSERT INTO reaction SELECT chat_id, target, from_me, sender_id, to_timestamp(at), emoji
               FROM json_to_recordset(%s)
                   AS arrived (chat_id int, target text, from_me boolean, sender_id int, at bigint, emoji text)
               ON CONFLICT ON CONSTRAINT reaction_identity DO UPDATE SET at = excluded.at, emoji = excluded.emoji
               WHERE excluded.at > reaction.at OR (excluded.at = reaction.at AND excluded.emoji <> reaction.emoji)
               RETURNING chat_id, target
           )
           UPDATE message SET change = nextval('change_number')
           FROM changed WHERE (message.chat_id, wa_id) = (changed.chat_id, target)""",
        [as_json(_latest_rows(people, reactions))],
    )


def store_votes(connection: Connection, people: People, votes: Sequence[Vote]) -> None:
    """Store votes. One that could not be decrypted yields to a readable copy, whichever comes first."""
    connection.execute(
        """WITH changed AS (
               INSERT INTO vote SELECT chat_id, target, from_me, sender_id, to_timestamp(at), choices
               FROM json_to_recordset(%s)
                   AS arrived (chat_id int, target text, from_me boolean, sender_id int, at bigint, choices text[])
               WHERE is_poll_gone(chat_id, target) IS NOT true
               ON CONFLICT ON CONSTRAINT vote_identity DO UPDATE SET at = excluded.at, choices = excluded.choices,
                   import_id = CASE WHEN excluded.import_id IS NOT NULL THEN vote.import_id END
               WHERE excluded.at > vote.at OR (
                   excluded.at = vote.at AND coalesce(excluded.choices <> vote.choices, excluded.choices IS NOT NULL)
               )
               RETURNING chat_id, target
           )
           UPDATE message SET change = nextval('change_number')
           FROM changed WHERE (message.chat_id, wa_id) = (changed.chat_id, target) AND kind = 'poll'""",
        [as_json(_latest_rows(people, sorted(votes, key=lambda vote: vote.choices is not None)))],
    )


def store_keeps(connection: Connection, people: People, keeps: Sequence[Keep]) -> None:
    connection.execute(
        """INSERT INTO keep SELECT chat_id, target, from_me, sender_id, to_timestamp(at), is_kept
           FROM json_to_recordset(%s)
               AS arrived (chat_id int, target text, from_me boolean, sender_id int, at bigint, is_kept boolean)
           ON CONFLICT ON CONSTRAINT keep_identity DO UPDATE SET at = excluded.at, is_kept = excluded.is_kept
           WHERE excluded.at >= keep.at""",
        [as_json(_latest_rows(people, keeps))],
    )


def store_edits_and_deletions(connection: Connection, people: People, events: Sequence[Edit | Revoke]) -> None:
    """Queue edits and deletions, which `settle` applies once their message is there."""
    connection.execute(
        """INSERT INTO amendment
           SELECT chat_id, target, from_me, sender_id, type = 'revoke', to_timestamp(at), text, mentions, detail
           FROM json_to_recordset(%s) AS arrived (
               chat_id int, target text, from_me boolean, sender_id int, type text, at bigint, text text,
               mentions text[], detail jsonb
           )
           ON CONFLICT ON CONSTRAINT amendment_identity DO UPDATE
           SET at = excluded.at, text = excluded.text, mentions = excluded.mentions, detail = excluded.detail
           WHERE excluded.at >= amendment.at""",
        [as_json(_latest_rows(people, events))],
    )


def settle(connection: Connection, chat_ids: Collection[int], targets: Collection[str] | None = None) -> None:
    """In these chats, apply every waiting edit and deletion whose message is there and whose author is entitled.

    Naming the `targets` that may have become due spares a look at all that wait, of which anyone can send any number.
    """
    among = "" if targets is None else "AND target = ANY (ARRAY(SELECT json_array_elements_text(%(targets)s)))"
    params = {"chats": as_array(chat_ids), "targets": json.dumps(list(targets or ()))}
    changed = connection.execute(_SETTLE.format(targets=among), params)
    reindex(connection, [row.id for row in changed])


def _latest_rows(people: People, events: Iterable[Amendment]) -> Iterable[dict[str, Any]]:
    """Return the latest event of each type for an author and a target. In a tie, the later arrival."""
    latest = {}
    for event in sorted(events, key=lambda event: event.at):
        if not people.was_forgotten(event):
            row = vars(event) | people.identity_of(event)
            latest[row["chat_id"], event.target, event.from_me, row["sender_id"], event.type] = row
    return latest.values()
