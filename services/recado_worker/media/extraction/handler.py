"""The job that reads a photo or a document."""

import signal
import subprocess
import sys

from recado_core.archive import files
from recado_core.storage.paths import file_path, scaled_image_path
from recado_worker.media.extraction import sandbox
from recado_worker.media.pending_files import fail_file, pending_file, settle_file
from recado_worker.runtime.job import Handler, Job, WorkerCrashError

_WAIT_SECONDS = 4 * sandbox.CPU_SECONDS  # on a busy machine


def _extract(job: Job) -> None:
    if pending_file(job) is None:
        return
    verdict, content = _run_confined(job)
    match verdict:
        case "image":
            with files.draft_file(job.settings) as draft:
                draft.write_bytes(content)
                files.describe(draft)  # which makes it durable
                with job.writing():
                    if pending_file(job):
                        settle_file(job, "image")
                        draft.replace(scaled_image_path(job.settings, job.sha256))
        case "document" | "cut":
            with job.writing():
                if pending_file(job):
                    files.store_outcome(job.connection, job.sha256, "document", content.decode(), verdict == "cut")
        case "unsupported":
            settle_file(job, "unsupported")
        case _:
            fail_file(job)


def _run_confined(job: Job) -> tuple[str, bytes]:
    """The parser gets the file as its input, and none of our secrets. What it complains of may quote the file."""
    with file_path(job.settings, job.sha256).open("rb") as file:
        try:
            process = subprocess.run(
                [sys.executable, "-I", "-m", sandbox.__name__],
                stdin=file,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={},
                timeout=_WAIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "failed", b""
    if -process.returncode in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        raise WorkerCrashError("its parser was stopped from outside")
    verdict, _, content = process.stdout.partition(b"\n")
    return "failed" if process.returncode else verdict.decode(), content


EXTRACT = Handler(_extract, give_up=fail_file)
