"""get_media. A worker does the fetching and the reading; this only asks, and waits a while."""

import base64
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.render.lines import Line
from recado_core.status.speech import speech_status
from recado_core.storage.paths import scaled_image_path
from recado_mcp.definition import Arguments, Call, MessageNumber, tool
from recado_mcp.notes import bridge_notes
from recado_mcp.pages import Read, Source, assemble, heading
from recado_mcp.parts import load_line, read_part

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_SECONDS_TO_ANSWER = 4
_MEDIA = "SELECT status, sha256, media_type, is_cut FROM media WHERE message_id = %s"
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
            "Recado reads photos, audio, PDF, Word and text files. This is none of them, or it has a password. "
            "Open it on the phone."
        ),
        HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    ),
}


class GetMedia(Arguments):
    message: MessageNumber
    """The message's number, such as 4812 for #4812."""


@dataclass(kw_only=True)
class Media(Read):
    message: Line
    is_ready: bool  # if not, the work goes on, and the same call gives the outcome later
    content: str  # the transcript or the document's text; `cursor` leads read_messages to the rest
    image: str | None = None  # a JPEG, in base64


@tool("Get media")
def get_media(call: Call, arguments: GetMedia) -> Media:
    """Open what a WhatsApp (zap, wpp) message carries: a photo or sticker as an image, the text of a PDF, Word or
    text document, or the transcript of any voice note, audio or video, however old. If it takes long, call again.
    """
    number = arguments.message
    with call.database() as connection:
        line = load_line(connection, number)
        refuse_if_empty(line)
        if line.media_status not in ("transcript", "no_speech", "document", "image"):
            connection.execute("SELECT ask_for_media(%s::bigint)", [number])
    media = _outcome(call, number)
    with call.database() as connection:
        line = load_line(connection, number)
        refuse_if_empty(line)
        if media.status in _LOST:
            raise unavailable(media.status)
        if media.status == "off":
            raise Refusal(speech_status(connection).sentence, HTTPStatus.CONFLICT)
        source: Source = "document" if media.status == "document" else "transcript" if line.transcript else "text"
        part = read_part(call, connection, line, source, 0)
        notes = bridge_notes(call) + _notes_on(connection, media, bool(part.content))
    is_ready = media.status not in ("waiting", "paused")
    return Media(
        text=assemble(heading(call, line.chat.title), notes, part.text),
        status=HTTPStatus.OK if is_ready else HTTPStatus.ACCEPTED,
        notes=notes,
        cursor=part.cursor,
        message=line,
        is_ready=is_ready,
        content="" if source == "text" else part.content,
        image=_image(call, media.sha256) if media.status == "image" else None,
    )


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


def _outcome(call: Call, number: int) -> Any:
    """The row of `media` once it stops waiting, or when time is up. No connection is held meanwhile."""
    pause = _FIRST_PAUSE
    while True:
        with call.database() as connection:
            media = connection.execute(_MEDIA, [number]).fetchone()
        if media is None or media.status != "waiting" or time.monotonic() > call.deadline - _SECONDS_TO_ANSWER:
            return media
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)


def _notes_on(connection: Connection, media: Any, has_content: bool) -> list[str]:
    if media.status in ("waiting", "paused"):
        notes = [_("It is not ready yet, and the work goes on. Call get_media again in a minute.")]
        engine = speech_status(connection)
        return notes + ([engine.sentence] if media.media_type in ("audio", "video") and engine.state != "ready" else [])
    if media.status == "no_speech":
        return [_("No speech was heard in it.")]
    if media.status == "document" and not has_content:
        return [_("This document holds no text: it is probably a scan. Open it on the phone.")]
    return [_("This document is very long, and only its start was read.")] if media.is_cut else []


def _image(call: Call, sha256: bytes) -> str:
    try:
        return base64.b64encode(scaled_image_path(call.settings, sha256).read_bytes()).decode()
    except FileNotFoundError:
        raise Refusal(_("That photo has just been removed from the server. Call again."), HTTPStatus.GONE) from None
