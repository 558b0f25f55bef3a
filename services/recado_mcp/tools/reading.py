"""read_messages: a page of one chat, or of all, by time."""

from dataclasses import replace
from http import HTTPStatus
from itertools import chain, zip_longest
from typing import Annotated

from pydantic import Field

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.render.lines import load_lines
from recado_core.search.timeline import Position, earliest, latest
from recado_mcp.cursors import is_cursor, not_a_cursor, read_cursor
from recado_mcp.definition import Arguments, Call, MessageNumber, tool
from recado_mcp.filters import Filters
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import SOURCES, Cursor, Limit, Messages, PageBuilder, assemble, heading, next_page_hint
from recado_mcp.parts import load_line, read_part

AnyChat = Annotated[
    str, Field(description="A contact's or group's name, a phone number as people type it, or a JID. Empty: all chats.")
]
After = Annotated[
    str,
    Field(description="From this moment on, in the owner's time zone: 2026-09-15, 2026-09-15 14:30, yesterday, 7d."),
]
Before = Annotated[str, Field(description="Up to this moment. A day means its start, so that day is left out.")]


class ReadMessages(Arguments):
    chat: AnyChat = ""
    after: After = ""
    before: Before = ""
    around: MessageNumber = 0
    """A message's number, such as 4812 for #4812: read what was said just before and after it."""
    limit: Limit = 30
    cursor: Cursor = ""


@tool("Read messages")
def read_messages(call: Call, arguments: ReadMessages) -> Messages:
    """Read a WhatsApp (zap, wpp) conversation, or all chats together, oldest first, with voice notes (áudios) as text.
    It gives the latest messages; with `after`, the first ones from then on; with `around`, the context of a message.
    The answer ends with how to get the next page.
    """
    cursor, limit = arguments.cursor.strip(), arguments.limit
    with call.database() as connection:
        if is_cursor(cursor, "part"):
            return _rest_of_a_message(call, connection, cursor)
        if cursor:
            forwards = is_cursor(cursor, "newer")
            filters, place = Filters.resumed(call, connection, cursor, "newer" if forwards else "older", arguments.chat)
            return _page(call, connection, filters, limit, forwards, place)
        filters = Filters.typed(call, connection, chat=arguments.chat, after=arguments.after, before=arguments.before)
        if arguments.around:
            return _context(call, connection, filters, limit, arguments.around)
        return _page(call, connection, filters, limit, forwards=filters.after is not None, beyond=None)


def _page(
    call: Call, connection: Connection, filters: Filters, limit: int, forwards: bool, beyond: Position | None
) -> Messages:
    selection = filters.selection(call)
    places = (earliest if forwards else latest)(connection, selection, limit + 1, beyond)
    lines = load_lines(connection, [place.id for place in places[:limit]], filters.known)
    builder = PageBuilder(call, with_chat=filters.chat is None)
    builder.fill(lines if forwards else reversed(lines))
    edge = builder.lines[-1] if builder.lines and len(places) > len(builder.lines) else None
    cursor = filters.cursor("newer" if forwards else "older", edge.at, edge.number) if edge else None

    near, far = beyond.at if beyond else None, edge.at if edge else None
    start, end = (near, far) if forwards else (far, near)
    notes = outage_notes(call, connection, start or filters.after, end or filters.before)
    if start is None:
        notes += start_notes(call, connection, selection)
    return _answer(call, filters, builder, notes, *((None, cursor) if forwards else (cursor, None)))


def _context(call: Call, connection: Connection, filters: Filters, limit: int, number: int) -> Messages:
    middle = load_line(connection, number)
    if filters.chat and filters.chat.id != middle.chat.id:
        sentence = _("Message #{number} is in another chat. Leave `chat` out to read around it.")
        raise Refusal(sentence.format(number=number), HTTPStatus.NOT_FOUND)
    filters = replace(filters, chat=middle.chat)
    selection, place = filters.selection(call), Position(middle.at, number)
    older, newer = latest(connection, selection, limit, place), earliest(connection, selection, limit, place)
    nearest = [other.id for other in chain.from_iterable(zip_longest(older, newer)) if other][: limit - 1]
    lines = {line.number: line for line in load_lines(connection, nearest, filters.known)}
    builder = PageBuilder(call)
    builder.fill([middle, *(lines[other] for other in nearest if other in lines)])

    first, last = builder.in_order()[0], builder.in_order()[-1]
    has_older, has_newer = (any(other.id not in builder.texts for other in side) for side in (older, newer))
    notes = outage_notes(call, connection, first.at, last.at if has_newer else filters.before)
    if not has_older:
        notes += start_notes(call, connection, selection)
    older_cursor = filters.cursor("older", first.at, first.number) if has_older else None
    newer_cursor = filters.cursor("newer", last.at, last.number) if has_newer else None
    return _answer(call, filters, builder, notes, older_cursor, newer_cursor)


def _answer(
    call: Call, filters: Filters, builder: PageBuilder, notes: list[str], older: str | None, newer: str | None
) -> Messages:
    lines, notes = builder.in_order(), bridge_notes(call) + notes + builder.media_notes()
    ways = [
        next_page_hint(call, what, "read_messages", cursor)
        for what, cursor in ((_("Older messages"), older), (_("Newer messages"), newer))
        if cursor
    ]
    body = builder.folded(lines) or [_("No messages in this period.")]
    return Messages(
        text=assemble(heading(call, filters.subject), notes, *body, *ways),
        notes=notes,
        cursor=older or newer,
        newer_cursor=newer,
        messages=lines,
        chat=filters.chat,
        continuations=builder.continuations,
    )


def _rest_of_a_message(call: Call, connection: Connection, cursor: str) -> Messages:
    number, source, offset = read_cursor(cursor, "part", 3)
    if source >= len(SOURCES):
        raise not_a_cursor()
    line = load_line(connection, number)
    part, notes = read_part(call, connection, line, SOURCES[source], offset), bridge_notes(call)
    text = assemble(heading(call, line.chat.title), notes, part.text)
    return Messages(text=text, notes=notes, cursor=part.cursor, messages=[line], chat=line.chat, content=part.content)
