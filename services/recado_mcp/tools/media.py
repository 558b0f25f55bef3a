"""The get_media tool. A worker does the fetching and the reading; this only asks, and waits a while."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any

from pydantic import Field

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import N_, _, ngettext
from recado_core.render.lines import Line
from recado_core.search.passages import Passage, best_passages, page_span, pages_of
from recado_core.search.query import Query
from recado_core.status.speech import speech_status
from recado_core.storage.paths import scaled_image_path
from recado_mcp.definition import Arguments, Call, MessageNumber, tool
from recado_mcp.notes import bridge_notes
from recado_mcp.pages import Read, Source, assemble, heading
from recado_mcp.parts import Part, load_line, read_part, show_passages

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_SECONDS_TO_ANSWER = 4
_MOST_PASSAGES = 5
_MEDIA = """SELECT status, sha256, media_type, is_cut, is_uncertain, is_unfinished, scanned_pages, ocr_pending
            FROM media WHERE message_id = %s"""
_WITH_A_FILE = frozenset({"voice", "audio", "photo", "video", "document", "sticker"})

_LOST = {
    "expired": (
        N_(
            "WhatsApp no longer keeps this file. If the phone still has it, the owner can forward it to their own chat."
        ),
        HTTPStatus.GONE,
    ),
    "removed": (
        N_("This file is no longer on the server, which keeps only its text. Open it on the phone."),
        HTTPStatus.GONE,
    ),
    "absent": (N_("This message came without its file. It may still be on the phone."), HTTPStatus.GONE),
    "failed": (N_("This file could not be fetched or read. Open it on the phone."), HTTPStatus.UNPROCESSABLE_ENTITY),
    "unsupported": (
        N_(
            "Recado reads photos, audio, PDF, Word (.docx), spreadsheets, slides and text files. This is none of "
            "them, or it has a password. "
            "Open it on the phone."
        ),
        HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    ),
}


class GetMedia(Arguments):
    message: MessageNumber
    """The message's number, such as 4812 for #4812."""
    query: str = ""
    """Give only the passages that have most of these words, with their pages."""
    page: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """Give only this page, sheet or slide, from 1. A scanned page comes as an image too."""


@dataclass(kw_only=True)
class Media(Read):
    message: Line
    is_ready: bool  # if not, the work goes on, and the same call gives the outcome later
    content: str  # the transcript, or the text that a machine read; `cursor` leads read_messages to the rest
    image: str | None = None  # a JPEG, in base64
    pages: int | None = None  # how many a document has
    passages: list[Passage] = field(default_factory=list)  # for `query`, best first


@tool("Get media")
def get_media(call: Call, arguments: GetMedia) -> Media:
    """Open what a WhatsApp (zap, wpp) message carries: a photo, sticker or scan as an image, the text of a document or
    spreadsheet, or the transcript of any voice note, audio or video, however old. If it takes long, call again.
    """
    number, query = arguments.message, Query.parse(arguments.query)
    with call.database() as connection:
        refuse_if_empty(line := load_line(connection, number))
        media = connection.execute(_MEDIA, [number]).fetchone()
        if media and (media.is_unfinished or media.status not in ("transcript", "no_speech", "document", "image")):
            connection.execute("SELECT ask_for_media(%s::bigint)", [number])
    media = _wait_for(call, _MEDIA, [number], lambda media: not media or not _is_coming(media, arguments))
    with call.database() as connection:
        refuse_if_empty(line := load_line(connection, number))
        if media.status in _LOST:
            raise unavailable(media.status)
        if media.status == "off":
            raise Refusal(speech_status(connection).sentence, HTTPStatus.CONFLICT)
        whole: str = scalar(connection, "SELECT text FROM media WHERE message_id = %s", [number]) or ""
        is_ready = media.status != "paused" and not _is_coming(media, arguments)
        page = _checked_page(arguments.page, media, whole) if is_ready or whole else 0
        passages = _passages(whole, query, page)
        part = _part(call, connection, line, whole, page, passages if query.clauses and whole else None)
        notes = bridge_notes(call) + _notes_on(connection, media, is_ready, bool(whole.strip()))
    image = _photo(call, media.sha256) if media.status == "image" else None
    shown_page = page or (passages[0].page if passages else 1)
    if media.status == "document" and shown_page in media.scanned_pages:
        image, is_drawn = _page_image(call, number, shown_page)
        is_ready &= is_drawn
        notes.append(_scan_note(shown_page, len(media.scanned_pages), bool(image)))
    return Media(
        text=assemble(heading(call, line.chat.title), notes, part.text),
        status=HTTPStatus.OK if is_ready else HTTPStatus.ACCEPTED,
        notes=notes,
        cursor=part.cursor,
        message=line,
        is_ready=is_ready,
        content=part.content if whole else "",
        image=image,
        pages=len(pages_of(whole)) if media.status == "document" else None,
        passages=passages,
    )


def _is_coming(media: Any, arguments: GetMedia) -> bool:
    """Whether a worker has yet to read what the call asks for. A photo, or a later scanned page, is shown unread."""
    if media.status == "waiting" or not media.is_unfinished:
        return bool(media.status == "waiting")
    if arguments.query or media.status == "image":
        return bool(arguments.query)
    return not media.ocr_pending or (arguments.page or 1) == media.ocr_pending[0]


def _checked_page(page: int, media: Any, whole: str) -> int:
    count = len(pages_of(whole))
    if page > count:
        sentence = ngettext(
            "There is no page {page}: it has {count} page.", "There is no page {page}: it has {count} pages.", count
        )
        cut = f" {_('This document is very long or damaged, and only part of it was read.')}" * media.is_cut
        raise Refusal(sentence.format(page=page, count=count) + cut, HTTPStatus.NOT_FOUND)
    return page


def _passages(whole: str, query: Query, page: int) -> list[Passage]:
    if not query.clauses:
        return []
    found = best_passages(pages_of(whole)[page - 1] if page else whole, query.required, _MOST_PASSAGES)
    return [Passage(page or passage.page, passage.text) for passage in found]


def _part(
    call: Call, connection: Connection, line: Line, whole: str, page: int, passages: list[Passage] | None
) -> Part:
    if passages is not None:
        return show_passages(call, line, passages, len(pages_of(whole)))
    is_file_text = line.media_status == "document" or (line.media_status == "image" and whole)
    source: Source = "document" if is_file_text else "transcript" if line.transcript else "text"
    return read_part(call, connection, line, source, *(page_span(whole, page) if page and is_file_text else (0, None)))


def refuse_if_empty(line: Line) -> None:
    if line.deleted:
        raise Refusal(_("That message was deleted, and its file with it."), HTTPStatus.GONE)
    if line.kind == "view_once":
        raise Refusal(_("That is a view-once message. It can be opened only on the phone."), HTTPStatus.GONE)
    if line.media_status is None and line.kind in _WITH_A_FILE:
        raise unavailable("absent")
    if line.media_status is None:
        sentence = _("Message #{number} has no file. Give the number of a photo, a document, a video or an audio.")
        raise Refusal(sentence.format(number=line.number), HTTPStatus.NOT_FOUND)


def unavailable(status: str) -> Refusal:
    sentence, http_status = _LOST[status]
    return Refusal(_(sentence), http_status, "unreadable_file" if status == "failed" else "")


def _wait_for(call: Call, query: str, values: list[int], is_done: Callable[[Any], bool]) -> Any:
    """Return a query's row once it is as wanted, or when time is up. No connection is held meanwhile."""
    pause = _FIRST_PAUSE
    while True:
        with call.database() as connection:
            row = connection.execute(query, values).fetchone()
        if is_done(row) or time.monotonic() > call.deadline - _SECONDS_TO_ANSWER:
            return row
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)


def _notes_on(connection: Connection, media: Any, is_ready: bool, has_text: bool) -> list[str]:
    if not is_ready:
        notes = [_("It is not ready yet, and the work goes on. Call get_media again in a minute.")]
        engine = speech_status(connection)
        return notes + ([engine.sentence] if media.media_type in ("audio", "video") and engine.state != "ready" else [])
    if media.status == "no_speech" and media.is_uncertain:
        return [_("No word could be made out, though someone may be speaking. Listen to it.")]
    if media.status == "no_speech":
        return [_("No speech was heard in it.")]
    if media.status == "document" and media.ocr_pending:
        return [_("Scanned pages that are still being read: {count}.").format(count=len(media.ocr_pending))]
    if media.is_cut and media.status == "document":
        return [_("This document is very long or damaged, and only part of it was read.")]
    return [_("No text was found in this document.")] if media.status == "document" and not has_text else []


def _scan_note(page: int, scans: int, has_image: bool) -> str:
    if has_image:
        note = _("The image is page {page}, which is a scan. Trust it over the machine-read text.")
    else:
        note = _("Page {page} is a scan, and could not be shown as an image just now.")
    others = _("There are {count} scanned pages: ask for another with `page`.").format(count=scans)
    return " ".join([note.format(page=page), *[others] * (scans > 1)])


def _page_image(call: Call, number: int, page: int) -> tuple[str | None, bool]:
    """Have a scanned page drawn. Returns its JPEG in base64, and whether the attempt has ended."""
    with call.database() as connection:
        connection.execute("SELECT ask_for_page(%s::bigint, %s::int)", [number, page])
    row = _wait_for(call, "SELECT jpeg FROM page_image WHERE (message_id, page) = (%s, %s)", [number, page], bool)
    return base64.b64encode(row.jpeg).decode() if row and row.jpeg else None, row is not None


def _photo(call: Call, sha256: bytes) -> str:
    try:
        return base64.b64encode(scaled_image_path(call.settings, sha256).read_bytes()).decode()
    except FileNotFoundError:
        raise unavailable("removed") from None
