"""The open chats that a token sees. Each chat is judged once, and again only when it has changed.

So every list is complete and every count exact, at the cost of one pass over the chats. Only numbers are kept.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from recado_core.db.connection import Connection, as_array
from recado_mcp.follow_ups.endings import State, Turn, ending_of
from recado_mcp.follow_ups.wording import LONGEST_READ

MOST_COUNTED = 10_000  # messages of one run
_SHALLOW, _DEEP = 8, 40  # messages read from a chat's end: at first, and if those do not hold three runs
_FIRST_KEPT = 3  # of a run that is longer still
_MOST_CHANGES = 5000  # beyond this, judging every chat again is as quick
_MOST_TOKENS = 64

_CANDIDATES = """
    SELECT change, coalesce(ids, '{}') AS ids, coalesce(counts, '{}') AS counts, snoozed, snoozed_until
    FROM archive_head, (
        SELECT array_agg(id) AS ids, array_agg(message_count) AS counts,
            array_agg(id) FILTER (WHERE dismissed_until IS NOT NULL) AS snoozed,
            array_agg(dismissed_until) FILTER (WHERE dismissed_until IS NOT NULL) AS snoozed_until
        FROM chat
        WHERE last_at IS NOT NULL AND NOT is_group AND NOT is_self AND NOT archived AND NOT is_official(jid)
            AND id NOT IN (SELECT chat_id FROM blocked_chat)
            AND (dismissed_at IS NULL OR dismissed_until <= now() OR EXISTS (
                SELECT FROM message
                WHERE chat_id = chat.id AND at >= dismissed_at AND id > dismissed_after AND NOT from_me
                    AND kind <> 'notice'
                OFFSET 0
            ))
    ) chats
"""
_CHANGED = f"SELECT chat_id FROM message WHERE change > %s::bigint ORDER BY change LIMIT {_MOST_CHANGES}"
_CHATS = """
    SELECT chat.id, concat_ws(' ', name, (SELECT account_name FROM bridge)) AS names,
        saved_name IS NOT NULL OR last_out_at IS NOT NULL AS is_known, last_in_at, last_out_at, reacted.*
    FROM unnest(%s::int[]) AS wanted, LATERAL (SELECT * FROM chat WHERE id = wanted OFFSET 0) chat, LATERAL (
        SELECT max(at) FILTER (WHERE from_me) AS i_reacted, max(at) FILTER (WHERE NOT from_me) AS they_reacted
        FROM (SELECT at, from_me FROM reaction WHERE chat_id = chat.id AND emoji <> '' ORDER BY at DESC LIMIT 20) latest
    ) reacted
    -- Only programs send templates and menus.
    WHERE NOT EXISTS (
        SELECT FROM message
        WHERE chat_id = chat.id AND at = last_in_at AND kind IN ('business', 'disappeared') AND NOT from_me
            AND coalesce(detail ->> 'form', kind) IN ('business', 'template', 'buttons', 'list', 'interactive')
        OFFSET 0
    )
"""
_TURNS = f"""
    SELECT last.* FROM unnest(%s::int[]) AS wanted, LATERAL (
        SELECT chat_id, id, at, from_me, kind, forwarded, detail ->> 'outcome' AS outcome, left(
            CASE WHEN kind NOT IN ('voice', 'audio') THEN text ELSE coalesce(
                (SELECT text FROM media WHERE message_id = message.id AND status = 'transcript'), ''
            ) END, {LONGEST_READ}
        ) AS text
        FROM message WHERE chat_id = wanted AND kind <> 'notice' AND deleted_at IS NULL
        ORDER BY at DESC, id DESC LIMIT {{depth:d}}
    ) last
"""
_EARLIER = f"""
    SELECT count(*) AS earlier, (array_agg(id ORDER BY at, id))[:{_FIRST_KEPT}] AS first FROM (
        SELECT id, at FROM message
        WHERE chat_id = %(chat)s::int AND at >= coalesce(%(start)s::timestamptz, '-infinity')
            AND (at, id) < (%(at)s, %(id)s::bigint) AND from_me = %(mine)s AND kind <> 'notice' AND deleted_at IS NULL
        ORDER BY at, id LIMIT {MOST_COUNTED}
    ) run
"""


@dataclass(frozen=True, slots=True)
class OpenChat:
    chat_id: int
    state: State
    numbers: tuple[int, ...]  # of the open messages, oldest first; a very long run lacks its middle
    count: int
    at: datetime  # of the last of them
    active_at: datetime  # of the chat's last message, or the end of its snooze
    is_known: bool  # saved, or written to before
    is_only_calls: bool


@dataclass(frozen=True)
class _Snapshot:
    change: int = 0
    verdicts: Mapping[tuple[int, int], OpenChat | None] = field(default_factory=dict)  # by chat and message count


class FollowUpTracker:
    def __init__(self) -> None:
        self._snapshots: dict[str, _Snapshot] = {}  # each is replaced whole, so threads need no lock

    def open_chats(self, connection: Connection, digest: str) -> list[OpenChat]:
        """Return the open chats, in no order. The connection must act as the token with this digest."""
        known = self._snapshots.get(digest, _Snapshot())
        now: Any = connection.execute(_CANDIDATES, binary=True).fetchone()
        keys = list(zip(now.ids, now.counts, strict=True))
        changed = _changed_chats(connection, known.change, now.change) if known.verdicts else None
        stale = {key for key in keys if changed is None or key[0] in changed or key not in known.verdicts}
        judged = _judge(connection, [chat_id for chat_id, _count in stale]) if stale else {}
        verdicts = {key: judged.get(key[0]) if key in stale else known.verdicts[key] for key in keys}
        if len(self._snapshots) >= _MOST_TOKENS:
            self._snapshots.clear()
        self._snapshots[digest] = _Snapshot(now.change, verdicts)
        snoozes = dict(zip(now.snoozed or (), now.snoozed_until or (), strict=True))
        return [
            replace(chat, active_at=max(chat.active_at, snoozes[chat.chat_id])) if chat.chat_id in snoozes else chat
            for chat in verdicts.values()
            if chat
        ]


def _changed_chats(connection: Connection, seen: int, head: int) -> set[int] | None:
    """Return the chats with a new or changed message, or None if any may have one."""
    if head <= seen:
        return set() if head == seen else None  # an earlier head means a restore
    rows = connection.execute(_CHANGED, [seen]).fetchall()
    return {row.chat_id for row in rows} if len(rows) < _MOST_CHANGES else None


def _judge(connection: Connection, chat_ids: Collection[int]) -> dict[int, OpenChat]:
    chats = {row.id: row for row in connection.execute(_CHATS, [as_array(chat_ids)], binary=True)}
    turns = _load_turns(connection, chats, _SHALLOW)
    unclear = {id: chats[id] for id, found in turns.items() if len(found) == _SHALLOW and _count_runs(found) < 3}
    turns |= _load_turns(connection, unclear, _DEEP) if unclear else {}
    return {id: verdict for id, found in turns.items() if (verdict := _verdict(connection, chats[id], found))}


def _load_turns(connection: Connection, chats: Mapping[int, Any], depth: int) -> dict[int, list[Turn]]:
    turns = defaultdict(list)
    rows = connection.execute(_TURNS.format(depth=depth), [as_array(chats)], binary=True).fetchall()
    for row in sorted(rows, key=lambda row: (row.at, row.id)):
        reacted = chats[row.chat_id].they_reacted if row.from_me else chats[row.chat_id].i_reacted
        is_answered_call, has_reaction = row.kind == "call" and row.outcome == "answered", reacted and reacted >= row.at
        turns[row.chat_id].append(
            Turn(row.id, row.at, row.from_me, row.kind, row.text, row.forwarded, is_answered_call, bool(has_reaction))
        )
    return turns


def _count_runs(turns: list[Turn]) -> int:
    return 1 + sum(one.from_me != next_one.from_me for one, next_one in pairwise(turns))


def _verdict(connection: Connection, chat: Any, turns: list[Turn]) -> OpenChat | None:
    first, is_cut = turns[0], len(turns) == _DEEP and _count_runs(turns) == 1
    # What was not read may hold a question.
    unread = [replace(first, kind="unknown", text="")] * is_cut
    if not (ending := ending_of(unread + turns, [chat.names])):
        return None
    numbers = list(dict.fromkeys(turn.number for turn in ending.run))
    count = len(numbers)
    if is_cut and numbers[0] == first.number:
        answers = (chat.last_in_at, chat.they_reacted) if first.from_me else (chat.last_out_at, chat.i_reacted)
        start = max((at for at in answers if at and at <= first.at), default=None)
        values = {"chat": chat.id, "start": start, "at": first.at, "id": first.number, "mine": first.from_me}
        run: Any = connection.execute(_EARLIER, values).fetchone()
        numbers, count = [*(run.first or ()), *numbers], min(count + run.earlier, MOST_COUNTED)
    is_only_calls = all(turn.kind == "call" for turn in ending.run)
    # Every call compares all of these, which is many times quicker within one zone.
    at, active_at = ending.run[-1].at.astimezone(UTC), turns[-1].at.astimezone(UTC)
    return OpenChat(chat.id, ending.state, tuple(numbers), count, at, active_at, chat.is_known, is_only_calls)
