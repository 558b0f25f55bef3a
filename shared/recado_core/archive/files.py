"""Files and what is read out of them. All but `draft_file` and `describe` is called inside `writing`."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import uuid4

from recado_core.archive.index import reindex
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar
from recado_core.jobs.queue import Priority
from recado_core.storage.paths import file_path, scaled_image_path

Outcome = Literal["transcript", "no_speech", "document", "image", "unsupported", "failed"]

# Ogg, MP3, AAC, AMR, FLAC, CAF, WAV, AIFF, WebM, WMA, and the MP4 family less its still images.
_SOUND = re.compile(
    rb"OggS|ID3[\2-\4]|\xff[\xe2-\xfd]|#!AMR|fLaC|caff\0|RIFF....WAVE|FORM....AIF|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75"
    rb"|....(?:ftyp(?!hei|mif1|avif)|moov|mdat)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Draft:
    """Bytes that are safely on disk, and not yet part of the archive."""

    path: Path
    sha256: bytes
    size: int
    has_sound: bool


@contextmanager
def draft_file(settings: Settings) -> Iterator[Path]:
    """A path to write to. What `add_file` has not taken by the end is removed."""
    folder = settings.folder("media")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{uuid4().hex}.draft"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def describe(path: Path) -> Draft:
    with path.open("rb") as file:
        has_sound = bool(_SOUND.match(file.read(16)))
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").digest()
        os.fsync(file.fileno())
        return Draft(path, sha256, file.tell(), has_sound)


def add_file(connection: Connection, settings: Settings, draft: Draft, priority: int = Priority.HISTORY) -> bool:
    """Keep it if some attachment has its hash, and go on with those that were waiting for it or had given up."""
    connection.execute(
        "UPDATE attachment SET sha256 = NULL WHERE sha256 = %s AND size NOT IN (0, %s) AND media_key IS NOT NULL",
        [draft.sha256, draft.size],  # they state another size, so they are no forwards of it
    )
    if not scalar(connection, "SELECT EXISTS (SELECT FROM attachment WHERE sha256 = %s)", [draft.sha256]):
        return False
    draft.path.replace(file_path(settings, draft.sha256))
    if scalar(
        connection,
        """INSERT INTO file (sha256, size, has_sound) VALUES (%s, %s, %s)
           ON CONFLICT (sha256) DO UPDATE SET size = excluded.size, on_disk = true, fetched_at = now()
           RETURNING outcome""",
        [draft.sha256, draft.size, draft.has_sound],
    ):
        _settle(connection, draft.sha256)
        return True
    connection.execute(
        """UPDATE attachment SET state = CASE media_type WHEN 'audio' THEN 'waiting' ELSE 'unasked' END
           WHERE sha256 = %s AND state IN ('expired', 'failed', 'absent')""",
        [draft.sha256],
    )
    connection.execute(
        "SELECT want_media(message_id, %s) FROM attachment WHERE sha256 = %s AND state = 'waiting'",
        [int(priority), draft.sha256],
    )
    return True


def store_outcome(
    connection: Connection, sha256: bytes, outcome: Outcome, text: str | None = None, is_cut: bool = False
) -> None:
    connection.execute(
        "UPDATE file SET outcome = %s, text = %s, is_cut = %s WHERE sha256 = %s", [outcome, text, is_cut, sha256]
    )
    _settle(connection, sha256)


def _settle(connection: Connection, sha256: bytes) -> None:
    """Only these messages read differently now: looking at a photo must not bring its message to a cursor again."""
    changed = connection.execute(
        """WITH settled AS (
               UPDATE attachment SET state = 'done' WHERE sha256 = %(hash)s AND state <> 'done'
               RETURNING message_id, media_type
           )
           SELECT message_id FROM settled, file
           WHERE sha256 = %(hash)s AND (media_type = 'audio' OR outcome = 'transcript')""",
        {"hash": sha256},
    )
    reindex(connection, [row.message_id for row in changed])


def store_transcript(
    connection: Connection, sha256: bytes, raw_text: str, text: str, language: str, engine: str, model: str
) -> bool:
    """An empty text says that there is no speech. It is dropped if no message has this audio, or one is known."""
    stored = connection.execute(
        """INSERT INTO file AS known (sha256, size, on_disk, raw_text, language, engine, model)
           SELECT %(hash)s, 0, false, %(raw)s, nullif(%(language)s, ''), %(engine)s, %(model)s
           WHERE EXISTS (SELECT FROM attachment WHERE sha256 = %(hash)s)
           ON CONFLICT (sha256) DO UPDATE SET (raw_text, language, engine, model) =
               (excluded.raw_text, excluded.language, excluded.engine, excluded.model)
           WHERE known.outcome IS NULL""",
        {"hash": sha256, "raw": raw_text.replace("\0", ""), "language": language, "engine": engine, "model": model},
    ).rowcount
    if stored:
        store_outcome(connection, sha256, "transcript" if text else "no_speech", text.replace("\0", "") or None)
    return bool(stored)


def erase_if_unused(connection: Connection, settings: Settings, sha256: bytes) -> None:
    if not scalar(connection, "SELECT on_disk FROM file WHERE sha256 = %s", [sha256]):
        file_path(settings, sha256).unlink(missing_ok=True)
        scaled_image_path(settings, sha256).unlink(missing_ok=True)
