"""Deleting many messages, a few at a time, so that live ones never wait long."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from recado_core.archive import files
from recado_core.storage.paths import file_path
from recado_worker.runtime.job import Job

BATCH = 500


def remove_messages(job: Job, condition: str, params: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    """Delete the messages that meet a condition, and yield how many messages and files each batch removed."""
    while True:
        with job.writing():
            removed = job.connection.execute(
                f"""DELETE FROM message
                    WHERE id = ANY (ARRAY(SELECT id FROM message WHERE {condition} ORDER BY at LIMIT {BATCH}))
                    RETURNING (SELECT sha256 FROM attachment WHERE message_id = id)""",
                params,
            ).fetchall()
        if not removed:
            return
        yield len(removed), erase_unused_files(job, (row.sha256 for row in removed if row.sha256))


def erase_unused_files(job: Job, hashes: Iterable[bytes]) -> int:
    """Erase those of these files that no message has any more, and return how many went."""
    on_disk = {sha256 for sha256 in hashes if file_path(job.settings, sha256).exists()}
    for sha256 in on_disk:
        with job.writing():
            files.erase_if_unused(job.connection, job.settings, sha256)
    return sum(not file_path(job.settings, sha256).exists() for sha256 in on_disk)
