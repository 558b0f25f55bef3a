"""Serves the files of messages, and fetches those that are not on the server yet."""

from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, redirect
from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.http.downloads import file_response
from recado_core.i18n import _
from recado_core.storage.paths import file_path, scaled_image_path

# A sender chooses a file's stated type, so only types that a browser merely plays or draws are passed on.
_PLAYABLE = frozenset({"audio/ogg", "audio/mpeg", "audio/mp4", "audio/aac", "audio/amr", "audio/wav"})
_DRAWABLE = frozenset({"image/jpeg", "image/png", "image/webp", "image/gif"})

router = APIRouter(prefix="/media")
Number = Annotated[int, Field(ge=0, lt=2**62)]


@router.get("/{number}")
def send_file(
    number: Number, ctx: Context, connection: Database, settings: Config, copy: Literal["", "scaled", "original"] = ""
) -> Response:
    """Send a message's file. By default a photo comes as its scaled copy, and anything else as it was sent."""
    media = connection.execute("SELECT * FROM media WHERE message_id = %s AND on_disk", [number]).fetchone()
    if media is None or not file_path(settings, media.sha256).exists():
        raise Refusal(_("This file is not on the server."), HTTPStatus.NOT_FOUND)
    stated = media.mime.partition(";")[0].strip().lower()
    is_picture = copy == "scaled" or (not copy and media.media_type in ("image", "sticker"))
    path, mime = file_path(settings, media.sha256), stated if stated in _PLAYABLE else "application/octet-stream"
    name = ""
    if is_picture and (scaled := scaled_image_path(settings, media.sha256)).exists():
        path, mime, name = scaled, "image/jpeg", f"{media.media_type}-{number}.jpg"
    elif is_picture:  # an imported photo has no scaled copy
        mime = stated if stated in _DRAWABLE else "image/jpeg"
    return file_response(path, media, mime, name=name, inline=is_picture)


@router.post("/{number}")
def fetch_file(number: Number, ctx: Context, connection: Database) -> Response:
    connection.execute("SELECT request_media(%s)", [number])
    if scalar(connection, "SELECT status IN ('expired', 'failed') FROM media WHERE message_id = %s", [number]):
        raise Refusal(_("Recado tried this file less than a day ago. Open it on your phone, or try again tomorrow."))
    return redirect(f"{ctx.text('back')}#m{number}")
