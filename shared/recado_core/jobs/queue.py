"""Adding, following and dropping jobs. Postgres holds every job; ingest hands the due ones to Celery."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.jobs.kinds import KINDS, Priority

__all__ = ["OwnerJob", "Priority"]


@dataclass(frozen=True)
class OwnerJob:
    """A job that the owner started. Once finished it has a result or a refusal, and is kept for a day."""

    id: int
    kind: str
    is_running: bool
    is_finished: bool
    progress: dict[str, Any]
    result: dict[str, Any] | None
    refusal: str | None


def enqueue(connection: Connection, kind: str, subject: str = "", priority: Priority = Priority.LIVE) -> None:
    """Add a job. Asking twice makes one job; asking while it runs makes it run once more."""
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
        """SELECT id, kind, worker_id IS NOT NULL AS is_running, finished_at IS NOT NULL AS is_finished,
               progress, result, refusal
           FROM job WHERE id = %s AND for_owner""",
        [job_id],
    ).fetchone()
    if row is None:
        raise Refusal(_("There is no such job. A finished one is kept for a day."), 404)
    return OwnerJob(*row)


def take_question(connection: Connection, job_id: int) -> dict[str, Any] | None:
    """Remove a job that ended with a question and return its result, so that it is answered only once."""
    result: dict[str, Any] | None = scalar(
        connection, "DELETE FROM job WHERE id = %s AND result->>'question' IS NOT NULL RETURNING result", [job_id]
    )
    return result


def is_owner_job_running(connection: Connection) -> bool:
    return bool(
        scalar(connection, "SELECT true FROM job WHERE for_owner AND worker_id IS NOT NULL AND lease_until > now()")
    )


def count_due(connection: Connection, kind: str, subjects: Sequence[str]) -> tuple[int, int]:
    """How many of these jobs are not waiting out a failure, and how many of those are running."""
    (row,) = connection.execute(
        """SELECT count(*) AS due, count(worker_id) AS running FROM job
           WHERE kind = %s AND subject = ANY (%s) AND (attempts = 0 OR next_attempt_at <= now())""",
        [kind, list(subjects)],
    )
    return row.due, row.running


def uploads_in_use(connection: Connection) -> set[str]:
    """The names of the uploads that unfinished jobs will read."""
    rows = connection.execute("SELECT arguments->>'upload' FROM job WHERE for_owner AND finished_at IS NULL")
    return {row[0] for row in rows}


def drop_old_results(connection: Connection) -> None:
    connection.execute("DELETE FROM job WHERE finished_at < now() - interval '1 day'")


def drop_for_forgetting(connection: Connection, chat_ids: Sequence[int]) -> list[str]:
    """Remove the jobs whose subjects are gone, and the reports of imports, which may name these chats.

    Another chat's report gets time to be read. Returns the uploads that were kept for those reports' questions.
    """
    dropped = connection.execute(
        """DELETE FROM job WHERE CASE
               WHEN kind = ANY (%s) THEN NOT EXISTS (SELECT FROM message WHERE id = subject::bigint)
               WHEN kind = ANY (%s) THEN NOT EXISTS (SELECT FROM file WHERE sha256 = decode(subject, 'hex'))
               WHEN kind = 'import' AND finished_at IS NOT NULL THEN
                   result->>'jid' IN (SELECT jid FROM address WHERE chat_id = ANY (%s))
                   OR result->>'question' IS NOT NULL OR finished_at < now() - interval '10 seconds'
                   OR refusal IS NOT NULL
           END
           RETURNING result->'asked_of'->>'upload' AS upload""",
        [_kinds_on("message"), _kinds_on("file"), list(chat_ids)],
    )
    return [row.upload for row in dropped if row.upload]


def _kinds_on(subject: str) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.subject == subject]
