"""list_follow_ups and dismiss_follow_up."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated, Literal

from pydantic import Field

from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.lookup import find_chat
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter
from recado_core.text.formatting import local_time
from recado_mcp.cursors import moment_at, read_cursor, seconds_of, write_cursor
from recado_mcp.definition import Answer, Arguments, Call, Chat, tool
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import Cursor, Limit, PageBuilder, Read, assemble, heading, next_page_hint
from recado_mcp.tools.chats import age_of, days_since

Days = Annotated[int, Field(ge=1, le=3650)]

_LONGEST_LAST_WORD = 400

# Chats are sorted first and looked into one by one, so the work ends with the page.
_FOLLOW_UPS = f"""
    SELECT {", ".join(f"chat.{column}" for column in CHAT_COLUMNS.split(", "))}, last_at, last.id AS number
    FROM (
        SELECT * FROM chat
        WHERE (last_at >= %(since)s OR dismissed_until >= %(since)s) AND (last_at, id) > (%(at)s, %(id)s::bigint)
            AND NOT is_group AND NOT is_self AND NOT is_official(jid)
            AND id NOT IN (SELECT chat_id FROM blocked_chat)
        ORDER BY last_at, id OFFSET 0
    ) chat,
    LATERAL (
        SELECT id, at, from_me, kind, detail FROM message
        WHERE chat_id = chat.id AND kind <> 'notice' AND deleted_at IS NULL ORDER BY at DESC, id DESC LIMIT 1
    ) last
    WHERE last.from_me = %(mine)s AND (last.kind, last.detail ->> 'outcome') IS DISTINCT FROM ('call', 'answered')
        AND NOT EXISTS (
            SELECT FROM reaction
            WHERE chat_id = chat.id AND at >= last.at AND from_me <> last.from_me AND emoji <> '' OFFSET 0
        )
        -- Only programs send templates and menus.
        AND NOT EXISTS (
            SELECT FROM message
            WHERE chat_id = chat.id AND at = last_in_at AND kind IN ('business', 'disappeared') AND NOT from_me
                AND coalesce(detail ->> 'form', kind) IN ('business', 'template', 'buttons', 'list', 'interactive')
            OFFSET 0
        )
        AND (dismissed_at IS NULL OR dismissed_until <= now() OR EXISTS (
            SELECT FROM message
            WHERE chat_id = chat.id AND at >= dismissed_at AND id > dismissed_after AND NOT from_me AND kind <> 'notice'
            OFFSET 0
        ))
    ORDER BY last_at, chat.id LIMIT {{limit:d}}
"""


class ListFollowUps(Arguments):
    who: Literal["waiting_for_me", "gone_quiet"]
    """`waiting_for_me`: they wrote last. `gone_quiet`: the owner wrote last, and got no answer."""
    days: Days = 30
    """Look this many days back."""
    limit: Limit = 20
    cursor: Cursor = ""


class Dismiss(Arguments):
    chat: Chat
    days: Days = 0
    """Snooze for this many days. Without it, until they write again."""


@dataclass(slots=True)
class FollowUp:
    chat: ChatRef
    days: int
    last: Line


@dataclass(kw_only=True)
class FollowUps(Read):
    follow_ups: list[FollowUp]


@dataclass(kw_only=True)
class Dismissal(Answer):
    chat: ChatRef
    until: datetime | None


@tool("List follow-ups")
def list_follow_ups(call: Call, arguments: ListFollowUps) -> FollowUps:
    """Who on WhatsApp (zap, wpp) is waiting for the owner's answer, or has gone quiet after the owner's last word:
    longest first, with days and the last message. A reaction counts as an answer. Groups, automated senders, dismissed
    chats and people on the do-not-contact list are left out.
    """
    since = datetime.now(UTC).replace(microsecond=0) - timedelta(arguments.days)
    at, chat_id = moment_at(0), 0
    if arguments.cursor.strip():
        start, seconds, chat_id = read_cursor(arguments.cursor, "follow_ups", 3)
        since, at = moment_at(start), moment_at(seconds)
    is_quiet = arguments.who == "gone_quiet"
    with call.database() as connection:
        rows = connection.execute(
            _FOLLOW_UPS.format(limit=arguments.limit + 1), {"since": since, "at": at, "id": chat_id, "mine": is_quiet}
        ).fetchall()
        page = rows[: arguments.limit]
        loaded = load_lines(connection, [row.number for row in page], [ChatRef.of(row) for row in page])
        notes = bridge_notes(call) + outage_notes(call, connection, since, None)
        notes += start_notes(call, connection, MessageFilter(call.token.chat_ids, after=since))

    lines, sheet = {line.number: line for line in loaded}, PageBuilder(call, longest=_LONGEST_LAST_WORD)
    follow_ups, body, cursor = [], [], None
    for index, row in enumerate(rows):
        line = lines.get(row.number)
        title = f"- {line.chat.title} · {age_of(line.at)}" if line else ""
        if index == arguments.limit or (line and not sheet.add(line, len(title) + 1)):
            cursor = write_cursor(
                "follow_ups", seconds_of(since), seconds_of(rows[index - 1].last_at), rows[index - 1].id
            )
            body.append(next_page_hint(call, _("More, with the same `who`"), "list_follow_ups", cursor))
            break
        if line:
            follow_ups.append(FollowUp(line.chat, days_since(line.at), line))
            body += [title, sheet.texts[line.number]]
    subject = _("Gone quiet since {time}") if is_quiet else _("Waiting for an answer since {time}")
    head = heading(call, subject.format(time=local_time(since, call.zone)))
    notes += sheet.media_notes()
    return FollowUps(
        text=assemble(head, notes, *body or [_("Nobody.")]), notes=notes, cursor=cursor, follow_ups=follow_ups
    )


@tool("Dismiss a follow-up", effect="adds")
def dismiss_follow_up(call: Call, arguments: Dismiss) -> Dismissal:
    """Take a WhatsApp chat off {list_follow_ups} when the owner says that it needs no answer, or snooze it for some
    days. It comes back as soon as they write again. Nothing is sent.
    """
    with call.database() as connection:
        chat = find_chat(connection, arguments.chat, call.preferences.region)
        if not scalar(connection, "SELECT dismiss_follow_up(%s::int, %s::int)", [chat.id, arguments.days or None]):
            raise Refusal(_("This token may only read that chat. Ask the owner to dismiss it."), HTTPStatus.FORBIDDEN)
    if not arguments.days:
        text = _("Dismissed {chat} until they write again.").format(chat=chat.title)
        return Dismissal(text=text, chat=chat, until=None)
    until = datetime.now(UTC) + timedelta(arguments.days)
    text = _("Snoozed {chat} until {time}, or until they write again.")
    return Dismissal(text=text.format(chat=chat.title, time=local_time(until, call.zone)), chat=chat, until=until)
