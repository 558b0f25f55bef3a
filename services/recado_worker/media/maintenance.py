"""The maintenance jobs that keep files, transcripts and downloads in step with the owner's preferences."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from recado_core.archive import attachments, files, retranscription
from recado_core.config.stored_preferences import load_preferences
from recado_core.jobs import queue
from recado_core.jobs.queue import Priority
from recado_core.status.backlog import measure_rates
from recado_core.vocabulary import stored
from recado_core.vocabulary.lists import load_copy, save_copy
from recado_worker.media.download.budget import now_affordable
from recado_worker.runtime.job import Handler, Job

_Item = TypeVar("_Item")

_BATCH = 50  # under the archive's lock at a time
STRAY_AFTER_SECONDS = 3600
_OURS = re.compile(r"(?P<hash>[0-9a-f]{64})(?:\.jpg)?|[0-9a-f]{32}\.draft")


def request_missing(job: Job) -> None:
    """Ask for what a changed preference or a freed budget now covers, and for whatever has lost its job."""
    preferences = load_preferences(job.connection)
    for batch in _batches(attachments.out_of_step(job.connection, preferences) + now_affordable(job)):
        with job.writing():
            attachments.apply_policy(job.connection, batch, preferences)
    files.resume_unfinished(job.connection)
    files.expire_page_images(job.connection)
    retranscription.enqueue_marked(job.connection)
    if stored.load(job.connection) != load_copy(job.settings):
        queue.enqueue(job.connection, "correct")
    queue.drop_old_results(job.connection)


def correct(job: Job) -> None:
    """Correct every transcript anew from its raw text, so that removing a correction undoes it."""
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
                files.store_corrections(job.connection, changed)


def erase(job: Job) -> None:
    with job.writing():
        files.erase_if_unused(job.connection, job.settings, job.sha256)


def apply_retention(job: Job) -> None:
    """Erase the files that are older than the owner wants kept."""
    if days := load_preferences(job.connection).media_retention_days:
        for batch in _batches(files.past_retention(job.connection, days)):
            with job.writing():
                files.release(job.connection, batch, days)


def measure_backlog(job: Job) -> None:
    measure_rates(job.connection)


def _batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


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
    run.__name__: Handler(run)
    for run in (request_missing, measure_backlog, correct, erase, apply_retention, remove_stray_files)
}
