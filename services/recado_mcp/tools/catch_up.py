"""catch_up: what has arrived or changed since a time or a cursor.

From a time, it pages through what the archive held at the first call, in order of time. From then on it follows change
numbers, which rise in the order of commits, so nothing is skipped, and a message comes again only when it has changed.
"""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from http import HTTPStatus
from itertools import groupby
from typing import Annotated, Any

from pydantic import Field

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.names import ChatRef
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter, Position
from recado_core.text.formatting import local_time
from recado_mcp.cursors import Purpose, is_cursor, moment_at, not_a_cursor, read_cursor, seconds_of, write_cursor
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import chat_to_read, date_of, party_in_cursor
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import Cursor, Limit, PageBuilder, Read, assemble, heading, next_page_hint

MAX_WAIT = 40  # seconds
MAX_WAITING_CALLS = 50  # each holds a thread
_waiting_calls = threading.Semaphore(MAX_WAITING_CALLS)


class CatchUp(Arguments):
    since: str = ""
    """From when, in the owner's time zone: 2026-09-15 08:00, yesterday, 3h. Default: the last 24 hours."""
    chat: str = ""
    """Only this chat."""
    limit: Limit = 40
    wait: Annotated[int, Field(ge=0, le=MAX_WAIT)] = 0
    """If nothing is new, wait up to this many seconds for something."""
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


@dataclass(frozen=True)
class _Feed:
    """Which messages a call follows, and how many it takes."""

    call: Call
    connection: Connection
    chat: ChatRef | None
    limit: int

    @property
    def chat_ids(self) -> list[int] | None:
        return [self.chat.id] if self.chat else self.call.token.chat_ids

    def cursor(self, purpose: Purpose, mark: _Checkpoint, *position: int) -> str:
        chat = [self.chat.id] if self.chat else []
        return write_cursor(purpose, mark.change, mark.number, seconds_of(mark.at), *position, *chat)


@tool("Catch up")
def catch_up(call: Call, arguments: CatchUp) -> News:
    """What is new on WhatsApp (zap, wpp), grouped by chat: since a time, or since the cursor of your last call.
    Following the cursor never skips or repeats a message; one comes again, marked as updated, only when it got its
    transcript, an edit, a reaction or a vote, or was deleted.
    """
    changes, deadline = call.archive.changes, time.monotonic() + arguments.wait
    seen, news = changes.count, _read_news(call, arguments)
    if news.messages or not arguments.wait:
        return news
    if not _waiting_calls.acquire(blocking=False):
        sentence = _("{count} calls are waiting already, which is the limit. Call again without `wait`.")
        raise Refusal(sentence.format(count=MAX_WAITING_CALLS), HTTPStatus.TOO_MANY_REQUESTS)
    try:
        while not news.messages and (left := deadline - time.monotonic()) > 0 and not changes.closed.is_set():
            changes.wait(seen, left)
            call.refresh()
            seen, news = changes.count, _read_news(call, arguments.model_copy(update={"cursor": news.cursor}))
    finally:
        _waiting_calls.release()
    return news


def _read_news(call: Call, arguments: CatchUp) -> News:
    cursor = arguments.cursor.strip()
    with call.database() as connection:
        head: Any = connection.execute("SELECT * FROM archive_head").fetchone()
        now = _Checkpoint(head.change, head.number, head.at)
        chat = chat_to_read(call, connection, arguments.chat) if arguments.chat.strip() else None
        if not cursor:
            feed = _Feed(call, connection, chat, arguments.limit)
            since = date_of(call, arguments.since.strip() or "24h") or now.at
            notes = start_notes(call, connection, MessageFilter(feed.chat_ids, after=since))
            return _by_time(feed, now, Position(since, 0), notes)
        purpose: Purpose = "since" if is_cursor(cursor, "since") else "changes"
        count = 5 if purpose == "since" else 3
        has_chat = cursor.count("x") > count
        change, number, at, *rest = read_cursor(cursor, purpose, count + has_chat)
        if change > head.last_given:  # the archive was put back to an earlier state
            raise not_a_cursor()
        if has_chat and not chat:  # one that is named comes first, since a merge may have given it another id
            chat = party_in_cursor(connection, "chat", rest[-1])
        feed, mark = _Feed(call, connection, chat, arguments.limit), _Checkpoint(change, number, moment_at(at))
        if purpose == "since":
            return _by_time(feed, mark, Position(moment_at(rest[0]), rest[1]), [])
        return _by_change(feed, mark, now)


def _by_time(feed: _Feed, mark: _Checkpoint, beyond: Position, notes: list[str]) -> News:
    was_there = "change + 0 <= %(change)s::bigint"  # the sum keeps the walk off the index of changes
    query, values = MessageFilter(feed.chat_ids).walk("at, id", feed.limit + 1, beyond, backwards=False, also=was_there)
    page, edge = _fill(feed, feed.connection.execute(query, values | {"change": mark.change}).fetchall())
    cursor = feed.cursor("since", mark, seconds_of(edge.at), edge.id) if edge else feed.cursor("changes", mark)
    notes = outage_notes(feed.call, feed.connection, beyond.at, edge.at if edge else None) + notes
    return _news(feed.call, page, beyond.at, notes, cursor, has_more=bool(edge), known=0)


def _by_change(feed: _Feed, mark: _Checkpoint, now: _Checkpoint) -> News:
    in_chat = "AND chat_id + 0 = %(chat)s::int" if feed.chat else ""  # the sum keeps it on the index of changes
    rows = feed.connection.execute(
        f"""SELECT id, change FROM message WHERE change > %(after)s::bigint AND change <= %(head)s::bigint {in_chat}
            ORDER BY change LIMIT {feed.limit + 1:d}""",
        {"after": mark.change, "head": now.change, "chat": feed.chat and feed.chat.id},
    ).fetchall()
    page, edge = _fill(feed, rows)
    head = _Checkpoint(max(now.change, mark.change), max(now.number, mark.number), now.at)
    cursor = feed.cursor("changes", replace(mark, change=edge.change) if edge else head)
    notes = outage_notes(feed.call, feed.connection, mark.at, None)
    return _news(feed.call, page, mark.at, notes, cursor, has_more=bool(edge), known=mark.number)


def _fill(feed: _Feed, rows: list[Any]) -> tuple[PageBuilder, Any]:
    """Fill the page with changes, and return the last row taken if others are left."""
    lines = {line.number: line for line in load_lines(feed.connection, [row.id for row in rows[: feed.limit]])}
    page, chats = PageBuilder(feed.call), set()
    for index, row in enumerate(rows):
        line = lines.get(row.id)
        title = len(line.chat.title) + 4 if line and line.chat.id not in chats else 0
        if index == feed.limit or (line and not page.add(line, title + len(_("updated")) + 3)):
            return page, rows[index - 1]
        if line:
            chats.add(line.chat.id)
    return page, None


def _news(
    call: Call, page: PageBuilder, since: datetime, notes: list[str], cursor: str, has_more: bool, known: int
) -> News:
    by_chat: dict[int, list[Line]] = defaultdict(list)
    for line in page.in_order():
        by_chat[line.chat.id].append(line)
    body = []
    for lines in by_chat.values():
        body.append(f"## {lines[0].chat.title}")
        for is_updated, run in groupby(lines, lambda line: line.number <= known):
            body += [f"{text} [{_('updated')}]" if is_updated else text for text in page.folded(run)]
    notes = bridge_notes(call) + notes + page.media_notes()
    hint = next_page_hint(call, _("There is more") if has_more else _("Next time"), "catch_up", cursor)
    head = heading(call, _("Since {time}").format(time=local_time(since, call.zone)))
    return News(
        text=assemble(head, notes, *body or [_("Nothing new.")], hint),
        notes=notes,
        cursor=cursor,
        messages=[line for lines in by_chat.values() for line in lines],
        updated=[line.number for line in page.lines if line.number <= known],
        has_more=has_more,
        continuations=page.continuations,
    )
