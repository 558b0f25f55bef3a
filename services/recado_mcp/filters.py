"""Which messages a read or a search is about: from its arguments, and through its cursors."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.lookup import find_chat, find_person
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.search.timeline import MessageFilter, Position
from recado_core.text.folding import fold
from recado_mcp.cursors import Purpose, moment_at, not_a_cursor, read_cursor, seconds_of, write_cursor
from recado_mcp.dates import read_date
from recado_mcp.definition import Call

# What an agent may ask for, and the stored kinds that each covers.
KINDS: dict[str, tuple[str, ...]] = {
    "": (),
    "text": ("text",),
    "voice": ("voice", "audio"),
    "photo": ("photo",),
    "video": ("video",),
    "document": ("document",),
    "sticker": ("sticker",),
    "location": ("location",),
    "contact": ("contact",),
    "poll": ("poll",),
    "business": ("business",),
    "notice": ("notice",),
    "call": ("call",),
    "event": ("event",),
    "link": (),  # any message that holds one
}
# In a cursor, these share one number.
_FROM_ME, _MENTIONS_ME, _IN_GROUPS, _IN_DIRECT_CHATS = 1, 2, 4, 8


@dataclass(frozen=True)
class Filters:
    chat: ChatRef | None = None
    sender: ChatRef | None = None
    from_me: bool = False
    kind: str = ""
    after: datetime | None = None
    before: datetime | None = None
    mentions_me: bool = False
    in_groups: bool | None = None

    @classmethod
    def typed(
        cls, call: Call, connection: Connection, *, chat: str, after: str, before: str, sender: str = "", kind: str = ""
    ) -> Self:
        start, end = date_of(call, after), date_of(call, before, is_end=True)
        if start and end and start >= end:
            sentence = _(
                "`{after}` must be earlier than `{before}`. For one whole day, give the next day as `{before}`."
            )
            raise Refusal(sentence.format(after=call.name_of("after"), before=call.name_of("before")))
        region = call.preferences.region
        from_me = fold(sender.strip()) in ("me", "eu")
        author = find_person(connection, sender, region) if sender.strip() and not from_me else None
        if author and author.is_self:
            author, from_me = None, True
        return cls(chat_to_read(call, connection, chat) if chat.strip() else None, author, from_me, kind, start, end)

    @classmethod
    def resumed(
        cls, call: Call, connection: Connection, cursor: str, purpose: Purpose, chat: str
    ) -> tuple[Self, Position]:
        """A cursor holds its filters, so `7d` does not drift between pages, and it is enough by itself."""
        at, number, chat_id, sender_id, flags, kind, after, before = read_cursor(cursor, purpose, 8)
        if kind >= len(KINDS):
            raise not_a_cursor()
        filters = cls(
            chat=None if chat.strip() else party_in_cursor(connection, "chat", chat_id),
            sender=party_in_cursor(connection, "person", sender_id),
            from_me=bool(flags & _FROM_ME),
            mentions_me=bool(flags & _MENTIONS_ME),
            in_groups=bool(flags & _IN_GROUPS) if flags & (_IN_GROUPS | _IN_DIRECT_CHATS) else None,
            kind=list(KINDS)[kind],
            after=moment_at(after) if after else None,
            before=moment_at(before) if before else None,
        )
        if chat.strip():  # a merge may have given it another id since
            filters = replace(filters, chat=chat_to_read(call, connection, chat))
        return filters, Position(moment_at(at), number)

    def cursor(self, purpose: Purpose, at: datetime, number: int, query: str = "") -> str:
        parties = (party.id if party else 0 for party in (self.chat, self.sender))
        period = map(seconds_of, (self.after, self.before))
        flags = self.from_me * _FROM_ME | self.mentions_me * _MENTIONS_ME
        flags |= {None: 0, True: _IN_GROUPS, False: _IN_DIRECT_CHATS}[self.in_groups]
        return write_cursor(
            purpose, seconds_of(at), number, *parties, flags, list(KINDS).index(self.kind), *period, text=query
        )

    def selection(self, call: Call) -> MessageFilter:
        chat_ids = [self.chat.id] if self.chat else call.token.chat_ids
        return MessageFilter(
            chat_ids, self.sender, self.from_me, KINDS[self.kind], self.after, self.before, self.in_groups
        )

    @property
    def known(self) -> list[ChatRef]:
        return [party for party in (self.chat, self.sender) if party]

    @property
    def subject(self) -> str:
        return self.chat.title if self.chat else _("All chats")


def chat_to_read(call: Call, connection: Connection, typed: str) -> ChatRef:
    return find_chat(connection, typed, call.preferences.region, prefer_exact=True)


def date_of(call: Call, typed: str, *, is_end: bool = False) -> datetime | None:
    return read_date(typed, datetime.now(call.zone), call.preferences.region, is_end=is_end) if typed.strip() else None


def party_in_cursor(connection: Connection, table: str, party_id: int) -> ChatRef | None:
    if not party_id:
        return None
    row: Any = connection.execute(f"SELECT {CHAT_COLUMNS} FROM {table} WHERE id = %s::bigint", [party_id]).fetchone()
    if row is None:
        raise not_a_cursor()
    return ChatRef.of(row)
