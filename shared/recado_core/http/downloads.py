"""Sending a message's file. Its sender chose its name and type, so a browser is never allowed to run it."""

import mimetypes
from pathlib import Path, PurePath
from typing import Protocol

from starlette.responses import FileResponse

_EXTENSIONS = {"audio/ogg": ".ogg", "audio/mp4": ".m4a", "audio/amr": ".amr", "audio/wav": ".wav"}
_USUAL_EXTENSIONS = {"image": ".jpg", "sticker": ".webp", "video": ".mp4", "audio": ".ogg"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; media-src 'self'; img-src 'self'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


class MediaRow(Protocol):
    message_id: int
    media_type: str
    mime: str
    file_name: str


def file_response(path: Path, media: MediaRow, mime: str, *, name: str = "", inline: bool = False) -> FileResponse:
    """Answer with a file, under its sender's name for it unless `name` is given, and always with an extension."""
    stated = media.mime.partition(";")[0].strip().lower()
    name = name or media.file_name.replace("/", "_").replace("\\", "_") or f"{media.media_type}-{media.message_id}"
    if not _has_extension(name):
        usual = _EXTENSIONS.get(stated) or (stated != "application/octet-stream" and mimetypes.guess_extension(stated))
        name += usual or _USUAL_EXTENSIONS.get(media.media_type, "")
    disposition = "inline" if inline else "attachment"
    return FileResponse(path, media_type=mime, filename=name, content_disposition_type=disposition, headers=_HEADERS)


def _has_extension(name: str) -> bool:
    """Say whether a name ends as a file's does. `Contrato v1.2` and `Sr. Silva` do not."""
    ending = PurePath(name).suffix[1:]
    return len(ending) <= 8 and ending.isalnum() and not ending.isdigit()
