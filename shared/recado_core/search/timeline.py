"""Reading messages in order of time, always along an index, so that a page costs the same at any depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from recado_core.db.connection import Connection, as_array
from recado_core.people.names import ChatRef


class Position(NamedTuple):
    """Where a message stands in time."""

    at: datetime
    id: int


@dataclass(frozen=True)
class MessageFilter:
    chat_ids: Sequence[int] | None = None  # None: all
    sender: ChatRef | None = None
    from_me: bool = False
    kinds: Sequence[str] = ()
    after: datetime | None = None  # inclusive
    before: datetime | None = None
    in_groups: bool | None = None  # None: groups and direct chats alike
    missed_calls: bool = False

    def condition(self, before: Position | None = None) -> tuple[str, dict[str, Any]]:
        """Return the SQL condition for the selected messages before a position, and its parameters."""
        branches = self._branches("chat_id = ANY (%(chats)s::int[])", before, backwards=True)
        return f"(({') OR ('.join(branches)}))", self._values(before)

    def walk(
        self, columns: str, limit: int, beyond: Position | None, backwards: bool = True, also: str = "true"
    ) -> tuple[str, dict[str, Any]]:
        """Return a query for the first selected messages beyond a position that `also` meet a condition."""
        order = f"ORDER BY at DESC, id DESC LIMIT {limit:d}" if backwards else f"ORDER BY at, id LIMIT {limit:d}"
        source, in_chats = "{}", "chat_id = (%(chats)s::int[])[1]"
        if self.walks_at_once > 1:
            source = f"SELECT walked.* FROM unnest(%(chats)s::int[]) AS one_chat, LATERAL ({{}}) walked {order}"
            in_chats = "chat_id = one_chat"
        elif self.chat_ids and len(self.chat_ids) > 1:
            in_chats = "chat_id + 0 = ANY (%(chats)s::int[])"  # `+ 0` keeps the planner off the index of chats
        queries = [
            f"SELECT {columns} FROM message WHERE {branch} AND {also} {order}"
            for branch in self._branches(in_chats, beyond, backwards)
        ]
        merged = queries[0] if len(queries) == 1 else f"({') UNION ALL ('.join(queries)}) {order}"
        return source.format(merged), self._values(beyond)

    @property
    def walks_at_once(self) -> int:
        """Count the index scans of one walk: several chats are each scanned as far as the limit."""
        return len(self.chat_ids) if self.chat_ids and not self.sender else 1

    @property
    def chat_type_condition(self) -> str:
        if self.in_groups is None:
            return "true"
        return f"(chat_id IN (SELECT id FROM chat WHERE is_group)) IS {'TRUE' if self.in_groups else 'FALSE'}"

    def _branches(self, in_chats: str, beyond: Position | None, backwards: bool) -> list[str]:
        """Return conditions that do not overlap, each served in order by one index."""
        wanted = {
            in_chats: self.chat_ids is not None,
            "from_me": self.from_me,
            "detail ->> 'outcome' = 'missed' AND NOT from_me": self.missed_calls,
            self.chat_type_condition: self.in_groups is not None,
            "at >= %(after)s": self.after,
            "at < %(before)s": self.before,
            f"(at, id) {'<' if backwards else '>'} (%(at)s, %(id)s::bigint)": beyond,
        }
        common = [condition for condition, applies in wanted.items() if applies]
        # The index of kinds leaves plain text out, and a prepared plan must be told that it applies.
        kinds = [
            f"kind = %(kind{index})s" + ("" if kind == "text" else " AND kind <> 'text'")
            for index, kind in enumerate(self.kinds)
        ]
        return [" AND ".join([sender, kind, *common]) for sender in self._senders() for kind in kinds or ["true"]]

    def _senders(self) -> list[str]:
        """Return a condition for the sender's own chat and one for groups, less any that can select nothing."""
        if not self.sender:
            return ["true"]
        own = "chat_id = %(sender)s::int AND NOT from_me"
        in_groups = "sender_id = %(sender)s::int AND sender_id <> chat_id"
        if self.chat_ids is not None and self.sender.id not in self.chat_ids:
            return [in_groups]
        return [own] if self.chat_ids and len(self.chat_ids) == 1 else [own, in_groups]

    def _values(self, beyond: Position | None) -> dict[str, Any]:
        return {
            "chats": as_array(self.chat_ids or ()),
            "sender": self.sender and self.sender.id,
            "after": self.after,
            "before": self.before,
            **{f"kind{index}": kind for index, kind in enumerate(self.kinds)},
            **(beyond._asdict() if beyond else {}),
        }


def latest(
    connection: Connection, selection: MessageFilter, limit: int, before: Position | None = None
) -> list[Position]:
    """Return the latest selected messages, newest first."""
    return _positions(connection, selection, limit, before, backwards=True)


def earliest(
    connection: Connection, selection: MessageFilter, limit: int, after: Position | None = None
) -> list[Position]:
    """Return the earliest selected messages, oldest first."""
    return _positions(connection, selection, limit, after, backwards=False)


def _positions(
    connection: Connection, selection: MessageFilter, limit: int, beyond: Position | None, backwards: bool
) -> list[Position]:
    return list(map(Position._make, connection.execute(*selection.walk("at, id", limit, beyond, backwards)).fetchall()))
