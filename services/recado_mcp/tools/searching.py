"""search_messages."""

from typing import Annotated

from pydantic import AfterValidator, Field

from recado_core.i18n import _
from recado_core.render.lines import load_lines
from recado_core.search.engine import Found, search
from recado_core.text.escaping import escape_quoted
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import KINDS, Filters
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import LONGEST_HIT, Cursor, Limit, Messages, PageBuilder, assemble, heading, next_page_hint
from recado_mcp.tools.reading import After, AnyChat, Before

_KIND_SPELLINGS = {"audio": "voice", "transcript": "voice", "image": "photo", "file": "document", "pdf": "document"}
_SPELLINGS_SHOWN = 10
_KIND_NAMES = [kind for kind in KINDS if kind]


def _known_kind(typed: str) -> str:
    kind = _KIND_SPELLINGS.get(typed.strip().lower(), typed.strip().lower())
    if kind not in KINDS:
        raise ValueError(_("it must be one of: {kinds}").format(kinds=", ".join(_KIND_NAMES)))
    return kind


class SearchMessages(Arguments):
    query: str
    """Words that must all occur, in any order, or a "phrase in quotes". OR between two takes either.
    Case, accents and plurals do not matter. Numbers, prices, parts of links and emoji work too."""
    chat: AnyChat = ""
    sender: str = ""
    """Only what this person wrote, in groups too: a name, a number, or `me` for the owner."""
    after: After = ""
    before: Before = ""
    kind: Annotated[str, AfterValidator(_known_kind), Field(json_schema_extra={"enum": [*_KIND_NAMES]})] = ""
    """Only this kind of message. `voice` is any audio."""
    limit: Limit = 20
    cursor: Cursor = ""


@tool("Search messages")
def search_messages(call: Call, arguments: SearchMessages) -> Messages:
    """Search WhatsApp (zap, wpp) for what someone said: texts, captions, file names and voice note transcripts.
    Use a few telling words, in the language of the chats. It gives the newest hits, oldest first, and tries near
    spellings if there are none. For a hit's context, call {read_messages} with its number as `around`.
    """
    with call.database() as connection:
        if arguments.cursor.strip():
            filters, beyond = Filters.resumed(call, connection, arguments.cursor, "search", arguments.chat)
        else:
            typed = arguments.model_dump(include={"chat", "sender", "after", "before", "kind"})
            filters, beyond = Filters.typed(call, connection, **typed), None
        selection = filters.selection(call)
        found = search(connection, arguments.query, selection, arguments.limit + 1, beyond)
        sheet = PageBuilder(call, with_chat=filters.chat is None, longest=LONGEST_HIT, query=found.query)
        numbers = [place.id for place in found.places[: arguments.limit]]
        sheet.fill(reversed(load_lines(connection, numbers, filters.known)))

        edge = sheet.lines[-1] if sheet.lines and len(found.places) > len(sheet.lines) else None
        notes = bridge_notes(call) + _spelling_notes(found)
        notes += outage_notes(
            call, connection, edge.at if edge else filters.after, beyond.at if beyond else filters.before
        )
        if not edge and (filters.after or filters.before or not sheet.lines):
            notes += start_notes(call, connection, selection)

    lines = sheet.in_order()
    cursor = filters.cursor("search", edge.at, edge.number) if edge else None
    body = [sheet.texts[line.number] for line in lines] or [
        _("No message matches. Try fewer or other words. Audio that has no transcript yet is not searched.")
    ]
    if lines and call.offers("around"):
        body.append(_("For a hit's context, call read_messages with its number as `around`."))
    if cursor:
        body.append(next_page_hint(call, _("Older hits, with the same search"), "search_messages", cursor))
    return Messages(
        text=assemble(heading(call, filters.subject), notes, *body),
        notes=notes,
        cursor=cursor,
        messages=lines,
        chat=filters.chat,
        continuations=sheet.continuations,
    )


def _spelling_notes(found: Found) -> list[str]:
    return [
        _("No exact match for {word}, so these hits are for near spellings: {spellings}.").format(
            word=escape_quoted(word), spellings=", ".join([*spellings[:_SPELLINGS_SHOWN], f"{word}…"])
        )
        for word, spellings in found.respelled.items()
    ]
