"""The transcription job. Each run hears one slice, so that a long note lets short ones pass."""

from typing import Any

from recado_core.archive import attachments, files
from recado_core.config.stored_preferences import load_preferences
from recado_core.jobs.queue import Priority
from recado_core.storage.paths import file_path
from recado_core.vocabulary import stored
from recado_speech import BadAudioError, Engine, NoSoundError
from recado_worker.media.pending_files import fail_file, pending_file, settle_file
from recado_worker.runtime.job import Job, Requeue

SLICE_SECONDS = 90
YIELD_TO_HISTORY_AFTER_SECONDS = 600

# Who speaks, where, and the language of most of that chat's recent notes. A very short one took its language
# from here, so it has no say.
_SETTING = """
    SELECT chat.name AS chat_name, sender.name AS sender_name, (
        SELECT mode() WITHIN GROUP (ORDER BY language)
        FROM (SELECT id FROM message WHERE chat_id = chat.id ORDER BY at DESC, id DESC LIMIT 300) recent,
            LATERAL (
                SELECT language FROM attachment JOIN file USING (sha256)
                WHERE message_id = recent.id AND outcome = 'transcript' AND length(text) > 30 OFFSET 0
            ) heard
    ) AS language
    FROM attachment JOIN message ON message.id = message_id JOIN chat ON chat.id = chat_id
        LEFT JOIN chat sender ON sender.id = sender_id
    WHERE sha256 = %s ORDER BY state <> 'waiting', message_id LIMIT 1
"""


def transcribe_slice(job: Job, engine: Engine) -> None:
    note = pending_file(job)
    setting: Any = note and job.connection.execute(_SETTING, [job.sha256]).fetchone()
    if note is None or setting is None or _is_held_for_consent(job):
        return
    vocabulary = stored.load(job.connection)
    try:
        heard = engine.transcribe(
            file_path(job.settings, job.sha256),
            hint=vocabulary.hint(filter(None, (setting.sender_name, setting.chat_name))),
            fallback_language=note.language or setting.language or vocabulary.locale,
            start=note.heard_until,
            max_seconds=SLICE_SECONDS,
        )
    except NoSoundError:
        settle_file(job, "no_speech")
        return
    except BadAudioError:
        fail_file(job)
        return
    raw_text = " ".join(filter(None, (note.raw_text, heard.text)))
    language = note.language or heard.language
    with job.writing():
        if pending_file(job) != note:  # deleted, or transcribed by an import, meanwhile
            return
        if heard.resume_at is None:
            # Loaded again under the lock, so that a correction made meanwhile is not missed.
            text = stored.load(job.connection).corrections().apply(raw_text)
            files.store_transcript(job.connection, job.sha256, raw_text, text, language, heard.engine, heard.model)
            return
        files.store_partial_transcript(
            job.connection, job.sha256, files.PendingFile(heard.resume_at, raw_text, language)
        )
    is_very_long = heard.resume_at > YIELD_TO_HISTORY_AFTER_SECONDS and job.priority != Priority.ON_DEMAND
    raise Requeue(max(job.priority, Priority.HISTORY if is_very_long else Priority.LIVE))


def _is_held_for_consent(job: Job) -> bool:
    """Keep the backlog from an outside service, which may charge for it and read it, until the owner agrees."""
    if job.settings.transcription != "api" or load_preferences(job.connection).send_all_audio:
        return False
    with job.writing():
        if is_backlog := job.priority == Priority.IDLE:
            attachments.hold_for_consent(job.connection, job.sha256)
    return is_backlog
