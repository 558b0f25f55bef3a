"""Keeping files, transcripts and jobs in step with the owner's wishes."""

import re
import time
from itertools import islice

from recado_core import archive
from recado_core.archive import files
from recado_core.config.stored_preferences import load_preferences
from recado_core.jobs import queue
from recado_core.jobs.queue import Priority
from recado_core.vocabulary import stored
from recado_core.vocabulary.lists import load_copy, save_copy
from recado_worker.runtime.job import Handler, Job

_BATCH = 50  # under the archive's lock at a time
STRAY_AFTER_SECONDS = 3600
_OURS = re.compile(r"(?P<hash>[0-9a-f]{64})(?:\.jpg)?|[0-9a-f]{32}\.draft")

# Audio that a changed preference now covers, and whatever waits with no job, as after a restore.
_NEGLECTED = """
    SELECT message_id FROM attachment JOIN message ON message.id = message_id JOIN chat ON chat.id = chat_id
    WHERE state IN ('in_group', 'too_old') AND at > now() - make_interval(days => %(days)s)
        AND (%(groups)s OR NOT is_group)
    UNION ALL
    SELECT message_id FROM attachment WHERE state = 'waiting'
        AND NOT EXISTS (SELECT FROM pending_job WHERE kind = 'download' AND subject = message_id::text)
        AND NOT EXISTS (
            SELECT FROM pending_job WHERE kind IN ('transcribe', 'extract') AND subject = encode(sha256, 'hex')
        )
"""
# A file is still needed while a message waits for it, is young itself, or holds the only copy of unheard audio.
_PAST_RETENTION = """
    SELECT sha256 FROM file
    WHERE on_disk AND fetched_at < now() - make_interval(days => %(days)s) AND NOT EXISTS (
        SELECT FROM attachment JOIN message ON message.id = message_id
        WHERE attachment.sha256 = file.sha256
            AND (state = 'waiting' OR at > now() - make_interval(days => %(days)s) OR (has_sound AND outcome IS NULL))
    )
"""


def request_missing(job: Job) -> None:
    preferences = load_preferences(job.connection)
    neglected = job.connection.execute(
        _NEGLECTED, {"days": preferences.transcribe_days, "groups": preferences.transcribe_groups}
    )
    while batch := [row.message_id for row in islice(neglected, _BATCH)]:
        with job.writing():
            job.connection.execute(
                "SELECT want_media(id, %s) FROM unnest(%s::bigint[]) AS id", [int(Priority.HISTORY), batch]
            )
    if stored.load(job.connection) != load_copy(job.settings):
        queue.enqueue(job.connection, "correct")
    queue.drop_old_results(job.connection)


def correct(job: Job) -> None:
    """Every transcript anew from its raw text, so that removing a correction undoes it."""
    with job.writing():  # whoever stores a transcript after this has the new words too
        vocabulary = stored.load(job.connection)
    with files.draft_file(job.settings) as draft:
        save_copy(job.settings, vocabulary, draft)
    corrections, last = vocabulary.corrections(), b""
    while rows := job.connection.execute(
        """SELECT sha256, raw_text, text FROM file WHERE outcome = 'transcript' AND sha256 > %s
           ORDER BY sha256 LIMIT %s""",
        [last, _BATCH],
    ).fetchall():
        last = rows[-1].sha256
        changed = {row.sha256: text for row in rows if (text := corrections.apply(row.raw_text)) != row.text}
        if changed:
            with job.writing():
                messages = job.connection.execute(
                    """WITH corrected AS (
                           UPDATE file SET text = fresh.text FROM unnest(%s::bytea[], %s::text[]) AS fresh (hash, text)
                           WHERE sha256 = hash AND outcome = 'transcript' RETURNING sha256
                       )
                       SELECT message_id FROM corrected JOIN attachment USING (sha256)""",
                    [list(changed), list(changed.values())],
                )
                archive.reindex(job.connection, [row.message_id for row in messages])


def erase(job: Job) -> None:
    with job.writing():
        files.erase_if_unused(job.connection, job.settings, job.sha256)


def apply_retention(job: Job) -> None:
    """A transcript stays. A photo or document goes with what was made of it, and can be fetched again by its key."""
    days = {"days": load_preferences(job.connection).media_retention_days}
    if not days["days"]:
        return
    candidates = job.connection.execute(_PAST_RETENTION, days)
    while batch := [row.sha256 for row in islice(candidates, _BATCH)]:
        with job.writing():
            released = job.connection.execute(
                f"""WITH due AS ({_PAST_RETENTION} AND sha256 = ANY (%(batch)s)),
                    heard AS (UPDATE file SET on_disk = false WHERE has_sound AND sha256 IN (TABLE due)),
                    seen AS (DELETE FROM file WHERE NOT has_sound AND sha256 IN (TABLE due) RETURNING sha256),
                    reset AS (
                        UPDATE attachment SET state = CASE WHEN media_key IS NULL THEN 'absent' ELSE 'unasked' END
                        WHERE sha256 IN (TABLE seen)
                    )
                    TABLE due""",
                days | {"batch": batch},
            )
            for row in released:
                queue.enqueue(job.connection, "erase", row.sha256.hex(), Priority.HISTORY)


def remove_stray_files(job: Job) -> None:
    """Remove what a crash left: half-written files, and whole ones whose row was never committed."""
    kept = {row[0] for row in job.connection.execute("SELECT encode(sha256, 'hex') FROM file WHERE on_disk")}
    for path in job.settings.folder("media").glob("*"):
        ours = _OURS.fullmatch(path.name)
        if not ours or ours["hash"] in kept or not path.exists():
            continue
        if time.time() - path.stat().st_ctime > STRAY_AFTER_SECONDS:
            if ours["hash"]:
                queue.enqueue(job.connection, "erase", ours["hash"], Priority.HISTORY)
            else:
                path.unlink()


HANDLERS = {
    run.__name__: Handler(run) for run in (request_missing, correct, erase, apply_retention, remove_stray_files)
}
