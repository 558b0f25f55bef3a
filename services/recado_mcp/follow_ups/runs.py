"""Showing an open chat with its unanswered messages."""

from collections.abc import Mapping
from dataclasses import dataclass

from recado_core.i18n import _, ngettext
from recado_core.people.names import ChatRef
from recado_core.render.lines import Line, format_content
from recado_mcp.definition import Call
from recado_mcp.follow_ups.tracker import MOST_COUNTED, OpenChat
from recado_mcp.pages import PageBuilder
from recado_mcp.tools.chats import age_of, days_since

_LONGEST_TEXT = 400
_LONGEST_IN_A_SUMMARY = 100


@dataclass(slots=True)
class FollowUp:
    chat: ChatRef
    days: int  # since `last`
    last: Line
    messages: list[Line]  # the open ones that are shown, oldest first
    message_count: int  # of all the open ones


@dataclass(frozen=True)
class ShownRun:
    follow_up: FollowUp
    text: str


def show_run(call: Call, chat: OpenChat, lines: Mapping[int, Line], room: int) -> ShownRun | None:
    """Show a run in about `room` characters, from both its ends inwards. None if its messages have just gone."""
    if not (run := [lines[number] for number in chat.numbers if number in lines]):
        return None
    page, title = PageBuilder(call, longest=_LONGEST_TEXT), _title(run[-1])
    shown: list[Line] = []
    rest = list(run)
    while rest and page.add(line := rest.pop(0 if len(shown) % 2 else -1)):
        if (room := room - len(page.texts[line.number]) - 1) < 0 and shown:
            break
        shown.append(line)
    shown.sort(key=run.index)
    texts = page.folded(shown)
    if missing := chat.count - len(shown):
        start = next((line for line in run if line not in shown), run[0])
        more = ngettext("… and {count} more message", "… and {count} more messages", missing).format(count=missing)
        texts.append(f"{more}: read_messages around={start.number}")
    return ShownRun(_follow_up(chat, shown), "\n".join([title, *texts]))


def summarize_run(call: Call, chat: OpenChat, last: Line) -> ShownRun:
    """Put a run of any length on one line."""
    PageBuilder(call, longest=_LONGEST_IN_A_SUMMARY).add(last)  # shortens it
    count = f"{chat.count}{'+' * (chat.count == MOST_COUNTED)}"
    summary = _("{count} messages in a row; the last is #{number}").format(count=count, number=last.number)
    return ShownRun(_follow_up(chat, [last]), f"{_title(last)} · {summary}: {format_content(last)}")


def _title(last: Line) -> str:
    return f"- {last.chat.title} · {age_of(last.at)}"


def _follow_up(chat: OpenChat, shown: list[Line]) -> FollowUp:
    return FollowUp(shown[-1].chat, days_since(shown[-1].at), shown[-1], shown, chat.count)
