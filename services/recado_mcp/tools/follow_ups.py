"""list_follow_ups and dismiss_follow_up."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from operator import attrgetter
from typing import Annotated, get_args

from pydantic import Field

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import N_, _, ngettext
from recado_core.people.lookup import find_chat
from recado_core.people.names import ChatRef
from recado_core.render.lines import load_lines
from recado_core.search.timeline import MessageFilter
from recado_core.text.formatting import local_time
from recado_mcp.cursors import moment_at, not_a_cursor, read_cursor, seconds_of, write_cursor
from recado_mcp.definition import Answer, Arguments, Call, Chat, tool
from recado_mcp.follow_ups.endings import State
from recado_mcp.follow_ups.runs import FollowUp, ShownRun, show_run
from recado_mcp.follow_ups.tracker import OpenChat
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import BUDGET, Cursor, Limit, Read, assemble, heading, media_notes, next_page_hint
from recado_mcp.tools.chats import days_since

Days = Annotated[int, Field(ge=1, le=3650)]

DEFAULT_DAYS = 30
QUIET_AFTER = timedelta(1)
_STATES: tuple[State, ...] = get_args(State)
_ROOM_FOR_A_RUN = 3000  # characters
_SUBJECTS = {
    "waiting_for_me": N_("Waiting for an answer since {time}"),
    "gone_quiet": N_("Gone quiet since {time}"),
    "i_promised": N_("Promised since {time}"),
}


class ListFollowUps(Arguments):
    who: State = "waiting_for_me"
    """`waiting_for_me`: they wrote last. `gone_quiet`: the owner did, a day or more ago. `i_promised`: the owner said
    they would do something ("I'll check")."""
    days: Days = DEFAULT_DAYS
    """Look this many days back."""
    limit: Limit = 20
    cursor: Cursor = ""


class Dismiss(Arguments):
    chat: Chat
    days: Days = 0
    """Snooze for this many days. Without it, until they write again."""


@dataclass(kw_only=True)
class FollowUps(Read):
    follow_ups: list[FollowUp]
    total: int  # on all pages
    older: int  # how many more lie beyond `days`


@dataclass(kw_only=True)
class Dismissal(Answer):
    chat: ChatRef
    until: datetime | None


@tool("List follow-ups")
def list_follow_ups(call: Call, arguments: ListFollowUps) -> FollowUps:
    """Who on WhatsApp (zap, wpp) waits for the owner's answer, has gone quiet, or was promised something: longest
    first, with the unanswered messages. Closings ("ok, thanks"), groups, robots and archived chats are left out.
    """
    who, since = arguments.who, datetime.now(UTC).replace(microsecond=0) - timedelta(arguments.days)
    beyond = (0, 0)
    if arguments.cursor.strip():
        state, start, seconds, chat_id = read_cursor(arguments.cursor, "follow_ups", 4)
        if state >= len(_STATES):
            raise not_a_cursor()
        who, since, beyond = _STATES[state], moment_at(start), (seconds, chat_id)
    with call.database() as connection:
        chats, older = split_at(open_chats(call, connection), who, since)
        rest = chats[bisect_right(chats, beyond, key=_position) :]
        page = rest[: arguments.limit]
        lines = {line.number: line for line in load_lines(connection, [n for chat in page for n in chat.numbers])}
        notes = bridge_notes(call) + outage_notes(call, connection, since, None)
        notes += start_notes(call, connection, MessageFilter(call.token.chat_ids, after=since))

    runs: list[ShownRun] = []
    room, taken = BUDGET, 0
    for chat in page:
        if run := show_run(call, chat, lines, _ROOM_FOR_A_RUN):
            if (room := room - len(run.text) - 1) < 0 and runs:
                break
            runs.append(run)
        taken += 1
    body, cursor = [run.text for run in runs] or [_("Nobody.")], None
    if older:
        sentence = ngettext(
            "{count} more chat is older than that", "{count} more chats are older than that", len(older)
        )
        body.append(f"{sentence.format(count=len(older))}: {older_chats_hint(who, older)}")
    if taken < len(rest):
        cursor = write_cursor("follow_ups", _STATES.index(who), seconds_of(since), *_position(page[taken - 1]))
        body.append(next_page_hint(call, _("{count} more").format(count=len(rest) - taken), "list_follow_ups", cursor))
    notes += media_notes(call, (line for run in runs for line in run.follow_up.messages))
    return FollowUps(
        text=assemble(heading(call, _(_SUBJECTS[who]).format(time=local_time(since, call.zone))), notes, *body),
        notes=notes,
        cursor=cursor,
        follow_ups=[run.follow_up for run in runs],
        total=len(chats),
        older=len(older),
    )


def open_chats(call: Call, connection: Connection) -> list[OpenChat]:
    """Return the chats on any list, longest wait first."""
    return sorted(call.archive.follow_ups.open_chats(connection, call.caller.digest), key=attrgetter("at", "chat_id"))


def split_at(chats: Iterable[OpenChat], who: State, since: datetime) -> tuple[list[OpenChat], list[OpenChat]]:
    """Return one list's chats, in the order given: those active since a moment, and the older ones."""
    since, quiet_since = since.astimezone(UTC), datetime.now(UTC) - QUIET_AFTER
    listed = [chat for chat in chats if chat.state == who and (who != "gone_quiet" or chat.at <= quiet_since)]
    return [chat for chat in listed if chat.active_at >= since], [chat for chat in listed if chat.active_at < since]


def older_chats_hint(who: State, older: Sequence[OpenChat]) -> str:
    """Spell the call that reaches all of these."""
    days = max((days_since(chat.active_at) for chat in older[:1]), default=0) + 1
    return f"list_follow_ups who={who} days={min(days, 3650)}"


def _position(chat: OpenChat) -> tuple[int, int]:
    return seconds_of(chat.at), chat.chat_id


@tool("Dismiss a follow-up", effect="adds")
def dismiss_follow_up(call: Call, arguments: Dismiss) -> Dismissal:
    """Take a WhatsApp chat off {list_follow_ups} when the owner says that it needs no answer, or snooze it for some
    days. It comes back as soon as they write again. Nothing is sent.
    """
    with call.database() as connection:
        chat = find_chat(connection, arguments.chat, call.preferences.region, for_agent=True)
        if not scalar(connection, "SELECT dismiss_follow_up(%s::int, %s::int)", [chat.id, arguments.days or None]):
            raise Refusal(_("This token may only read that chat. Ask the owner to dismiss it."), HTTPStatus.FORBIDDEN)
    if not arguments.days:
        text = _("Dismissed {chat} until they write again.").format(chat=chat.title)
        return Dismissal(text=text, chat=chat, until=None)
    until = datetime.now(UTC) + timedelta(arguments.days)
    text = _("Snoozed {chat} until {time}, or until they write again.")
    return Dismissal(text=text.format(chat=chat.title, time=local_time(until, call.zone)), chat=chat, until=until)
