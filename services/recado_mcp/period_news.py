"""What a period holds besides open chats: counts, and the messages that concern the owner."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from recado_core.db.connection import Connection
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.search.mentions import owner_mention_terms
from recado_core.search.query import Clause, Query

Reason = Literal["for_me", "call", "edit", "pin", "event", "poll", "document", "voice"]

_MOST_OF_A_SENDER = 3  # for one reason, in one chat
_MOST_OF_A_REASON = 60

# `OFFSET 0` keeps the planner on the index of times: the one of chats would spare it the grouping, and be read whole.
_COUNTS = f"""
    SELECT chat.*, news.total FROM (
        SELECT chat_id, count(*) AS total FROM (
            SELECT chat_id FROM message
            WHERE at >= %s AND NOT from_me AND kind NOT IN ('notice', 'album') AND deleted_at IS NULL OFFSET 0
        ) recent GROUP BY chat_id
    ) news, LATERAL (SELECT {CHAT_COLUMNS} FROM chat WHERE id = chat_id OFFSET 0) chat
"""
# Each sender's newest comes before anyone's second, so that nobody can crowd out the rest.
_HIGHLIGHTS = f"""
    WITH found AS MATERIALIZED (
        SELECT id, at, chat_id, sender_id, CASE
            WHEN kind = 'call' THEN CASE WHEN detail ->> 'outcome' IN ('missed', 'incoming') THEN 'call' END
            WHEN kind = 'notice' THEN CASE WHEN detail ->> 'notice' = 'pinned' AND in_group THEN 'pin' END
            WHEN NOT in_group THEN CASE WHEN edited_at > coalesce(last_out_at, 'epoch') AND NOT archived
                THEN 'edit' END
            WHEN is_mention OR (quote_id IS NOT NULL AND (
                quote_sender_id = (SELECT id FROM person WHERE is_self LIMIT 1) OR EXISTS (
                    SELECT FROM message mine WHERE (mine.chat_id, mine.wa_id) = (recent.chat_id, recent.quote_id)
                        AND mine.from_me OFFSET 0
                )
            )) THEN 'for_me'
            WHEN kind IN ('event', 'poll', 'document', 'voice') THEN kind
        END AS reason
        FROM (
            SELECT id, at, chat_id, sender_id, kind, detail, edited_at, quote_id, quote_sender_id,
                terms @@ %(mention)s::tsquery AS is_mention
            FROM message WHERE at >= %(since)s AND NOT from_me AND deleted_at IS NULL OFFSET 0
        ) recent, LATERAL (
            SELECT is_group AS in_group, archived, last_out_at FROM chat WHERE id = chat_id OFFSET 0
        ) chat
        WHERE is_mention OR quote_id IS NOT NULL OR edited_at IS NOT NULL
            OR kind IN ('call', 'notice', 'event', 'poll', 'document', 'voice')
    ), ranked AS (
        SELECT *, row_number() OVER (PARTITION BY reason, chat_id, sender_id ORDER BY at DESC, id DESC) AS turn,
            count(*) OVER (PARTITION BY reason, chat_id) AS in_chat, count(*) OVER (PARTITION BY reason) AS in_all
        FROM found WHERE reason IS NOT NULL
    )
    SELECT id, chat_id, reason, turn, in_chat, in_all FROM (
        SELECT *, row_number() OVER (PARTITION BY reason ORDER BY turn, at DESC, id DESC) AS place
        FROM ranked WHERE turn <= {_MOST_OF_A_SENDER}
    ) placed
    WHERE place <= {_MOST_OF_A_REASON} ORDER BY place
"""


@dataclass(frozen=True, slots=True)
class Highlight:
    number: int
    chat_id: int
    reason: Reason
    turn: int  # 1 for its sender's newest with this reason in this chat
    in_chat: int  # how many have this reason in this chat
    in_all: int  # and in all chats


def count_by_chat(connection: Connection, since: datetime) -> list[tuple[ChatRef, int]]:
    """Count what others wrote in each chat, busiest first."""
    rows: list[Any] = connection.execute(_COUNTS, [since], binary=True).fetchall()
    return [(ChatRef.of(row), row.total) for row in sorted(rows, key=lambda row: (-row.total, row.id))]


def find_highlights(connection: Connection, since: datetime) -> list[Highlight]:
    """Find the messages that a briefing shows, most wanted first."""
    terms = owner_mention_terms(connection)
    mention = Query((Clause.any_of(terms),)).tsquery if terms else None
    rows = connection.execute(_HIGHLIGHTS, {"since": since, "mention": mention}, binary=True)
    return [Highlight(*row) for row in rows]
