"""chat_info: a group's members, admins and description, or the groups shared with a person."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from recado_core.db.connection import Connection
from recado_core.i18n import _, ngettext
from recado_core.people import groups
from recado_core.people.groups import Membership
from recado_core.people.lookup import NoSuchChat, find_chat
from recado_core.people.names import ChatRef
from recado_core.text.escaping import clipped, escape_quoted, escape_text
from recado_core.text.formatting import local_time
from recado_mcp.cursors import read_cursor, write_cursor
from recado_mcp.definition import Arguments, Call, Chat, tool
from recado_mcp.notes import bridge_notes
from recado_mcp.pages import BUDGET, Cursor, Read, assemble, heading, next_page_hint
from recado_mcp.tools.chats import message_count, muted_until, state_words

_PAGE = 100  # members or groups
_LONGEST_DESCRIPTION = 4096  # twice what WhatsApp allows


class ChatInfoArguments(Arguments):
    chat: Chat
    cursor: Cursor = ""


@dataclass(kw_only=True)
class ChatDetails(Read):
    chat: ChatRef
    message_count: int
    first_at: datetime | None
    last_at: datetime | None
    archived: bool
    pinned: bool
    muted_until: datetime | None
    disappearing_seconds: int
    description: str = ""
    member_count: int | None = None  # with those who are not named; None until WhatsApp has given the list
    admin_count: int | None = None
    members: list[Membership] = field(default_factory=list)
    shared_groups: list[Membership] = field(default_factory=list)


@tool("Chat info")
def chat_info(call: Call, arguments: ChatInfoArguments) -> ChatDetails:
    """A WhatsApp (zap) group's members, admins and description, or a person's number and shared groups."""
    offset = read_cursor(arguments.cursor, "members", 1)[0] if arguments.cursor.strip() else 0
    with call.database() as connection:
        chat = find_chat(connection, arguments.chat, call.preferences.region, prefer_exact=True)
        row: Any = connection.execute("SELECT * FROM chat WHERE id = %s", [chat.id]).fetchone()
        if row is None:  # it was merged or hidden just now
            raise NoSuchChat(" ".join(arguments.chat.split()))
        details = ChatDetails(
            text="",
            notes=bridge_notes(call),
            chat=chat,
            message_count=row.message_count,
            first_at=row.first_at,
            last_at=row.last_at,
            archived=row.archived,
            pinned=row.pinned,
            muted_until=muted_until(row),
            disappearing_seconds=row.timer,
            description=row.description or "",
        )
        add = _add_members if chat.is_group else _add_shared_groups
        facts, entries, total = add(connection, details, row, offset)

    body = [_summary(call, details), *facts]
    room, shown = BUDGET - sum(map(len, body)), 0
    for entry in entries:
        line = f"- {entry.chat.title}{' · ' + _('admin') if entry.is_admin else ''}"
        if (room := room - len(line) - 1) < 0:
            break
        body.append(line)
        shown += 1
    del entries[shown:]
    if offset + shown < total:
        details.cursor = write_cursor("members", offset + shown)
        body.append(next_page_hint(call, _("More, with the same chat"), "chat_info", details.cursor))
    details.text = assemble(heading(call, chat.title), details.notes, *body)
    return details


_Listing = tuple[list[str], list[Membership], int]  # the lines before a list, this page of it, and its whole length


def _add_members(connection: Connection, details: ChatDetails, row: Any, offset: int) -> _Listing:
    page = groups.members_of(connection, row.id, row.members_at is not None, offset, _PAGE)
    details.members, facts = page.members, []
    if details.description and not offset:
        words = clipped(escape_text(details.description), _LONGEST_DESCRIPTION)
        facts.append(f"[{_('description')}] {words}")
    if groups.owner_has_left(connection, row.id):
        details.notes.append(_("The owner is no longer in this group, so its members may have changed."))
    if row.members_at is None:
        details.notes.append(_("WhatsApp has not given this group's list of members. These were seen in it lately."))
    else:
        details.member_count, details.admin_count = page.total, page.admins
        members = ngettext("{count} member", "{count} members", page.total).format(count=page.total)
        admins = ngettext("{count} admin", "{count} admins", page.admins).format(count=page.admins)
        facts.append(f"{members} · {admins}" if page.admins else members)
    if page.unnamed:
        unnamed = (
            _("Not named: {count}, of whom admins: {admins}.") if page.unnamed_admins else _("Not named: {count}.")
        )
        facts.append(unnamed.format(count=page.unnamed, admins=page.unnamed_admins))
    return facts, page.members, page.total - page.unnamed


def _add_shared_groups(connection: Connection, details: ChatDetails, row: Any, offset: int) -> _Listing:
    shared = groups.shared_groups(connection, row.id)
    details.shared_groups, facts = shared[offset : offset + _PAGE], []
    if (own_name := row.business_name or row.chosen_name) and own_name != row.name:
        facts.append(_("Their own name on WhatsApp: {name}").format(name=escape_quoted(clipped(own_name, 80))))
    facts.append(ngettext("{count} shared group", "{count} shared groups", len(shared)).format(count=len(shared)))
    return facts, details.shared_groups, len(shared)


def _summary(call: Call, details: ChatDetails) -> str:
    parts = [message_count(details.message_count)]
    if details.first_at and details.last_at:
        parts.append(_("first {time}").format(time=local_time(details.first_at, call.zone)))
        parts.append(_("last {time}").format(time=local_time(details.last_at, call.zone)))
    if hours := -(-details.disappearing_seconds // 3600):
        parts.append(_("messages disappear after {hours} h").format(hours=hours))
    return " · ".join([*parts, *state_words(call, details.archived, details.pinned, details.muted_until)])
