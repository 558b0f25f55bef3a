"""What the jobs that read a file, with eyes or ears, have in common."""

from typing import Any

from recado_core.archive import files
from recado_core.storage.paths import file_path
from recado_worker.runtime.job import Job


def pending_file(job: Job) -> Any:
    """The file's row, if it is still to be read. One whose bytes have vanished from disk is fetched again."""
    return _row(job) if file_path(job.settings, job.sha256).exists() else _fetch_again(job)


def settle_file(job: Job, outcome: files.Outcome, text: str | None = None, is_cut: bool = False) -> bool:
    """False if its messages were deleted meanwhile."""
    with job.writing():
        if pending_file(job) is None:
            return False
        files.store_outcome(job.connection, job.sha256, outcome, text, is_cut)
    return True


def fail_file(job: Job) -> None:
    settle_file(job, "failed")


def _row(job: Job) -> Any:
    query = "SELECT heard_until, raw_text, language FROM file WHERE sha256 = %s AND outcome IS NULL"
    return job.connection.execute(query, [job.sha256]).fetchone()


def _fetch_again(job: Job) -> None:
    with job.writing():
        job.connection.execute("DELETE FROM file WHERE sha256 = %s AND outcome IS NULL", [job.sha256])
        job.connection.execute(
            "SELECT want_media(message_id, %s) FROM attachment WHERE sha256 = %s AND state = 'waiting'",
            [int(job.priority), job.sha256],
        )
