"""Deleting many messages, a few at a time, so that live ones never wait long."""

from collections.abc import Iterator, Mapping
from typing import Any

from recado_core.archive import files
from recado_core.storage.paths import file_path
from recado_worker.runtime.job import Job

_BATCH = 500


def remove_messages(
    job: Job, condition: str, params: Mapping[str, Any], order: str = "at"
) -> Iterator[tuple[int, int]]:
    """Yields how many messages, and how many files, each batch removed. `order` follows the condition's index."""
    while True:
        with job.writing():
            removed = job.connection.execute(
                f"""DELETE FROM message
                    WHERE id = ANY (ARRAY(SELECT id FROM message WHERE {condition} ORDER BY {order} LIMIT {_BATCH}))
                    RETURNING (SELECT sha256 FROM attachment WHERE message_id = id)""",
                params,
            ).fetchall()
        if not removed:
            return
        on_disk = {row.sha256 for row in removed if row.sha256 and file_path(job.settings, row.sha256).exists()}
        for sha256 in on_disk:
            with job.writing():
                files.erase_if_unused(job.connection, job.settings, sha256)
        yield len(removed), sum(not file_path(job.settings, sha256).exists() for sha256 in on_disk)
