"""The search_messages tool: exact search, and listing by filter."""

from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, WithJsonSchema

from recado_core.db.connection import Connection, as_array
from recado_core.errors import Refusal
from recado_core.i18n import _, ngettext
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.render.file_text import add_passages
from recado_core.render.lines import load_lines
from recado_core.search.engine import HitCount, SearchResult, count_hits, search
from recado_core.search.query import Query
from recado_core.search.timeline import Position
from recado_core.search.unsearched import Unsearched, count_unsearched
from recado_core.text.escaping import escape_quoted
from recado_core.text.words import words_of
from recado_mcp.cursors import text_in_cursor
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import KINDS, Filters
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import LONGEST_HIT, Cursor, Limit, Messages, PageBuilder, assemble, heading, next_page_hint
from recado_mcp.tools.reading import After, AnyChat, Before

_KIND_SPELLINGS = {"audio": "voice", "transcript": "voice", "image": "photo", "file": "document", "pdf": "document"}
_SPELLINGS_SHOWN = 10
_MISSED = frozenset({"missed", "perdida", "perdidas"})
_CHATS_SHOWN = 15
_CHAT_TYPES = {"type": "string", "enum": ["direct", "groups"]}
_KIND_NAMES = [kind for kind in KINDS if kind]


def _known_kind(typed: str) -> str:
    kind = _KIND_SPELLINGS.get(typed.strip().lower(), typed.strip().lower())
    if kind not in KINDS:
        raise ValueError(_("it must be one of: {kinds}").format(kinds=", ".join(_KIND_NAMES)))
    return kind


Sender = Annotated[str, Field(description="Only what this person wrote, in groups too: a name, a number, or `me`.")]


class SearchMessages(Arguments):
    query: str = ""
    """Words that must all occur. Also "exact phrase", a OR b, -without, prefix*, @name. Accents, plurals, verb forms,
    diminutives, abbreviations (apto) and amounts (495k, 495 mil) match by themselves. Optional with a filter."""
    chat: AnyChat = ""
    sender: Sender = ""
    after: After = ""
    before: Before = ""
    kind: Annotated[str, AfterValidator(_known_kind), Field(json_schema_extra={"enum": [*_KIND_NAMES]})] = ""
    """Only this kind of message. `voice` is any audio. With `call`, the query `missed` works."""
    chats: Annotated[Literal["", "direct", "groups"], WithJsonSchema(_CHAT_TYPES)] = ""
    """Only direct chats, or only groups."""
    mentions_me: bool = False
    """Only messages that @mention the owner."""
    limit: Limit = 20
    cursor: Cursor = ""


@dataclass(kw_only=True)
class Hits(Messages):
    total: int  # on all pages
    total_is_exact: bool  # otherwise there are more
    unsearched: int  # files in the same selection that it could not look into; 500 stands for more too


@tool("Search messages")
def search_messages(call: Call, arguments: SearchMessages) -> Hits:
    """Find every WhatsApp (zap, wpp) message with certain words, or list those of a sender or kind, or that mention the
    owner. It gives the newest hits, oldest first, and a total. Use a few telling words, in the chats' language.
    It looks inside voice notes, documents, scans and photos too.
    """
    with call.database() as connection:
        filters, typed, beyond = _request(call, connection, arguments)
        selection = filters.selection(call)
        if filters.kind == "call" and not _MISSED.isdisjoint(words_of(typed)):  # a call has no words of its own
            selection = replace(selection, missed_calls=True)
        words = "" if selection.missed_calls else typed
        found = search(
            connection,
            words,
            selection,
            arguments.limit + 1,
            beyond,
            mentions_me=filters.mentions_me,
            has_link=filters.kind == "link",
        )
        page = PageBuilder(call, with_chat=filters.chat is None, longest=LONGEST_HIT, query=found.query)
        numbers = [position.id for position in found.positions[: arguments.limit]]
        hits = load_lines(connection, numbers, filters.known)
        add_passages(connection, hits, found.query.required)
        page.fill(reversed(hits))

        edge = page.lines[-1] if page.lines and len(found.positions) > len(page.lines) else None
        count = HitCount(len(page.lines))
        if edge or beyond:
            count = count_hits(connection, found.query, selection, found.positions)
        summary = _summary(connection, count, with_chats=not beyond)
        unsearched = count_unsearched(connection, selection) if words else Unsearched()
        notes = bridge_notes(call) + _spelling_notes(found) + unsearched.notes(call.offers("around"))
        notes += outage_notes(
            call, connection, edge.at if edge else filters.after, beyond.at if beyond else filters.before
        )
        if not edge and (filters.after or filters.before or not page.lines):
            notes += start_notes(call, connection, selection)

    lines = page.in_order()
    cursor = filters.cursor("search", edge.at, edge.number, typed) if edge else None
    body = [*(page.texts[line.number] for line in lines), summary] if lines else [_no_match(call, words)]
    if lines and not beyond and call.offers("around"):
        body.append(_("For a hit's context, call read_messages with its number as `around`."))
    if cursor:
        body.append(next_page_hint(call, _("Older hits"), "search_messages", cursor))
    return Hits(
        text=assemble(heading(call, filters.subject), notes, *body),
        notes=notes,
        cursor=cursor,
        messages=lines,
        chat=filters.chat,
        continuations=page.continuations,
        total=count.total,
        total_is_exact=count.is_exact,
        unsearched=unsearched.total,
    )


def _request(call: Call, connection: Connection, arguments: SearchMessages) -> tuple[Filters, str, Position | None]:
    """Return the filters, the query and where to go on from, out of the arguments or their cursor."""
    typed = arguments.query.strip()
    if arguments.cursor.strip():
        filters, beyond = Filters.resumed(call, connection, arguments.cursor, "search", arguments.chat)
        return filters, typed or text_in_cursor(arguments.cursor), beyond
    filters = replace(
        Filters.typed(call, connection, **arguments.model_dump(include={"chat", "sender", "after", "before", "kind"})),
        mentions_me=arguments.mentions_me,
        in_groups=arguments.chats == "groups" if arguments.chats else None,
    )
    if filters == Filters() and not Query.parse(typed).required:
        raise Refusal(
            _("There is nothing to search for. Give a word to find, or a filter such as `chat`, `sender` or `kind`."),
            HTTPStatus.UNPROCESSABLE_ENTITY,
        )
    return filters, typed, None


def _summary(connection: Connection, count: HitCount, with_chats: bool) -> str:
    if not count.is_exact:
        return _("More than {count} messages match.").format(count=count.total)
    total = ngettext("{count} message matches.", "{count} messages match.", count.total).format(count=count.total)
    if len(count.by_chat) < 2 or not with_chats:
        return total
    shown = list(count.by_chat)[:_CHATS_SHOWN]
    rows = connection.execute(f"SELECT {CHAT_COLUMNS} FROM chat WHERE id = ANY (%s::int[])", [as_array(shown)])
    labels = {row.id: ChatRef.of(row).label for row in rows}
    chats = [f"{labels[chat]} ×{count.by_chat[chat]}" for chat in shown if chat in labels]
    listed = _("They are in {count} chats: {chats}").format(count=len(count.by_chat), chats="; ".join(chats))
    return f"{total} {listed}{'; …' * (len(count.by_chat) > len(shown))}"


def _no_match(call: Call, typed: str) -> str:
    if not typed:
        return _("No message matches.")
    if call.offers("search_by_meaning"):
        return _("No message matches. If it may have been said in other words, call search_by_meaning.")
    return _("No message matches. Try fewer or other words.")


def _spelling_notes(found: SearchResult) -> list[str]:
    return [
        _("No exact match for {word}, so these hits are for near spellings: {spellings}.").format(
            word=escape_quoted(word), spellings=", ".join([*spellings[:_SPELLINGS_SHOWN], f"{word}…"])
        )
        for word, spellings in found.respelled.items()
    ]
