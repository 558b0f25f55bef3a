"""Dropping a reply's copy of what it quotes, so that the copy cannot outlive the original's deletion or timer."""

from collections.abc import Sequence

from recado_core.db.connection import Connection, as_json

# With both ends given, the planner takes the range to be narrow and uses its index, even before it has statistics.
CHANGED_SINCE = "change > %(change)s AND change <= (SELECT max(change) FROM message)"
_SOURCE = "coalesce(reply.quote_chat_id, reply.chat_id)"
_IS_READABLE = "(original.kind <> 'undecryptable' OR original.deleted_at IS NOT NULL)"
# The original is stored, or was deleted by its author, or is in another chat, whose messages disappear.
_IS_UNWANTED = f"""reply.quote_text IS NOT NULL AND (
    EXISTS (
        SELECT FROM message original
        WHERE (original.chat_id, original.wa_id) = ({_SOURCE}, reply.quote_id) AND {_IS_READABLE} OFFSET 0
    )
    OR EXISTS (SELECT FROM amendment WHERE (chat_id, target) = ({_SOURCE}, reply.quote_id) AND is_deletion OFFSET 0)
    OR (SELECT timer > 0 FROM chat WHERE id = reply.quote_chat_id)
)"""
_REPLIES_TO = """LATERAL (
    SELECT id FROM message WHERE (chat_id, quote_id) = (target.chat_id, target.wa_id) AND quote_text IS NOT NULL
        AND quote_chat_id IS NULL
    UNION ALL
    SELECT id FROM message WHERE (quote_chat_id, quote_id) = (target.chat_id, target.wa_id) AND quote_text IS NOT NULL
    OFFSET 0
) reply"""


def drop_copies_since(connection: Connection, change: int, deletions: Sequence[tuple[int, str]] = ()) -> None:
    """Drop copies where the reply or its original changed after that change number, or one of `deletions` names it."""
    connection.execute(
        f"""UPDATE message SET quote_text = NULL WHERE id = ANY (ARRAY(
                SELECT id FROM (
                    SELECT * FROM message WHERE {CHANGED_SINCE} AND quote_text IS NOT NULL OFFSET 0
                ) reply
                WHERE {_IS_UNWANTED}
                UNION ALL
                SELECT reply.id FROM (
                    SELECT chat_id, wa_id FROM message original WHERE {CHANGED_SINCE} AND {_IS_READABLE}
                    UNION ALL
                    SELECT * FROM json_to_recordset(%(deletions)s) AS deleted (chat_id int, wa_id text)
                ) target, {_REPLIES_TO}
            ))""",
        {"change": change, "deletions": as_json({"chat_id": chat, "wa_id": target} for chat, target in deletions)},
    )


def drop_copies_from(connection: Connection, chat_ids: Sequence[int]) -> None:
    """Drop the copies that other chats hold of these chats' messages."""
    connection.execute(
        "UPDATE message SET quote_text = NULL WHERE quote_chat_id = ANY (%s::int[]) AND quote_text IS NOT NULL",
        [chat_ids],
    )


def drop_copies_in(connection: Connection, chat_id: int) -> None:
    connection.execute(
        f"""UPDATE message reply SET quote_text = NULL
            WHERE (chat_id = %(chat)s OR quote_chat_id = %(chat)s) AND {_IS_UNWANTED}""",
        {"chat": chat_id},
    )
