"""catch_up: what has arrived or changed since a time or a cursor.

From a time, it pages through what the archive held at the first call, in order of time. From then on it follows change
numbers, which rise in the order of commits, so nothing is skipped, and a message comes again only when it has changed.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from recado_core.db.connection import Connection
from recado_core.i18n import _
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter, Position
from recado_core.text.formatting import local_time
from recado_mcp.cursors import is_cursor, moment_at, not_a_cursor, read_cursor, seconds_of, write_cursor
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import date_of
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import Cursor, PageBuilder, Read, assemble, heading, next_page_hint

PAGE = 40


class CatchUp(Arguments):
    since: str = ""
    """From when, in the owner's time zone: 2026-09-15 08:00, yesterday, 3h. Default: the last 24 hours."""
    cursor: Cursor = ""


@dataclass(kw_only=True)
class News(Read):
    messages: list[Line]  # grouped by chat, oldest first within each
    updated: list[int]  # those among them that were stored before, and have changed
    has_more: bool  # whether the cursor has more to give at once
    continuations: dict[int, str]


@dataclass(frozen=True)
class _Checkpoint:
    """How far the archive had got."""

    change: int
    number: int
    at: datetime


@tool("Catch up")
def catch_up(call: Call, arguments: CatchUp) -> News:
    """What is new on WhatsApp (zap, wpp), grouped by chat: since a time, or since the cursor of your last call.
    Following the cursor never skips or repeats a message; one comes again, marked as updated, only when it got its
    transcript, an edit or a reaction, or was deleted.
    """
    cursor = arguments.cursor.strip()
    with call.database() as connection:
        head: Any = connection.execute("SELECT * FROM archive_head").fetchone()
        now = _Checkpoint(head.change, head.number, head.at)
        if not cursor:
            since = date_of(call, arguments.since.strip() or "24h") or now.at
            notes = start_notes(call, connection, MessageFilter(call.token.chat_ids, after=since))
            return _by_time(call, connection, now, Position(since, 0), notes)
        is_by_time = is_cursor(cursor, "since")
        change, number, at, *place = read_cursor(cursor, *(("since", 5) if is_by_time else ("changes", 3)))
        if change > head.last_given:  # the archive was put back to an earlier state
            raise not_a_cursor()
        mark = _Checkpoint(change, number, moment_at(at))
        if is_by_time:
            return _by_time(call, connection, mark, Position(moment_at(place[0]), place[1]), [])
        return _by_change(call, connection, mark, now)


def _by_time(call: Call, connection: Connection, mark: _Checkpoint, beyond: Position, notes: list[str]) -> News:
    was_there = "change + 0 <= %(change)s::bigint"  # the sum keeps the walk off the index of changes
    query, values = MessageFilter(call.token.chat_ids).walk("at, id", PAGE + 1, beyond, backwards=False, also=was_there)
    rows = connection.execute(query, values | {"change": mark.change}).fetchall()
    sheet, edge = _fill(call, connection, rows)
    numbers = (mark.change, mark.number, seconds_of(mark.at))
    cursor = (
        write_cursor("since", *numbers, seconds_of(edge.at), edge.id) if edge else write_cursor("changes", *numbers)
    )
    notes = outage_notes(call, connection, beyond.at, edge.at if edge else None) + notes
    return _news(call, sheet, beyond.at, notes, cursor, has_more=bool(edge), known=0)


def _by_change(call: Call, connection: Connection, mark: _Checkpoint, now: _Checkpoint) -> News:
    rows = connection.execute(
        f"""SELECT id, change FROM message WHERE change > %s::bigint AND change <= %s::bigint
            ORDER BY change LIMIT {PAGE + 1}""",
        [mark.change, now.change],
    ).fetchall()
    sheet, edge = _fill(call, connection, rows)
    if edge:
        cursor = write_cursor("changes", edge.change, mark.number, seconds_of(mark.at))
    else:
        cursor = write_cursor("changes", max(now.change, mark.change), max(now.number, mark.number), seconds_of(now.at))
    notes = outage_notes(call, connection, mark.at, None)
    return _news(call, sheet, mark.at, notes, cursor, has_more=bool(edge), known=mark.number)


def _fill(call: Call, connection: Connection, rows: list[Any]) -> tuple[PageBuilder, Any]:
    """Fill the page with changes, and return the last row taken if others are left."""
    lines = {line.number: line for line in load_lines(connection, [row.id for row in rows[:PAGE]])}
    sheet, chats = PageBuilder(call), set()
    for index, row in enumerate(rows):
        line = lines.get(row.id)
        title = len(line.chat.title) + 4 if line and line.chat.id not in chats else 0
        if index == PAGE or (line and not sheet.add(line, title + len(_("updated")) + 3)):
            return sheet, rows[index - 1]
        if line:
            chats.add(line.chat.id)
    return sheet, None


def _news(
    call: Call, sheet: PageBuilder, since: datetime, notes: list[str], cursor: str, has_more: bool, known: int
) -> News:
    by_chat: dict[int, list[Line]] = defaultdict(list)
    for line in sheet.in_order():
        by_chat[line.chat.id].append(line)
    body = []
    for lines in by_chat.values():
        body.append(f"## {lines[0].chat.title}")
        body += [sheet.texts[line.number] + (f" [{_('updated')}]" if line.number <= known else "") for line in lines]
    notes = bridge_notes(call) + notes + sheet.media_notes()
    way = next_page_hint(call, _("There is more") if has_more else _("Next time"), "catch_up", cursor)
    head = heading(call, _("Since {time}").format(time=local_time(since, call.zone)))
    return News(
        text=assemble(head, notes, *body or [_("Nothing new.")], way),
        notes=notes,
        cursor=cursor,
        messages=[line for lines in by_chat.values() for line in lines],
        updated=[line.number for line in sheet.lines if line.number <= known],
        has_more=has_more,
        continuations=sheet.continuations,
    )
