"""list_chats and last_interaction."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from recado_core.events import LAST_TIME
from recado_core.i18n import _, ngettext
from recado_core.people import lookup
from recado_core.people.names import ChatRef
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter
from recado_core.text.formatting import local_time
from recado_mcp.cursors import moment_at, read_cursor, seconds_of, text_in_cursor, write_cursor
from recado_mcp.definition import Arguments, Call, Chat, tool
from recado_mcp.filters import chat_to_read
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import BUDGET, Cursor, Limit, PageBuilder, Read, assemble, heading, next_page_hint

_LAST_OF_EACH_SIDE = """
    SELECT last.id FROM chat, LATERAL (VALUES (false, last_in_at), (true, last_out_at)) side (is_mine, last_at),
        LATERAL (
            SELECT id FROM message
            WHERE chat_id = chat.id AND at = side.last_at AND from_me = is_mine AND kind <> 'notice'
            ORDER BY at DESC, id DESC LIMIT 1
        ) last
    WHERE chat.id = %s
"""


class ListChats(Arguments):
    query: str = ""
    """Part of a name or of a phone number. It also finds contacts with no messages, and group members."""
    limit: Limit = 30
    cursor: Cursor = ""


class OneChat(Arguments):
    chat: Chat


@dataclass(slots=True)
class ChatSummary:
    chat: ChatRef
    message_count: int
    first_at: datetime | None
    last_at: datetime | None
    archived: bool
    pinned: bool
    muted_until: datetime | None  # in the year 2100 for "always"


@dataclass(kw_only=True)
class Chats(Read):
    chats: list[ChatSummary]


@dataclass(kw_only=True)
class Interaction(Read):
    chat: ChatRef
    days: int | None  # since the last message
    last: Line | None
    last_from_them: Line | None
    last_from_me: Line | None


@tool("List chats")
def list_chats(call: Call, arguments: ListChats) -> Chats:
    """List the owner's WhatsApp (zap, wpp) chats and groups, latest first, with each one's number, message count,
    last time, and whether it is archived, pinned or muted.
    """
    before, query = None, arguments.query.strip()
    if arguments.cursor.strip():
        seconds, chat_id = read_cursor(arguments.cursor, "chats", 2)
        before, query = (moment_at(seconds), chat_id), query or text_in_cursor(arguments.cursor)
    with call.database() as connection:
        rows = lookup.list_chats(connection, query, call.preferences.region, before, arguments.limit + 1)

    summaries, body, room = [], [], BUDGET
    for row in rows[: arguments.limit]:
        summary = ChatSummary(
            ChatRef.of(row), row.message_count, row.first_at, row.last_at, row.archived, row.pinned, muted_until(row)
        )
        line = _chat_line(call, summary)
        if (room := room - len(line) - 1) < 0:
            break
        summaries.append(summary)
        body.append(line)
    cursor = None
    if len(rows) > len(summaries):
        edge: Any = rows[len(summaries) - 1]
        cursor = write_cursor("chats", seconds_of(edge.recency), edge.id, text=query)
        body.append(_more_chats(call, cursor))
    if not rows:
        body.append(_("No chat or contact matches.") if query else _("No chats are stored yet."))
    notes = bridge_notes(call)
    return Chats(text=assemble(heading(call, _("Chats")), notes, *body), notes=notes, cursor=cursor, chats=summaries)


@tool("Last interaction")
def last_interaction(call: Call, arguments: OneChat) -> Interaction:
    """When the owner last talked with someone on WhatsApp (zap, wpp): who had the last word, how many days ago, and
    what each side said last.
    """
    with call.database() as connection:
        chat = chat_to_read(call, connection, arguments.chat)
        numbers = [row.id for row in connection.execute(_LAST_OF_EACH_SIDE, [chat.id])]
        builder = PageBuilder(call)
        builder.fill(load_lines(connection, numbers, [chat]))
        last = builder.lines[-1] if builder.lines else None
        notes = bridge_notes(call) + outage_notes(call, connection, last.at if last else None, None)
        if len(builder.lines) < 2:
            notes += start_notes(call, connection, MessageFilter([chat.id]))

    notes += builder.media_notes()
    summary = _("No messages with them are stored.")
    if last:
        summary = _("Last message: {time}, {age}, from {author}.").format(
            time=local_time(last.at, call.zone), age=age_of(last.at), author=last.sender
        )
    sides = {line.from_me: line for line in builder.lines}
    return Interaction(
        text=assemble(heading(call, chat.title), notes, summary, *builder.texts.values()),
        notes=notes,
        chat=chat,
        days=days_since(last.at) if last else None,
        last=last,
        last_from_them=sides.get(False),
        last_from_me=sides.get(True),
    )


def days_since(moment: datetime) -> int:
    return max((datetime.now(UTC) - moment).days, 0)


def age_of(moment: datetime) -> str:
    if days := days_since(moment):
        return ngettext("{count} day ago", "{count} days ago", days).format(count=days)
    hours, minutes = divmod(max(int((datetime.now(UTC) - moment).total_seconds()) // 60, 0), 60)
    return _("{hours} h ago").format(hours=hours) if hours else _("{minutes} min ago").format(minutes=minutes)


def muted_until(row: Any) -> datetime | None:
    return row.muted_until if row.muted_until and row.muted_until > datetime.now(UTC) else None


def state_words(call: Call, archived: bool, pinned: bool, muted: datetime | None) -> list[str]:
    words = [word for word, applies in ((_("archived"), archived), (_("pinned"), pinned)) if applies]
    if muted:
        is_always = muted.timestamp() >= LAST_TIME
        words.append(_("muted") if is_always else _("muted until {time}").format(time=local_time(muted, call.zone)))
    return words


def message_count(count: int) -> str:
    return ngettext("{count} message", "{count} messages", count).format(count=count)


def _chat_line(call: Call, summary: ChatSummary) -> str:
    chat, count = summary.chat, message_count(summary.message_count)
    if not (summary.message_count or chat.is_saved or chat.is_group or chat.is_self):
        count = _("known only from a group")
    last = _("last {time}").format(time=local_time(summary.last_at, call.zone)) if summary.last_at else ""
    state = state_words(call, summary.archived, summary.pinned, summary.muted_until)
    return " · ".join(filter(None, (f"- {chat.title}", count, last, *state)))


def _more_chats(call: Call, cursor: str) -> str:
    if call.offers("cursor"):
        return next_page_hint(call, _("More chats"), "list_chats", cursor)
    sentence = _("There are more chats: raise `{limit}`, or narrow the list with `{query}`.")
    return sentence.format(limit=call.name_of("limit"), query=call.name_of("query"))
