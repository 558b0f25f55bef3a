"""Finding the chat, or the person, that someone typed: a name, a phone number or a JID."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal

from psycopg.rows import class_row

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import (
    is_group,
    is_phone,
    looks_like_number,
    number_patterns,
    parse_jid,
    parse_phone,
)
from recado_core.people.names import CHAT_COLUMNS, SELF_CHOSEN, ChatRef, ChatRow
from recado_core.text.characters import storable
from recado_core.text.escaping import clipped, escape_quoted
from recado_core.text.folding import fold
from recado_core.text.words import PHONE_DIGITS, digits_of, words_of

MAX_TYPED = 200
_CANDIDATES_SHOWN = 12
_WORDS_FOR_ONESELF = frozenset({"me", "eu"})
_GROUP_MARK = re.compile(r"\s*\((group|grupo)\)$")
_NAME_PART = re.compile(r"[^\W_]+|[\u2600-\u27bf\U0001f000-\U0001faff]")
_NAME_HOLDS_WORDS = "name_key LIKE ALL (ARRAY(SELECT folded(unnest(%(words)s::text[]))))"

# Whether the reader has reason to know of a row of `chat`. Someone met only in a hidden group has one too.
_IS_LISTED = """(
    message_count > 0 OR saved_name IS NOT NULL OR is_group OR is_self
    OR EXISTS (SELECT FROM membership WHERE person_id = chat.id OFFSET 0)
    OR EXISTS (SELECT FROM message WHERE sender_id = chat.id AND sender_id <> chat_id OFFSET 0)
)"""

_Table = Literal["chat", "person"]
_IS_KNOWN = {"chat": "message_count > 0 OR saved_name IS NOT NULL AS is_known", "person": "true AS is_known"}


@dataclass(frozen=True, kw_only=True)
class ListedChat(ChatRow):
    message_count: int
    first_at: datetime | None
    last_at: datetime | None
    last_in_at: datetime | None
    last_out_at: datetime | None
    archived: bool
    pinned: bool
    muted_until: datetime | None
    recency: datetime


@dataclass(frozen=True)
class _Match(ChatRow):
    is_known: bool = True  # a real chat or contact, and not only someone who spoke in a group
    is_exact: bool = True


class NoSuchChat(Refusal):
    """Nothing matches. `jid` is the address that was typed, if it was a whole one."""

    def __init__(self, typed: str, jid: str | None = None) -> None:
        sentence = _("No chat or contact matches {typed}. Try part of the name, or the number with its area code.")
        super().__init__(sentence.format(typed=escape_quoted(clipped(typed, 80))), HTTPStatus.NOT_FOUND, "no_such_chat")
        self.jid = jid


class AmbiguousChat(Refusal):
    def __init__(self, typed: str, candidates: Sequence[ChatRef]) -> None:
        lines = [
            _("{typed} matches {count} chats or contacts. Repeat with the number or address of the one meant:").format(
                typed=escape_quoted(clipped(typed, 80)), count=len(candidates)
            ),
            *(f"- {candidate.title}" for candidate in candidates[:_CANDIDATES_SHOWN]),
        ]
        if any(candidate.label.startswith(SELF_CHOSEN) for candidate in candidates):
            lines.append(_("A name after ~ was chosen by that person, who is not in the address book."))
        shown = [asdict(candidate) for candidate in candidates[:_CANDIDATES_SHOWN]]
        super().__init__("\n".join(lines), HTTPStatus.CONFLICT, "ambiguous", candidates=shown)
        self.typed, self.candidates = typed, candidates


def find_chat(
    connection: Connection, typed: str, region: str, *, prefer_exact: bool = False, for_agent: bool = False
) -> ChatRef:
    """Return the one chat that fits, or raise `AmbiguousChat` or `NoSuchChat`.

    With `prefer_exact`, a contact saved under just that name wins. It is for reads, where a wrong guess does no harm.
    With either option, nobody is found who is known only from a group that the connection does not see.
    """
    return _find(connection, "chat", typed, region, prefer_exact, listed_only=prefer_exact or for_agent)


def find_person(connection: Connection, typed: str, region: str) -> ChatRef:
    """Find an author of messages as `find_chat` does, so those who only spoke in a group count too."""
    return _find(connection, "person", typed, region, prefer_exact=True, listed_only=True)


def resolve_jid(connection: Connection, typed: str, region: str) -> str:
    """Return the address of the chat that was typed, or of a whole number that has no chat yet."""
    try:
        return find_chat(connection, typed, region).jid
    except NoSuchChat as missing:
        if missing.jid is None:
            raise
        return missing.jid


def title_of(connection: Connection, jid: str) -> str:
    """Return the title of the chat under an address, or of the bare address if it has none."""
    known = _by_address(connection, "chat", jid)
    return ChatRef.of(known[0] if len(known) == 1 else ChatRow(0, jid)).title if known or is_phone(jid) else jid


def list_chats(
    connection: Connection, query: str, region: str, before: tuple[datetime, int] | None, limit: int
) -> list[ListedChat]:
    """Return the chats, latest first, whose name or number holds the query. Page by the last one's (`recency`, `id`).

    With a query, contacts that have no messages yet, and people known only from a group, come too, last.
    """
    query = _cleaned(query).removeprefix(SELF_CHOSEN)
    recency, wanted = "last_at", "last_at IS NOT NULL"
    values: dict[str, Any] = dict(zip(("at", "id"), before or (), strict=False))
    if query:
        recency = "coalesce(last_at, 'epoch')"
        wanted = f"({_NAME_HOLDS_WORDS}"
        if jid := parse_jid(query) or parse_phone(query, region):
            wanted += " OR id IN (SELECT chat_id FROM address WHERE key = (SELECT match_key(%(jid)s)))"
        if not any(character.isalpha() for character in query) and digits_of(query):
            wanted += " OR jid LIKE ANY (%(numbers)s)"
        wanted += f") AND {_IS_LISTED} AND (message_count > 0 OR NOT is_group OR name IS NOT NULL)"
        values |= {"words": _like_patterns(query), "jid": jid, "numbers": number_patterns(digits_of(query), "%")}
    return (
        connection.cursor(row_factory=class_row(ListedChat))
        .execute(
            f"""SELECT {CHAT_COLUMNS}, message_count, first_at, last_at, last_in_at, last_out_at, archived, pinned,
                muted_until, {recency} AS recency
            FROM chat WHERE {wanted} {f"AND ({recency}, id) < (%(at)s, %(id)s)" if before else ""}
            ORDER BY {recency} DESC, id DESC LIMIT {limit:d}""",
            values,
        )
        .fetchall()
    )


def _find(
    connection: Connection, table: _Table, typed: str, region: str, prefer_exact: bool, listed_only: bool
) -> ChatRef:
    typed = _cleaned(typed)
    if not typed:
        raise Refusal(_("Name the chat, by a name or a phone number."))
    # A title of ours ends with its address.
    address = typed.rpartition(" · ")[2]
    jid = parse_jid(address) or parse_phone(address, region)
    if jid:
        rows = _by_address(connection, table, jid)
    elif fold(typed) in _WORDS_FOR_ONESELF:
        rows = _matching(connection, f"SELECT {CHAT_COLUMNS} FROM {table} WHERE is_self")
    elif looks_like_number(typed) and len(digits_of(typed)) >= PHONE_DIGITS:
        rows = _by_last_digits(connection, table, digits_of(typed))
    else:
        rows = _by_name(connection, table, typed)
        if prefer_exact:
            rows = _saved_exactly_as(typed, rows) or rows
    if listed_only and (table == "person" or not all(row.is_known for row in rows)):
        query = f"SELECT id FROM chat WHERE id = ANY (%s::int[]) AND NOT {_IS_LISTED}"
        unlisted = {row.id for row in connection.execute(query, [[row.id for row in rows]])}
        rows = [row for row in rows if row.id not in unlisted]
    if not rows:
        raise NoSuchChat(typed, jid)
    if len(rows) > 1:
        raise AmbiguousChat(typed, [ChatRef.of(row) for row in rows])
    return ChatRef.of(rows[0])


def _matching(connection: Connection, query: str, params: Any = None) -> list[_Match]:
    return connection.cursor(row_factory=class_row(_Match)).execute(query, params).fetchall()


def _cleaned(typed: str) -> str:
    if len(typed) > MAX_TYPED:
        raise Refusal(_("A name or number can have {count} characters at most.").format(count=MAX_TYPED))
    return " ".join(storable(typed).split())


def _by_address(connection: Connection, table: _Table, jid: str) -> list[_Match]:
    """Find the very address, else its variants, such as the number without Brazil's ninth digit."""
    rows = _matching(
        connection,
        f"""SELECT DISTINCT ON (id) party.*, address.jid = %(jid)s AS is_exact
            FROM {"address" if table == "chat" else "person_address"} address,
                LATERAL (SELECT {CHAT_COLUMNS}, {_IS_KNOWN[table]} FROM {table} WHERE id = chat_id OFFSET 0) party
            WHERE key = (SELECT match_key(%(jid)s)) ORDER BY id, is_exact DESC""",
        {"jid": jid},
    )
    rows = [row for row in rows if row.is_known] or rows
    return [row for row in rows if row.is_exact] or rows


def _by_last_digits(connection: Connection, table: _Table, digits: str) -> list[_Match]:
    query = f"SELECT {CHAT_COLUMNS}, {_IS_KNOWN[table]} FROM {table} WHERE jid LIKE ANY (%s) ORDER BY id"
    return _matching(connection, query, [number_patterns(digits)])


def _by_name(connection: Connection, table: _Table, typed: str) -> list[_Match]:
    """Find those with a word that starts as each typed one does, narrowed only where one is plainly meant."""
    name = _GROUP_MARK.sub("", typed.removeprefix(SELF_CHOSEN)) or typed
    conditions = [_NAME_HOLDS_WORDS]
    if typed.startswith(SELF_CHOSEN):
        conditions.append("saved_name IS NULL AND NOT is_group(jid)")
    if _GROUP_MARK.search(typed):
        conditions.append("is_group(jid)")
    rows = _matching(
        connection,
        f"""SELECT {CHAT_COLUMNS}, {_IS_KNOWN[table]} FROM {table} WHERE {" AND ".join(conditions)}
            ORDER BY saved_name IS NULL, name_key, id""",
        {"words": _like_patterns(name)},
    )
    wanted = words_of(name)
    fitting = [
        (row, words)
        for row in rows
        for words in [words_of(row.name or "")]
        if all(any(word.startswith(start) for word in words) for start in wanted)
    ]
    # Someone who only spoke in a group is no rival to a real chat or contact.
    return _plainly_meant([pair for pair in fitting if pair[0].is_known] or fitting, wanted)


def _saved_exactly_as(typed: str, rows: list[_Match]) -> list[_Match]:
    """Keep the contacts whose whole saved name was typed. An emoji in a name may be left out."""

    def spelled(name: str) -> list[str]:
        return [word for word in words_of(name) if word.isalnum()]

    return [row for row in rows if row.saved_name and spelled(row.saved_name) == spelled(typed)]


def _plainly_meant(fitting: list[tuple[_Match, list[str]]], wanted: list[str]) -> list[_Match]:
    """Narrow matches to whole words and names. A self-chosen name never prevails over one from the address book."""

    def narrowed(to: list[tuple[_Match, list[str]]]) -> list[tuple[_Match, list[str]]]:
        loses_a_contact = any(row.saved_name for row, _words in fitting) and not any(row.saved_name for row, _w in to)
        return fitting if loses_a_contact or not to else to

    fitting = narrowed([(row, words) for row, words in fitting if set(wanted) <= set(words)])
    # `Ana` may well mean Ana Souza, though someone is saved as just that.
    if len(wanted) > 1 or all(is_group(row.jid) for row, _words in fitting):
        fitting = narrowed([(row, words) for row, words in fitting if words == wanted])
    return [row for row, _words in fitting]


def _like_patterns(name: str) -> list[str]:
    """Return a pattern for each run of letters, digits or emoji: folding could turn other signs into wildcards."""
    return [f"%{word}%" for word in _NAME_PART.findall(name)] or [""]
