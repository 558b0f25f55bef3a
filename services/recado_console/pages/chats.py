"""Pages that list, search and show chats."""

from datetime import date, datetime
from typing import Literal

from fastapi import APIRouter, Response

from recado_console.conversation import PAGE_SIZE, message_page, number_on_day, position_of
from recado_console.highlighting import Highlighter
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page, redirect
from recado_console.pages import files
from recado_console.pages.files import Number
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.people.lookup import MAX_TYPED, find_chat, list_chats
from recado_core.people.names import ChatRef
from recado_core.render.file_text import add_passages
from recado_core.render.lines import Line, load_lines
from recado_core.search.engine import search
from recado_core.search.timeline import MessageFilter
from recado_core.search.unsearched import count_unsearched
from recado_semantic.client import coverage_notes, rank_by_meaning
from recado_semantic.protocol import SearchRequest

LISTED = 40
MATCHING_CHATS = 5
CLOSEST = 20

router = APIRouter()
router.include_router(files.router)
PAGE = Page(router, "/chats", N_("Chats"), "chat", "main")


@router.get("/chats")
def show_all(ctx: Context, connection: Database, at: datetime | None = None, id: Number = 0) -> Response:
    rows = list_chats(connection, "", "", (at, id) if at else None, LISTED + 1)
    last = rows[LISTED - 1] if len(rows) > LISTED else None
    older = last and {"at": last.recency.isoformat(), "id": last.id}
    return ctx.render(
        "chats.html", chats=_chat_rows(connection, [ChatRef.of(row) for row in rows[:LISTED]]), older=older
    )


@router.get("/chats/search")
def show_found(
    ctx: Context,
    connection: Database,
    settings: Config,
    q: str = "",
    chat: str = "",
    before: Number = 0,
    by: Literal["", "words", "meaning"] = "",
) -> Response:
    """Search for exact words, and by meaning if asked to or if they find nothing."""
    if not q.strip():
        return redirect(f"/chats/{chat}" if chat else "/chats")
    party = find_chat(connection, chat, "") if chat else None
    is_a_name = not (party or before) and len(q) <= MAX_TYPED
    rows = list_chats(connection, q, ctx.preferences.region, None, MATCHING_CHATS) if is_a_name else []
    selection = MessageFilter(chat_ids=[party.id] if party else None)
    numbers, spellings, notes, problem, by_meaning = [], [], [], "", by == "meaning"
    clauses, starts = [], {}
    try:
        if not by_meaning:
            found = search(connection, q, selection, LISTED + 1, position_of(connection, before))
            numbers = [position.id for position in found.positions]
            clauses = found.query.required
            spellings = [spelling for near in found.respelled.values() for spelling in near]
            by_meaning = not (by or numbers or rows or before)
        if by_meaning:
            ranking = rank_by_meaning(settings, SearchRequest(q, selection, CLOSEST, ctx.preferences.locale))
            numbers, notes = [line.number for line in ranking.lines], coverage_notes(settings, ranking)
            starts = {line.number: line.start for line in ranking.lines}
            if numbers and not by:
                notes.insert(0, _("No message has those words, so these are the closest in meaning."))
    except Refusal as refusal:
        problem = str(refusal)
    lines = sorted(load_lines(connection, numbers[:LISTED]), key=lambda line: numbers.index(line.number))
    add_passages(connection, lines, clauses, starts)
    return ctx.render(
        "found.html",
        q=q,
        party=party,
        chats=_chat_rows(connection, [ChatRef.of(row) for row in rows]),
        lines=lines,
        on_disk=_on_disk(connection, lines),
        respelled=spellings,
        highlighter=Highlighter.of([q, *spellings]),
        problem=problem,
        unsearched=count_unsearched(connection, selection).notes(with_numbers=False),
        older=numbers[LISTED - 1] if len(numbers) > LISTED else None,
        by_meaning=by_meaning,
        notes=notes,
    )


@router.get("/chats/{jid}")
def show_one(
    jid: str,
    ctx: Context,
    connection: Database,
    at: Number = 0,
    place: Literal["first", "middle", "last"] = "middle",
    day: str = "",
    q: str = "",
) -> Response:
    party = find_chat(connection, jid, ctx.preferences.region)
    if day and (number := number_on_day(connection, party.id, _parse_day(day), ctx.preferences.zone)):
        return redirect(f"/chats/{party.jid}?at={number}#m{number}")
    after = {"first": PAGE_SIZE - 1, "middle": PAGE_SIZE // 2, "last": 0}[place]
    messages = message_page(connection, party.id, at, after)
    facts = connection.execute(
        """SELECT hidden, message_count, EXISTS (SELECT FROM blocked_address WHERE chat_id = chat.id) AS is_blocked
           FROM chat WHERE id = %s""",
        [party.id],
    ).fetchone()
    return ctx.render(
        "chat.html",
        party=party,
        facts=facts,
        messages=messages,
        on_disk=_on_disk(connection, messages.lines),
        highlighter=Highlighter.of([q]),
    )


def _parse_day(day: str) -> date:
    try:
        return date.fromisoformat(day)
    except ValueError:
        raise Refusal(_("That is not a date. Choose one from the calendar.")) from None


def _on_disk(connection: Connection, lines: list[Line]) -> set[int]:
    numbers = [line.number for line in lines if line.media_status]
    query = "SELECT array_agg(message_id) FROM media WHERE message_id = ANY (%s::bigint[]) AND on_disk"
    return set(scalar(connection, query, [numbers]) or ())


def _chat_rows(connection: Connection, parties: list[ChatRef]) -> list[tuple[ChatRef, bool, Line | None]]:
    """Pair each chat with whether it is hidden, and with its last message."""
    rows = connection.execute(
        """SELECT id, hidden, (SELECT id FROM message WHERE chat_id = chat.id ORDER BY at DESC, id DESC LIMIT 1) AS last
           FROM chat WHERE id = ANY (%s::int[])""",
        [[party.id for party in parties]],
    ).fetchall()
    hidden = {row.id for row in rows if row.hidden}
    last = {line.chat.id: line for line in load_lines(connection, [row.last for row in rows if row.last], parties)}
    return [(party, party.id in hidden, last.get(party.id)) for party in parties]
