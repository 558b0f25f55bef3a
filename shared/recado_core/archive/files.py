"""Files, their states and what is read out of them. Whatever writes to the database is called inside `writing`."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import uuid4

from psycopg.rows import class_row

from recado_core.archive.index import reindex
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar
from recado_core.jobs.kinds import Priority
from recado_core.jobs.queue import enqueue
from recado_core.storage.paths import file_path, scaled_image_path
from recado_core.text.characters import storable

FileOutcome = Literal["transcript", "no_speech", "document", "image", "unsupported", "failed"]

# Ogg, MP3, AAC, AMR, FLAC, CAF, WAV, AIFF, WebM, WMA, and the MP4 family less its still images.
_SOUND = re.compile(
    rb"OggS|ID3[\2-\4]|\xff[\xe2-\xfd]|#!AMR|fLaC|caff\0|RIFF....WAVE|FORM....AIF|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75"
    rb"|....(?:ftyp(?!hei|mif1|avif)|moov|mdat)",
    re.DOTALL,
)
# A file is still needed while a message waits for it, is young itself, or holds the only copy of unheard audio.
_PAST_RETENTION = """
    SELECT sha256 FROM file
    WHERE sha256 NOT IN (TABLE file_to_send)
        AND on_disk AND fetched_at < now() - make_interval(days => %(days)s) AND NOT EXISTS (
        SELECT FROM attachment JOIN message ON message.id = message_id
        WHERE claimed_sha256 = file.sha256 AND (attachment.sha256 IS NOT NULL OR needs_proof)
            AND (state = 'waiting' OR at > now() - make_interval(days => %(days)s) OR (has_sound AND outcome IS NULL))
    )
"""
# Junk is a stranger's note or photo that cannot be read as one. A document may be of any kind, and so is kept.
_DISCARD_JUNK = """
    UPDATE file SET on_disk = false
    WHERE sha256 = %s AND on_disk AND outcome IN ('failed', 'unsupported', 'document') AND (
        SELECT bool_and(
            media_type <> 'document' AND media_key IS NOT NULL AND NOT from_me
            AND NOT is_known(coalesce(sender_id, chat_id))
        )
        FROM attachment JOIN message ON message.id = message_id WHERE attachment.sha256 = file.sha256
    )
"""


@dataclass(frozen=True)
class DraftFile:
    """Bytes that are safely on disk, and not yet part of the archive."""

    path: Path
    sha256: bytes
    size: int
    has_sound: bool


@dataclass(frozen=True)
class PendingFile:
    """A file that is still to be read, with what has been heard of it so far."""

    heard_until: float
    raw_text: str | None
    language: str | None
    is_uncertain: bool


@dataclass(frozen=True)
class DocumentText:
    """What has been read out of a document or a photo."""

    outcome: Literal["document", "image"]
    text: str
    is_cut: bool
    scanned_pages: list[int]
    ocr_pending: list[int]


@contextmanager
def draft_file(settings: Settings) -> Iterator[Path]:
    """Give a path to write to. What `add_file` has not taken by the end is removed."""
    folder = settings.folder("media")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{uuid4().hex}.draft"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def describe(path: Path) -> DraftFile:
    """Hash a written file, tell whether it has sound, and flush it to disk."""
    with path.open("rb") as file:
        has_sound = bool(_SOUND.match(file.read(16)))
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").digest()
        os.fsync(file.fileno())
        return DraftFile(path, sha256, file.tell(), has_sound)


def add_file(connection: Connection, settings: Settings, draft: DraftFile, priority: int = Priority.HISTORY) -> bool:
    """Keep the bytes and have them read, if some attachment is linked to their hash. Returns whether one is."""
    if not scalar(connection, "SELECT EXISTS (SELECT FROM attachment WHERE sha256 = %s)", [draft.sha256]):
        return False
    draft.path.replace(file_path(settings, draft.sha256))
    connection.execute(
        """INSERT INTO file (sha256, size, has_sound) VALUES (%s, %s, %s)
           ON CONFLICT (sha256) DO UPDATE SET size = excluded.size, on_disk = true, fetched_at = now()""",
        [draft.sha256, draft.size, draft.has_sound],
    )
    connection.execute(
        """UPDATE attachment SET state = CASE WHEN kind IN ('video', 'sticker') THEN 'unasked' ELSE 'waiting' END
           FROM message WHERE id = message_id AND sha256 = %s AND state NOT IN ('done', 'waiting', 'unapproved')""",
        [draft.sha256],
    )
    read_next(connection, draft.sha256, priority)
    return True


def read_next(connection: Connection, sha256: bytes, priority: int) -> None:
    """Give a file's attachments its outcome or, if it has none yet, start the job that reads it."""
    if scalar(connection, "SELECT outcome FROM file WHERE sha256 = %s", [sha256]):
        _settle(connection, sha256)
    else:
        connection.execute(
            "SELECT want_media(min(message_id), %s) FROM attachment WHERE sha256 = %s AND state = 'waiting'",
            [int(priority), sha256],
        )


def pending_file(connection: Connection, sha256: bytes) -> PendingFile | None:
    query = "SELECT heard_until, raw_text, language, is_uncertain FROM file WHERE sha256 = %s AND outcome IS NULL"
    return connection.cursor(row_factory=class_row(PendingFile)).execute(query, [sha256]).fetchone()


def fetch_again(connection: Connection, sha256: bytes, priority: int) -> None:
    """Download an unread file again, since its bytes have vanished from the disk."""
    connection.execute("DELETE FROM file WHERE sha256 = %s AND outcome IS NULL", [sha256])
    connection.execute(
        "SELECT want_media(message_id, %s) FROM attachment WHERE sha256 = %s AND state = 'waiting'",
        [int(priority), sha256],
    )


def mark_missing(connection: Connection, hashes: Sequence[bytes]) -> None:
    """Record that these files' bytes are not on the disk, as after a restore without them."""
    connection.execute("UPDATE file SET on_disk = false WHERE sha256 = ANY (%s)", [list(hashes)])


def store_outcome(connection: Connection, sha256: bytes, outcome: FileOutcome, text: str | None = None) -> None:
    connection.execute("UPDATE file SET outcome = %s, text = %s WHERE sha256 = %s", [outcome, text, sha256])
    _settle(connection, sha256)


def unfinished_text(connection: Connection, sha256: bytes) -> DocumentText | None:
    """The text of a document or photo that has pages left for OCR, or has yet to be made searchable."""
    query = """SELECT outcome, coalesce(text, '') AS text, is_cut, scanned_pages, ocr_pending
               FROM file WHERE sha256 = %s AND is_unfinished"""
    return connection.cursor(row_factory=class_row(DocumentText)).execute(query, [sha256]).fetchone()


def resume_unfinished(connection: Connection) -> None:
    """Ask for the reading of each unfinished file that has no job, as after a restore or an upgrade."""
    connection.execute(
        """SELECT enqueue('extract', encode(sha256, 'hex'), %s, (
               SELECT max(message_id) FROM attachment WHERE sha256 = file.sha256
           ))
           FROM file WHERE is_unfinished
               AND NOT EXISTS (SELECT FROM pending_job WHERE kind = 'extract' AND subject = encode(sha256, 'hex'))""",
        [int(Priority.IDLE)],
    )


def store_text(connection: Connection, sha256: bytes, read: DocumentText, terms: str) -> bool:
    """Store a document's or photo's text and make its messages findable by it. False if they were deleted meanwhile."""
    stored = connection.execute(
        """UPDATE file SET (outcome, text, is_cut, scanned_pages, ocr_pending, terms) = (
               %(outcome)s, %(text)s, %(is_cut)s, %(scanned_pages)s::int[], %(ocr_pending)s::int[], %(terms)s::tsvector
           ) WHERE sha256 = %(hash)s""",
        vars(read) | {"terms": terms, "hash": sha256},
    )
    known = connection.execute("SELECT message_id FROM attachment WHERE sha256 = %s AND state = 'done'", [sha256])
    reindex(connection, [row.message_id for row in known], is_news=False)
    _settle(connection, sha256)
    return bool(stored.rowcount)


def store_page_image(connection: Connection, sha256: bytes, page: int, jpeg: bytes | None) -> None:
    connection.execute(
        "INSERT INTO page_image SELECT sha256, %s, %s FROM file WHERE sha256 = %s ON CONFLICT DO NOTHING",
        [page, jpeg, sha256],
    )


def expire_page_images(connection: Connection) -> None:
    connection.execute("DELETE FROM page_image WHERE made_at < now() - interval '1 hour'")


def _settle(connection: Connection, sha256: bytes) -> None:
    """Mark a file's attachments as done, and discard its bytes if they are junk."""
    settled = connection.execute(
        """WITH settled AS (
               UPDATE attachment SET state = 'done' WHERE sha256 = %(hash)s AND state <> 'done'
               RETURNING message_id, media_type
           )
           SELECT message_id, media_type = 'audio' OR outcome = 'transcript' AS is_news
           FROM settled, file WHERE sha256 = %(hash)s""",
        {"hash": sha256},
    ).fetchall()
    for is_news in (True, False):  # only audio's line reads differently, so a photo must not come to a cursor again
        reindex(connection, [row.message_id for row in settled if row.is_news == is_news], is_news=is_news)
    if connection.execute(_DISCARD_JUNK, [sha256]).rowcount:
        enqueue(connection, "erase", sha256.hex())


def store_partial_transcript(connection: Connection, sha256: bytes, so_far: PendingFile) -> None:
    connection.execute(
        """UPDATE file SET (heard_until, raw_text, language, is_uncertain) = (%s, %s, nullif(%s, ''), %s)
           WHERE sha256 = %s""",
        [so_far.heard_until, so_far.raw_text, so_far.language, so_far.is_uncertain, sha256],
    )


def store_assessment(connection: Connection, sha256: bytes, main_model: str, is_uncertain: bool) -> None:
    """Record which set-up of the transcriber went through the file, and whether its result is uncertain."""
    query = "UPDATE file SET main_model = %s, is_uncertain = %s WHERE sha256 = %s"
    connection.execute(query, [main_model, is_uncertain, sha256])


def store_transcript(
    connection: Connection, sha256: bytes, raw_text: str, text: str, language: str, engine: str, model: str
) -> bool:
    """Store a transcript, unless no message has this audio or one is known. An empty text means no speech."""
    stored = connection.execute(
        """INSERT INTO file AS known (sha256, size, on_disk, raw_text, language, engine, model)
           SELECT %(hash)s, 0, false, %(raw)s, nullif(%(language)s, ''), %(engine)s, %(model)s
           WHERE EXISTS (SELECT FROM attachment WHERE sha256 = %(hash)s)
           ON CONFLICT (sha256) DO UPDATE SET (raw_text, language, engine, model) =
               (excluded.raw_text, excluded.language, excluded.engine, excluded.model)
           WHERE known.outcome IS NULL""",
        {"hash": sha256, "raw": storable(raw_text), "language": language, "engine": engine, "model": model},
    ).rowcount
    if stored:
        store_outcome(connection, sha256, "transcript" if text else "no_speech", storable(text) or None)
    else:
        _settle(connection, sha256)
    return bool(stored)


def store_corrections(connection: Connection, texts: Mapping[bytes, str]) -> None:
    """Replace the transcripts of the files with these hashes."""
    messages = connection.execute(
        """WITH corrected AS (
               UPDATE file SET text = fresh.text FROM unnest(%s::bytea[], %s::text[]) AS fresh (hash, text)
               WHERE sha256 = hash AND outcome = 'transcript' RETURNING sha256
           )
           SELECT message_id FROM corrected JOIN attachment USING (sha256)""",
        [list(texts), list(texts.values())],
    )
    reindex(connection, [row.message_id for row in messages])


def past_retention(connection: Connection, days: int) -> list[bytes]:
    return [row.sha256 for row in connection.execute(_PAST_RETENTION, {"days": days})]


def release(connection: Connection, hashes: Sequence[bytes], days: int) -> None:
    """Erase those of these files that are past retention. Transcripts and keys stay; other text goes with its file."""
    released = connection.execute(
        f"""WITH due AS ({_PAST_RETENTION} AND sha256 = ANY (%(hashes)s)),
            heard AS (UPDATE file SET on_disk = false WHERE has_sound AND sha256 IN (TABLE due)),
            seen AS (DELETE FROM file WHERE NOT has_sound AND sha256 IN (TABLE due) RETURNING sha256),
            reset AS (
                UPDATE attachment SET state = CASE WHEN media_key IS NULL THEN 'absent' ELSE 'unasked' END
                WHERE sha256 IN (TABLE seen) RETURNING message_id, sha256
            )
            SELECT sha256, ARRAY(SELECT message_id FROM reset WHERE sha256 = due.sha256) AS messages FROM due""",
        {"days": days, "hashes": list(hashes)},
    )
    for row in released:
        reindex(connection, row.messages, is_news=False)
        enqueue(connection, "erase", row.sha256.hex(), Priority.HISTORY)


def erase_if_unused(connection: Connection, settings: Settings, sha256: bytes) -> None:
    if not scalar(connection, "SELECT on_disk FROM file WHERE sha256 = %s", [sha256]):
        file_path(settings, sha256).unlink(missing_ok=True)
        scaled_image_path(settings, sha256).unlink(missing_ok=True)
