"""briefing: what needs the owner, in one answer. Each section has room of its own, which its chats share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from recado_core.api.guard import waiting_path
from recado_core.db.connection import Connection
from recado_core.i18n import _, ngettext
from recado_core.people.lookup import title_of
from recado_core.people.names import ChatRef
from recado_core.render.labels import kind_label
from recado_core.render.lines import Line, load_lines
from recado_core.search.timeline import MessageFilter
from recado_core.text.escaping import clipped, escape_quoted
from recado_core.text.formatting import local_time
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import date_of
from recado_mcp.follow_ups.runs import FollowUp, show_run, summarize_run
from recado_mcp.follow_ups.tracker import OpenChat
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import PageBuilder, Read, assemble, heading, media_notes
from recado_mcp.period_news import Highlight, count_by_chat, find_highlights
from recado_mcp.tools.follow_ups import DEFAULT_DAYS, older_chats_hint, open_chats, split_at

LONGEST_PERIOD = timedelta(31)
_LONGEST_RUN = 30  # messages; a longer one is summed up on one line
_LONGEST_TEXT = 300
_GROUP_ORDER = ("pin", "event", "poll", "document", "voice")
_MOST_OF_A_GROUP = 6


@dataclass(frozen=True)
class _Room:
    items: int
    characters: int


_WAITING, _OLDER, _PROMISED = _Room(20, 6500), _Room(3, 700), _Room(8, 1600)
_FOR_ME, _CALLS, _EDITS, _APPROVALS = _Room(12, 2400), _Room(10, 900), _Room(4, 700), _Room(5, 1200)
_GROUPS, _GROUP_LINES = _Room(12, 1200), _Room(15, 2400)


class BriefingArguments(Arguments):
    since: str = ""
    """From when, for groups and calls: yesterday, 3d. Default: 24h. Open chats are shown however old."""


@dataclass(slots=True)
class Approval:
    code: str
    recipient: str
    text: str
    link: str


@dataclass(slots=True)
class GroupNews:
    chat: ChatRef
    message_count: int
    highlights: list[Line]


@dataclass(kw_only=True)
class Briefing(Read):
    since: datetime
    waiting: list[FollowUp]
    edited: list[Line]  # in direct chats, after the owner's answer
    mentions: list[Line]  # of the owner, and replies to them, in groups
    missed_calls: list[Line]  # the latest of each chat
    promised: list[FollowUp]
    approvals: list[Approval]
    groups: list[GroupNews]
    left_out: list[str]  # each with how to read it


@dataclass
class _Writer:
    """Collects a briefing's sections, and what they had no room for."""

    call: Call
    lines: Mapping[int, Line]
    body: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    shown: dict[int, Line] = field(default_factory=dict)

    def section(self, title: str, texts: Sequence[str]) -> None:
        if texts:
            self.body += [f"## {title}", *texts]

    def omit(self, what: str, count: int, how: str) -> None:
        if count > 0:
            self.left_out.append(f"{what} ({count}): {how}")

    def runs(self, title: str, chats: Sequence[OpenChat], room: _Room) -> list[FollowUp]:
        """Add a section of open chats. The shortest go first, and each leaves what it does not use to the rest."""
        fitted, left = {}, room.characters
        for index, chat in enumerate(sorted(chats, key=lambda chat: chat.count)):
            share, last = left // (len(chats) - index), self.lines.get(chat.numbers[-1])
            run = show_run(self.call, chat, self.lines, share - 120) if chat.count <= _LONGEST_RUN else None
            if last and (not run or len(run.text) > max(share, 600)):
                run = summarize_run(self.call, chat, last)
            if run and len(run.text) < left:
                fitted[chat.chat_id], left = run, left - len(run.text) - 1
        runs = [fitted[chat.chat_id] for chat in chats if chat.chat_id in fitted]
        self.section(title, [run.text for run in runs])
        self.shown |= {line.number: line for run in runs for line in run.follow_up.messages}
        return [run.follow_up for run in runs]

    def fit(self, numbers: Iterable[int], room: _Room, with_chat: bool = True) -> dict[int, str]:
        """Format as many of these messages as fit, and return them oldest first."""
        page, left, texts = PageBuilder(self.call, with_chat=with_chat, longest=_LONGEST_TEXT), room.characters, {}
        for line in filter(None, map(self.lines.get, numbers)):
            if page.add(line) and len(text := page.texts[line.number]) < left:
                texts[line.number], self.shown[line.number], left = text, line, left - len(text) - 1
        return {line.number: texts[line.number] for line in page.in_order() if line.number in texts}

    def messages(self, title: str, numbers: Iterable[int], room: _Room, repeats: Mapping[int, int] = {}) -> list[Line]:
        texts = self.fit(numbers, room)
        self.section(title, [text + f" [×{repeats.get(n)}]" * (repeats.get(n, 1) > 1) for n, text in texts.items()])
        return [self.lines[number] for number in texts]


@tool("Briefing")
def briefing(call: Call, arguments: BriefingArguments) -> Briefing:
    """What needs the owner on WhatsApp (zap, wpp), in one call: who waits for an answer, mentions and replies in
    groups, missed calls, the owner's promises, messages to approve, and a digest of each group.
    """
    now = datetime.now(UTC).replace(microsecond=0)
    asked = date_of(call, arguments.since.strip() or "24h") or now
    since = max(asked, now - LONGEST_PERIOD)
    window = min(since, now - timedelta(DEFAULT_DAYS))
    with call.database() as connection:
        chats, counts, highlights = (
            open_chats(call, connection),
            count_by_chat(connection, since),
            find_highlights(connection, since),
        )
        plan = _Plan.of(chats, window, counts, highlights)
        writer = _Writer(
            call, {line.number: line for line in load_lines(connection, plan.numbers(), [chat for chat, _n in counts])}
        )
        approvals, approval_count = _load_approvals(call, connection)
        notes = bridge_notes(call) + outage_notes(call, connection, since, None)
        notes += start_notes(call, connection, MessageFilter(call.token.chat_ids, after=since))
    if asked < since:
        sentence = _("A briefing covers {days} days at most. For earlier messages, use read_messages.")
        notes.append(sentence.format(days=LONGEST_PERIOD.days))

    waiting = writer.runs(_("Waiting for an answer"), plan.waiting, _WAITING)
    older = writer.runs(
        _("Still waiting, from over {days} days ago").format(days=(now - window).days), plan.older, _OLDER
    )
    edited = writer.messages(_("Edited after your answer"), plan.edits, _EDITS)
    mentions = writer.messages(_("Mentions of you and replies to you"), plan.for_me, _FOR_ME)
    calls = writer.messages(_("Missed calls"), plan.calls, _CALLS, plan.calls)
    promised = writer.runs(_("You promised"), plan.promised, _PROMISED)
    writer.section(_("Waiting for your approval"), [_approval_line(approval) for approval in approvals])
    needs_nothing = not writer.body
    groups = _write_groups(writer, plan)

    listed = {line.chat.id for line in writer.shown.values()}
    _omit_open_chats(writer, chats, window, listed)
    period = f'"{local_time(since, call.zone)}"'
    reading = f"search_messages mentions_me=true after={period}; catch_up since={period}"
    writer.omit(_("More mentions and replies"), plan.for_me_count - len(mentions), reading)
    writer.omit(
        _("More chats with missed calls"), plan.caller_count - len(calls), f"search_messages kind=call after={period}"
    )
    writer.omit(
        _("More messages to approve"), approval_count - len(approvals), call.settings.public_console_url + "/waiting"
    )
    listed |= {chat.chat_id for chat in chats if chat.state != "gone_quiet"}
    others = sum(not chat.is_group and chat.id not in listed for chat, _count in counts)
    writer.omit(
        _("Direct chats that are answered, archived or automated"),
        others,
        f"search_messages chats=direct after={period}",
    )
    writer.omit(_("More groups"), sum(chat.is_group for chat, _count in counts) - len(groups), "list_chats")
    if groups:
        writer.left_out.append(f"{_('The rest of a group')}: read_messages chat=… after={period}")
    writer.section(_("Left out"), [f"- {each}" for each in writer.left_out])

    notes += media_notes(call, writer.shown.values())
    head = heading(call, _("Briefing since {time}").format(time=local_time(since, call.zone)))
    return Briefing(
        text=assemble(head, notes, _("Nothing needs you.") * needs_nothing, *writer.body),
        notes=notes,
        since=since,
        waiting=waiting + older,
        edited=edited,
        mentions=mentions,
        missed_calls=calls,
        promised=promised,
        approvals=approvals,
        groups=groups,
        left_out=writer.left_out,
    )


@dataclass(frozen=True)
class _Plan:
    """What each section will try to show, chosen before any message is loaded."""

    waiting: list[OpenChat]
    older: list[OpenChat]
    promised: list[OpenChat]
    edits: list[int]
    for_me: list[int]
    for_me_count: int
    calls: dict[int, int]  # each chat's latest, and how many it had
    caller_count: int
    groups: list[tuple[ChatRef, int]]
    group_lines: list[int]

    @classmethod
    def of(
        cls, chats: list[OpenChat], window: datetime, counts: list[tuple[ChatRef, int]], highlights: list[Highlight]
    ) -> "_Plan":
        recent, older = split_at(chats, "waiting_for_me", window)
        calls = {chat.chat_id: (chat.numbers[-1], chat.count) for chat in reversed(recent) if chat.is_only_calls}
        for found in highlights:
            if found.reason == "call":
                calls.setdefault(found.chat_id, (found.number, found.in_chat))
        waiting_ids = {chat.chat_id for chat in recent}
        for_me = [found for found in highlights if found.reason == "for_me"]
        notable = [found for found in highlights if found.reason in _GROUP_ORDER]
        with_news = {found.chat_id for found in notable if found.reason != "voice"}
        groups = sorted((pair for pair in counts if pair[0].is_group), key=lambda pair: pair[0].id not in with_news)
        groups = groups[: _GROUPS.items]
        edits = [found for found in highlights if found.reason == "edit" and found.chat_id not in waiting_ids]
        return cls(
            waiting=_most_wanted([chat for chat in recent if not chat.is_only_calls], _WAITING),
            older=_most_wanted(older, _OLDER),
            promised=_most_wanted(split_at(chats, "i_promised", window)[0], _PROMISED),
            edits=[found.number for found in edits[: _EDITS.items]],
            for_me=[found.number for found in for_me[: _FOR_ME.items]],
            for_me_count=for_me[0].in_all if for_me else 0,
            calls=dict(list(calls.values())[: _CALLS.items]),
            caller_count=len(calls),
            groups=groups,
            group_lines=_in_turns([chat.id for chat, _count in groups], notable),
        )

    def numbers(self) -> set[int]:
        runs = (*self.waiting, *self.older, *self.promised)
        in_runs = (n for chat in runs for n in (chat.numbers if chat.count <= _LONGEST_RUN else chat.numbers[-1:]))
        return {*in_runs, *self.edits, *self.for_me, *self.calls, *self.group_lines}


def _most_wanted(oldest_first: list[OpenChat], room: _Room) -> list[OpenChat]:
    """Choose the newest, newest first. If not all fit, known people and strangers take turns."""
    newest = oldest_first[::-1]
    sides = ([chat for chat in newest if chat.is_known is known] for known in (True, False))
    places = {chat.chat_id: place for side in sides for place, chat in enumerate(side[: room.items])}
    chosen = set(sorted(places, key=places.__getitem__)[: room.items])
    return [chat for chat in newest if chat.chat_id in chosen]


def _in_turns(group_ids: list[int], notable: list[Highlight]) -> list[int]:
    """Order the groups' highlights so that each group's best comes before any group's second."""
    ranked = sorted(notable, key=lambda found: (found.turn, _GROUP_ORDER.index(found.reason)))
    by_group = ([found.number for found in ranked if found.chat_id == id][:_MOST_OF_A_GROUP] for id in group_ids)
    places = {number: place for numbers in by_group for place, number in enumerate(numbers)}
    return sorted(places, key=places.__getitem__)[: _GROUP_LINES.items]


def _write_groups(writer: _Writer, plan: _Plan) -> list[GroupNews]:
    highlights, groups, texts = writer.fit(plan.group_lines, _GROUP_LINES, with_chat=False), [], []
    for chat, count in plan.groups:
        lines = [writer.lines[number] for number in highlights if writer.lines[number].chat.id == chat.id]
        groups.append(GroupNews(chat, count, lines))
        texts.append(f"- {chat.title} · {ngettext('{count} message', '{count} messages', count).format(count=count)}")
        texts += [highlights[line.number] for line in lines]
    writer.section(_("Groups"), texts)
    return groups


def _omit_open_chats(writer: _Writer, chats: list[OpenChat], window: datetime, listed: set[int]) -> None:
    unlisted = [chat for chat in chats if chat.chat_id not in listed]
    waiting, older = split_at(unlisted, "waiting_for_me", window)
    promised, older_promises = split_at(unlisted, "i_promised", window)
    writer.omit(_("More who wait"), len(waiting), "list_follow_ups who=waiting_for_me")
    writer.omit(_("Older chats that wait"), len(older), older_chats_hint("waiting_for_me", older))
    writer.omit(_("More promises"), len(promised), "list_follow_ups who=i_promised")
    writer.omit(_("Older promises"), len(older_promises), older_chats_hint("i_promised", older_promises))
    writer.omit(_("Gone quiet"), len(split_at(chats, "gone_quiet", window)[0]), "list_follow_ups who=gone_quiet")


def _load_approvals(call: Call, connection: Connection) -> tuple[list[Approval], int]:
    rows: list[Any] = connection.execute("SELECT * FROM waiting_approvals()").fetchall()
    approvals = [
        Approval(
            row.code,
            title_of(connection, row.jid),
            row.text or kind_label(row.kind),
            call.settings.public_console_url + waiting_path(row.code),
        )
        for row in rows[: _APPROVALS.items]
    ]
    return approvals, len(rows)


def _approval_line(approval: Approval) -> str:
    return f"- {approval.recipient} · {escape_quoted(clipped(approval.text, 80))} · {approval.link}"
