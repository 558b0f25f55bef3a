"""Loading and finishing the file that a transcription or an extraction job is about."""

from recado_core.archive import files
from recado_core.storage.paths import file_path
from recado_worker.runtime.job import Job


def pending_file(job: Job) -> files.PendingFile | None:
    """The file's row, if it is still to be read. One whose bytes have vanished from disk is fetched again."""
    if file_path(job.settings, job.sha256).exists():
        return files.pending_file(job.connection, job.sha256)
    with job.writing():
        files.fetch_again(job.connection, job.sha256, job.priority)
    return None


def settle_file(job: Job, outcome: files.FileOutcome) -> None:
    """Record an outcome that has no text, unless the file's messages were deleted meanwhile."""
    with job.writing():
        if pending_file(job):
            files.store_outcome(job.connection, job.sha256, outcome)


def fail_file(job: Job) -> None:
    settle_file(job, "failed")
