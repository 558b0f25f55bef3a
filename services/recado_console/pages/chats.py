"""The chats, their search, and their files."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import Field

from recado_console.conversation import PAGE_SIZE, place_of, stretch_of
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View, redirect
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.people.lookup import MAX_TYPED, find_chat, list_chats
from recado_core.people.names import ChatRef
from recado_core.render.lines import Line, load_lines
from recado_core.search.engine import search
from recado_core.search.timeline import MessageFilter
from recado_core.storage.paths import file_path, scaled_image_path

LISTED = 40
MATCHING_CHATS = 5
# A sender chooses a file's stated type, so only types that a browser merely plays are passed on.
_PLAYABLE = frozenset({"audio/ogg", "audio/mpeg", "audio/mp4", "audio/aac", "audio/amr", "audio/wav"})

router = APIRouter()
PAGE = Page(router, "/chats", N_("Chats"), "chat", "main")
Number = Annotated[int, Field(ge=0, lt=2**62)]


@router.get("/chats")
def show_all(view: View, connection: Database, at: datetime | None = None, id: Number = 0) -> Response:
    rows = list_chats(connection, "", "", (at, id) if at else None, LISTED + 1)
    last = rows[LISTED - 1] if len(rows) > LISTED else None
    older = last and {"at": last.recency.isoformat(), "id": last.id}
    return view.render("chats.html", chats=_listed(connection, [ChatRef.of(row) for row in rows[:LISTED]]), older=older)


@router.get("/chats/search")
def show_found(view: View, connection: Database, q: str = "", chat: str = "", before: Number = 0) -> Response:
    if not q.strip():
        return redirect(f"/chats/{chat}" if chat else "/chats")
    party = find_chat(connection, chat, "") if chat else None
    is_a_name = not (party or before) and len(q) <= MAX_TYPED
    rows = list_chats(connection, q, view.preferences.region, None, MATCHING_CHATS) if is_a_name else []
    try:
        found = search(
            connection,
            q,
            MessageFilter(chat_ids=[party.id] if party else None),
            LISTED + 1,
            place_of(connection, before),
        )
        places, respelled, problem = found.places, found.respelled, ""
    except Refusal as refusal:
        places, respelled, problem = [], {}, str(refusal)
    lines = load_lines(connection, [place.id for place in places[:LISTED]])[::-1]
    return view.render(
        "found.html",
        q=q,
        party=party,
        chats=_listed(connection, [ChatRef.of(row) for row in rows]),
        lines=lines,
        on_disk=_on_disk(connection, lines),
        respelled=[spelling for spellings in respelled.values() for spelling in spellings],
        problem=problem,
        older=places[LISTED - 1].id if len(places) > LISTED else None,
    )


@router.get("/chats/{jid}")
def show_one(
    jid: str, view: View, connection: Database, at: Number = 0, place: Literal["first", "middle", "last"] = "middle"
) -> Response:
    party = find_chat(connection, jid, view.preferences.region)
    stretch = stretch_of(connection, party.id, at, {"first": PAGE_SIZE - 1, "middle": PAGE_SIZE // 2, "last": 0}[place])
    return view.render(
        "chat.html",
        party=party,
        facts=connection.execute("SELECT hidden, message_count FROM chat WHERE id = %s", [party.id]).fetchone(),
        stretch=stretch,
        on_disk=_on_disk(connection, stretch.lines),
    )


@router.get("/media/{number}")
def send_file(number: Number, view: View, connection: Database, settings: Config) -> Response:
    media = connection.execute("SELECT * FROM media WHERE message_id = %s AND on_disk", [number]).fetchone()
    if media is None or not file_path(settings, media.sha256).exists():
        raise Refusal(_("This file is not on the server."), HTTPStatus.NOT_FOUND)
    headers = {"Content-Security-Policy": "default-src 'none'; media-src 'self'; img-src 'self'; sandbox"}
    if media.status == "image":
        return FileResponse(scaled_image_path(settings, media.sha256), media_type="image/jpeg", headers=headers)
    stated = media.mime.partition(";")[0].strip().lower()
    mime = stated if stated in _PLAYABLE else "application/octet-stream"
    name = media.file_name or f"{media.media_type}-{number}"
    return FileResponse(file_path(settings, media.sha256), media_type=mime, filename=name, headers=headers)


@router.post("/media/{number}")
def fetch_file(number: Number, view: View, connection: Database) -> Response:
    connection.execute("SELECT request_media(%s)", [number])
    return redirect(f"{view.text('back')}#m{number}")


def _on_disk(connection: Connection, lines: list[Line]) -> set[int]:
    numbers = [line.number for line in lines if line.media_status]
    query = "SELECT array_agg(message_id) FROM media WHERE message_id = ANY (%s::bigint[]) AND on_disk"
    return set(scalar(connection, query, [numbers]) or ())


def _listed(connection: Connection, parties: list[ChatRef]) -> list[tuple[ChatRef, bool, Line | None]]:
    """Each with whether it is hidden, and its last message."""
    rows = connection.execute(
        """SELECT id, hidden, (SELECT id FROM message WHERE chat_id = chat.id ORDER BY at DESC, id DESC LIMIT 1) AS last
           FROM chat WHERE id = ANY (%s::int[])""",
        [[party.id for party in parties]],
    ).fetchall()
    hidden = {row.id for row in rows if row.hidden}
    last = {line.chat.id: line for line in load_lines(connection, [row.last for row in rows if row.last], parties)}
    return [(party, party.id in hidden, last.get(party.id)) for party in parties]
