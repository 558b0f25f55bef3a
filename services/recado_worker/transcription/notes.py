"""The transcription job. Each run transcribes one slice, so that a long note lets short ones pass."""

from dataclasses import dataclass

from psycopg.rows import class_row

from recado_core.archive import attachments, files, retranscription
from recado_core.config.stored_preferences import load_preferences
from recado_core.jobs.queue import Priority
from recado_core.storage.paths import file_path
from recado_core.vocabulary import stored
from recado_speech import BadAudioError, Engine, NoSoundError, Transcript
from recado_worker.media.pending_files import fail_file, pending_file, settle_file
from recado_worker.runtime.job import Job, Requeue

SLICE_SECONDS = 90
YIELD_TO_HISTORY_AFTER_SECONDS = 600

# Who speaks, where, and the language of most of that chat's recent notes. A very short one took its language
# from here, so it has no say.
_CONTEXT = """
    SELECT chat.name AS chat_name, sender.name AS sender_name, (
        SELECT mode() WITHIN GROUP (ORDER BY language)
        FROM (SELECT id FROM message WHERE chat_id = chat.id ORDER BY at DESC, id DESC LIMIT 300) recent,
            LATERAL (
                SELECT language FROM attachment JOIN file USING (sha256)
                WHERE message_id = recent.id AND outcome = 'transcript' AND length(text) > 30 OFFSET 0
            ) transcribed
    ) AS language
    FROM attachment JOIN message ON message.id = message_id JOIN chat ON chat.id = chat_id
        LEFT JOIN chat sender ON sender.id = sender_id
    WHERE sha256 = %s ORDER BY state <> 'waiting', message_id LIMIT 1
"""


@dataclass(frozen=True)
class NoteContext:
    chat_name: str | None
    sender_name: str | None
    language: str | None


def transcribe_slice(job: Job, engine: Engine) -> None:
    is_again, so_far = _progress(job)
    if so_far is None or (not is_again and _is_held_for_consent(job)):
        return
    try:
        result = _next_slice(job, engine, so_far)
    except NoSoundError:
        _end_retranscription(job)
        settle_file(job, "no_speech")
        return
    except BadAudioError:
        give_up(job)
        return
    note = files.PendingFile(
        heard_until=result.resume_at or 0,
        raw_text=" ".join(filter(None, (so_far.raw_text, result.text))),
        language=so_far.language or result.language,
        is_uncertain=so_far.is_uncertain or result.is_uncertain,
    )
    with job.writing():
        if _progress(job) != (is_again, so_far):  # deleted, cancelled, or transcribed by an import, meanwhile
            return
        if result.resume_at is None:
            _finish(job, note, result, engine.model, is_again)
            return
        store = retranscription.store_progress if is_again else files.store_partial_transcript
        store(job.connection, job.sha256, note)
    is_very_long = result.resume_at > YIELD_TO_HISTORY_AFTER_SECONDS and job.priority != Priority.ON_DEMAND
    raise Requeue(max(job.priority, Priority.HISTORY if is_very_long else Priority.LIVE))


def give_up(job: Job) -> None:
    """Record that the audio cannot be transcribed. A transcript that it already has stays."""
    _end_retranscription(job)
    fail_file(job)


def _end_retranscription(job: Job) -> None:
    with job.writing():
        retranscription.cancel(job.connection, job.sha256)


def _progress(job: Job) -> tuple[bool, files.PendingFile | None]:
    """Return whether the file is being transcribed again, and its transcript so far if there is work to do."""
    again = retranscription.progress(job.connection, job.sha256)
    return (True, again) if again else (False, pending_file(job))


def _next_slice(job: Job, engine: Engine, so_far: files.PendingFile) -> Transcript:
    found = job.connection.cursor(row_factory=class_row(NoteContext)).execute(_CONTEXT, [job.sha256]).fetchone()
    context, vocabulary = found or NoteContext(None, None, None), stored.load(job.connection)
    return engine.transcribe(
        file_path(job.settings, job.sha256),
        hint=vocabulary.hint(filter(None, (context.sender_name, context.chat_name))),
        fallback_language=so_far.language or context.language or vocabulary.locale,
        start=so_far.heard_until,
        max_seconds=SLICE_SECONDS,
    )


def _finish(job: Job, note: files.PendingFile, last: Transcript, main_model: str, is_again: bool) -> None:
    raw_text = note.raw_text or ""
    # Loaded again under the lock, so that a correction made meanwhile is not missed.
    text = stored.load(job.connection).corrections().apply(raw_text)
    files.store_assessment(job.connection, job.sha256, main_model, note.is_uncertain)
    if is_again:
        retranscription.finish(job.connection, job.sha256, note, text, last.engine, last.model)
    else:
        files.store_transcript(job.connection, job.sha256, raw_text, text, note.language or "", last.engine, last.model)


def _is_held_for_consent(job: Job) -> bool:
    """Keep the backlog from an outside service, which may charge for it and read it, until the owner agrees."""
    if job.settings.transcription != "api" or load_preferences(job.connection).send_all_audio:
        return False
    with job.writing():
        if is_backlog := job.priority in (Priority.DEFERRED, Priority.IDLE):
            attachments.hold_for_consent(job.connection, job.sha256)
    return is_backlog
