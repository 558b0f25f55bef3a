"""Asking a worker for something. Postgres holds every job; ingest hands the due ones to Celery."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from psycopg.types.json import Jsonb

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _

# How many jobs of each queue may be under way. The worker has a thread for each slot of its queues, so none of them
# waits for another. Transcription is bounded by how many transcribers there are.
SLOTS = {"download": 4, "read": 2, "owner": 3, "chore": 2, "transcribe": 1000}


class Priority(IntEnum):
    """The lowest goes first. These are steps that Celery's Redis transport tells apart."""

    ON_DEMAND = 0
    LIVE = 3
    HISTORY = 6


@dataclass(frozen=True)
class OwnerJob:
    """An import or a forgetting. Once finished it has a result or a refusal, and is kept for a day."""

    id: int
    kind: str
    is_running: bool
    is_finished: bool
    progress: dict[str, Any]
    result: dict[str, Any] | None
    refusal: str | None


def enqueue(connection: Connection, kind: str, subject: str = "", priority: Priority = Priority.LIVE) -> None:
    """Asking twice makes one job. Asking while it runs makes it run once more."""
    connection.execute("SELECT enqueue(%s, %s, %s)", [kind, subject, int(priority)])


def submit(connection: Connection, kind: str, arguments: Mapping[str, Any]) -> int:
    """Start one of the owner's jobs. Returns its id, for `owner_job`."""
    job_id: int = scalar(
        connection,
        "INSERT INTO job (kind, subject, priority, for_owner, arguments) VALUES (%s, %s, %s, true, %s) RETURNING id",
        [kind, uuid.uuid4().hex, int(Priority.ON_DEMAND), Jsonb(arguments)],
    )
    return job_id


def owner_job(connection: Connection, job_id: int) -> OwnerJob:
    row = connection.execute(
        """SELECT id, kind, holder IS NOT NULL AS is_running, finished_at IS NOT NULL AS is_finished,
               progress, result, refusal
           FROM job WHERE id = %s AND for_owner""",
        [job_id],
    ).fetchone()
    if row is None:
        raise Refusal(_("There is no such job. A finished one is kept for a day."), 404)
    return OwnerJob(*row)
