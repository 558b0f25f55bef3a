"""Storing a call once, although it can come as it rings, as a row in its chat, and in the call log."""

from typing import Any

from psycopg.types.json import Jsonb

from recado_core.archive.index import reindex
from recado_core.db.connection import Connection
from recado_core.events import Message

_NEAR_SECONDS = 60  # how far apart two reports of one call may be, once its length is allowed for
_SAME_START_SECONDS = 5  # two calls cannot start so close together
_RANKS = {"incoming": 0, "answered": 2}  # the other outcomes are 1

_CANDIDATES = f"""
    SELECT * FROM (
        (SELECT * FROM message WHERE (chat_id, wa_id) = (%(chat_id)s, %(wa_id)s))
        UNION ALL
        SELECT near.* FROM unnest(%(moments)s::bigint[]) moment, LATERAL (
            SELECT * FROM message
            WHERE kind = 'call' AND origin <> 'import' AND chat_id = %(chat_id)s
                AND at BETWEEN to_timestamp(moment - {_NEAR_SECONDS}) AND to_timestamp(moment + {_NEAR_SECONDS})
            ORDER BY at LIMIT 20
        ) near
    ) found
    WHERE from_me = %(from_me)s AND (sender_id IS NULL OR sender_id = coalesce(%(sender_id)s, sender_id))
    ORDER BY abs(extract(epoch FROM at) - %(at)s)
"""


def merge_into_known_call(connection: Connection, call: Message, row: dict[str, Any]) -> bool:
    """Add what this report says to the call that is already stored. False if there is none.

    `detail` remembers which of the two ids a row has (`has_call_id`), and the other one (`other_id`).
    """
    told = call.detail or {}
    seconds = int(told.get("seconds", 0))
    moments = list({call.at, call.at - seconds, call.at + seconds})
    stored = connection.execute(_CANDIDATES, row | {"moments": moments}).fetchall()
    same = [it for it in stored if call.id in (it.wa_id, (it.detail or {}).get("other_id"))]
    known = next(iter(same or [it for it in stored if _is_other_report(it, call)]), None)
    if known is None or known.kind != "call":
        return False
    detail = dict(known.detail or {})
    is_news = _rank(told) > _rank(detail)
    detail = detail | told if is_news else told | detail if _rank(told) == _rank(detail) else detail
    if not same:
        detail["other_id"] = call.id
    if detail != known.detail and not known.deleted_at:
        connection.execute("UPDATE message SET detail = %s WHERE id = %s", [Jsonb(detail), known.id])
        if is_news:
            reindex(connection, [known.id])
    return True


def _is_other_report(stored: Any, call: Message) -> bool:
    detail = stored.detail or {}
    if "other_id" in detail or detail.get("has_call_id") == int(call.has_call_id):
        return False
    if abs(stored.at.timestamp() - call.at) <= _SAME_START_SECONDS:
        return True
    outcomes = {detail.get("outcome"), (call.detail or {}).get("outcome")} - {"incoming"}
    return "has_call_id" in detail and len(outcomes) < 2


def _rank(detail: dict[str, Any]) -> int:
    return _RANKS.get(detail.get("outcome", "incoming"), 1)
