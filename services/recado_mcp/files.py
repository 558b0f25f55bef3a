"""`GET /api/files/NUMBER`: a message's original file, for programs."""

import re
import time
from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse, Response

from recado_core.http.downloads import file_response
from recado_core.i18n import _, use_locale
from recado_core.storage.paths import file_path
from recado_mcp.definition import Call
from recado_mcp.parts import load_line
from recado_mcp.tools.media import refuse_if_empty, unavailable

WAIT_SECONDS = 5
_POLL_SECONDS = 0.05
_FETCHING = ("waiting", "paused", "off")  # the last two hold back only its transcript
_MIME_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)


def original_file(call: Call, number: int) -> Response:
    """Send the file, fetching it first if need be; or 202 if that takes more than a few seconds."""
    with use_locale(call.locale):
        media = fetch_file(call, number, time.monotonic() + WAIT_SECONDS)
        if not media.on_disk and media.status in _FETCHING:
            body = {"detail": _("The file is being fetched. Ask again in a few seconds.")}
            return JSONResponse(body, HTTPStatus.ACCEPTED, {"Retry-After": "2"})
        if not (media.on_disk and (path := file_path(call.settings, media.sha256)).exists()):
            raise unavailable(media.status if media.status in ("expired", "failed", "absent") else "removed")
    stated = _MIME_TYPE.match(media.mime.strip())
    return file_response(path, media, stated[0].lower() if stated else "application/octet-stream")


def fetch_file(call: Call, number: int, deadline: float) -> Any:
    """Ask for a message's file if it is not on the disk, wait for it until the deadline, and return its `media` row."""
    media = _load_media(call, number)
    if not media.on_disk:
        with call.database() as connection:
            connection.execute("SELECT ask_for_media(%s::bigint)", [number])
        media = _load_media(call, number)
    while not media.on_disk and media.status in _FETCHING and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        media = _load_media(call, number)
    return media


def _load_media(call: Call, number: int) -> Any:
    with call.database() as connection:
        media = connection.execute("SELECT * FROM media WHERE message_id = %s::bigint", [number]).fetchone()
        if media is None:
            refuse_if_empty(load_line(connection, number))
            raise unavailable("absent")
    return media
