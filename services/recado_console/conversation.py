"""Loads one page of a chat's messages."""

from dataclasses import dataclass
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from recado_core.db.connection import Connection, scalar
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter, Position, earliest, latest

PAGE_SIZE = 60


@dataclass(frozen=True)
class MessagePage:
    lines: list[Line]
    older: int | None  # the numbers of the nearest messages that are left out
    newer: int | None


def position_of(connection: Connection, number: int) -> Position | None:
    row = connection.execute("SELECT at, id FROM message WHERE id = %s", [number]).fetchone() if number else None
    return Position(*row) if row else None


def number_on_day(connection: Connection, chat_id: int, day: date, zone: ZoneInfo) -> int | None:
    """Return the number of a chat's first message on or after this day, else of its last."""
    from_then = MessageFilter(chat_ids=[chat_id], after=datetime.combine(day, time.min, zone))
    found = earliest(connection, from_then, 1) or latest(connection, MessageFilter(chat_ids=[chat_id]), 1)
    return found[0].id if found else None


def last_lines(connection: Connection, jid: str, count: int) -> list[Line]:
    chat_id = scalar(connection, "SELECT chat_id FROM address WHERE jid = %s", [jid])
    positions = latest(connection, MessageFilter(chat_ids=[chat_id]), count) if chat_id else []
    return load_lines(connection, [position.id for position in positions])


def message_page(connection: Connection, chat_id: int, number: int, after: int) -> MessagePage:
    """Return the page that holds this message and so many after it, or else the chat's last page."""
    chat, anchor = MessageFilter(chat_ids=[chat_id]), position_of(connection, number)
    later = earliest(connection, chat, after + 1, anchor) if anchor else []
    room = PAGE_SIZE - len(later[:after])
    # One past the anchor, so that it is the first that is found.
    earlier = latest(connection, chat, room + 1, anchor and anchor._replace(id=anchor.id + 1))
    lines = load_lines(connection, [position.id for position in earlier[:room] + later[:after]])
    return MessagePage(lines, *(rest[0].id if rest else None for rest in (earlier[room:], later[after:])))
