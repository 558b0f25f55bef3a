"""Transcribe old audio again, when the owner asks. Each old transcript stays until its successor is whole."""

from dataclasses import asdict, dataclass

from psycopg.rows import class_row
from psycopg.types.json import Jsonb

from recado_core.archive.files import PendingFile
from recado_core.archive.index import reindex
from recado_core.db.connection import Connection, scalar
from recado_core.jobs.kinds import Priority

_NOT_BEGUN = PendingFile(heard_until=0, raw_text=None, language=None, is_uncertain=False)
_BY_ANOTHER_MODEL = """
    outcome IN ('transcript', 'no_speech') AND model IS NOT NULL AND on_disk AND retranscription IS NULL
    AND coalesce(main_model, model) <> (SELECT model FROM speech_engine WHERE state = 'ready')
"""


@dataclass(frozen=True)
class RetranscriptionCounts:
    outdated: int  # made by another model than today's, and still with their audio
    waiting: int


def counts(connection: Connection) -> RetranscriptionCounts:
    (row,) = connection.cursor(row_factory=class_row(RetranscriptionCounts)).execute(
        f"SELECT count(*) FILTER (WHERE {_BY_ANOTHER_MODEL}) AS outdated, count(retranscription) AS waiting FROM file"
    )
    return row


def request(connection: Connection) -> int:
    """Mark every outdated transcript, and return how many there are. `enqueue_marked` starts the work."""
    query = f"UPDATE file SET retranscription = %s WHERE {_BY_ANOTHER_MODEL}"
    return connection.execute(query, [Jsonb(asdict(_NOT_BEGUN))]).rowcount


def cancel(connection: Connection, sha256: bytes | None = None) -> None:
    """Unmark one file, or all. Their jobs then find nothing to do."""
    query = "UPDATE file SET retranscription = NULL WHERE retranscription IS NOT NULL AND sha256 = coalesce(%s, sha256)"
    connection.execute(query, [sha256])


def enqueue_marked(connection: Connection) -> None:
    """Give a job, behind all other work, to each marked file that has none, as after a request or a restore."""
    connection.execute(
        """SELECT enqueue('transcribe', encode(sha256, 'hex'), %s, (
               SELECT max(message_id) FROM attachment WHERE attachment.sha256 = file.sha256
           ))
           FROM file WHERE retranscription IS NOT NULL AND NOT EXISTS (
               SELECT FROM pending_job WHERE kind = 'transcribe' AND subject = encode(sha256, 'hex')
           )""",
        [int(Priority.IDLE)],
    )


def progress(connection: Connection, sha256: bytes) -> PendingFile | None:
    """Return the new transcript so far, if the file is marked."""
    stored = scalar(connection, "SELECT retranscription FROM file WHERE sha256 = %s", [sha256])
    return PendingFile(**stored) if stored else None


def store_progress(connection: Connection, sha256: bytes, so_far: PendingFile) -> None:
    connection.execute("UPDATE file SET retranscription = %s WHERE sha256 = %s", [Jsonb(asdict(so_far)), sha256])


def finish(connection: Connection, sha256: bytes, new: PendingFile, text: str, engine: str, model: str) -> None:
    """Replace the transcript. Where the new model finds no words, the old ones stay, as uncertain."""
    cancel(connection, sha256)
    if not text:
        connection.execute("UPDATE file SET is_uncertain = true WHERE sha256 = %s AND outcome = 'transcript'", [sha256])
        return
    connection.execute(
        """UPDATE file SET outcome = 'transcript', (text, raw_text, language, engine, model) =
               (%s, %s, nullif(%s, ''), %s, %s)
           WHERE sha256 = %s""",
        [text, new.raw_text, new.language, engine, model, sha256],
    )
    messages = connection.execute("SELECT message_id FROM attachment WHERE sha256 = %s", [sha256])
    reindex(connection, [row.message_id for row in messages], is_news=False)
