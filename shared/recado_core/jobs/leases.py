"""A job's runs: which jobs are due, claiming one under a lease, and recording how the run ended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from psycopg.rows import class_row
from psycopg.types.json import Jsonb

from recado_core.db.connection import Connection, scalar
from recado_core.jobs.kinds import KINDS, QUEUES, Priority

LEASE_SECONDS = 12
LONGEST_WAIT_SECONDS = 240


@dataclass(frozen=True)
class DueJob:
    id: int
    fencing_token: int
    kind: str
    priority: int

    @property
    def queue(self) -> str:
        return KINDS[self.kind].queue


def due_jobs(connection: Connection) -> list[DueJob]:
    """The first few due jobs of each kind and priority, in the order in which they should run.

    Idle work waits while history is being stored, so that the messages become readable first.
    """
    windows = [QUEUES[kind.queue].window for kind in KINDS.values()]
    query = f"""
        SELECT id, fencing_token, kind, priority
        FROM unnest(%s::text[], %s::int[]) AS kinds (name, wanted), unnest(%s::int[]) AS steps (step), LATERAL (
            SELECT id, fencing_token, kind, priority, position, next_attempt_at FROM job
            WHERE (kind, priority) = (name, step) AND finished_at IS NULL AND worker_id IS NULL
                AND next_attempt_at <= now()
                AND (name <> 'transcribe' OR (SELECT resume_at <= now() FROM speech_engine))
                AND (step < {Priority.IDLE} OR NOT EXISTS (
                    SELECT FROM bridge WHERE history_waiting > 0 AND beat_at > now() - interval '1 minute'
                ))
            ORDER BY position, id LIMIT wanted
        ) head
        ORDER BY priority, rank() OVER (PARTITION BY kind, priority ORDER BY position, id), next_attempt_at"""
    cursor = connection.cursor(row_factory=class_row(DueJob))
    return cursor.execute(query, [list(KINDS), windows, list(map(int, Priority))]).fetchall()


def seconds_until_due(connection: Connection, at_most: float) -> float:
    """How long until a retry's wait, or the speech engine's pause, is over."""
    seconds: float = scalar(
        connection,
        """SELECT extract(epoch FROM least(
               now() + make_interval(secs => %s), (SELECT min(next_attempt_at) FROM job WHERE next_attempt_at > now()),
               (SELECT resume_at FROM speech_engine WHERE resume_at > now())
           ) - now())::float8""",
        [at_most],
    )
    return seconds


def free_lapsed_leases(connection: Connection) -> Counter[str]:
    """Free the jobs of workers that stopped renewing. Returns how many jobs of each queue are still running."""
    leased = connection.execute(
        "SELECT kind, lease_until < now() AS lapsed FROM job WHERE worker_id IS NOT NULL"
    ).fetchall()
    if any(job.lapsed for job in leased):
        connection.execute("UPDATE job SET worker_id = NULL WHERE worker_id IS NOT NULL AND lease_until < now()")
    return Counter(KINDS[job.kind].queue for job in leased if not job.lapsed)


def release_jobs(connection: Connection, worker_id: str, crashed: bool = False) -> None:
    """Free a worker's jobs without waiting for their leases. An orderly stop counts as no crash."""
    connection.execute(
        """UPDATE job SET worker_id = NULL, fencing_token = fencing_token + 1, crash_count = crash_count - %s
           WHERE worker_id = %s""",
        [0 if crashed else 1, worker_id],
    )


@dataclass(frozen=True)
class Lease:
    """A job's row as a worker claimed it. No method has any effect once another worker has taken the job over."""

    id: int
    fencing_token: int
    kind: str
    subject: str
    priority: int
    arguments: Mapping[str, Any]
    for_owner: bool = False
    crash_count: int = 0
    attempts: int = 0

    @classmethod
    def claim(cls, connection: Connection, job_id: int, worker_id: str) -> "Lease | None":
        """Take the job if it is due and free. A crash is counted beforehand, since a dead worker cannot count one."""
        query = """
            UPDATE job SET worker_id = %s, lease_until = now() + make_interval(secs => %s),
                fencing_token = fencing_token + 1, crash_count = crash_count + 1, asked_again = false
            WHERE id = %s AND worker_id IS NULL AND finished_at IS NULL AND next_attempt_at <= now()
            RETURNING id, fencing_token, kind, subject, priority, arguments, for_owner, crash_count, attempts"""
        cursor = connection.cursor(row_factory=class_row(cls))
        return cursor.execute(query, [worker_id, LEASE_SECONDS, job_id]).fetchone()

    def current_priority(self, connection: Connection) -> int | None:
        """The job's priority now, as someone may have asked for it meanwhile. None if the lease is lost."""
        priority: int | None = scalar(
            connection, "SELECT priority FROM job WHERE (id, fencing_token) = (%s, %s)", [self.id, self.fencing_token]
        )
        return priority

    def renew(self, connection: Connection, worker_id: str) -> None:
        self._set(
            connection, "worker_id = %s, lease_until = now() + make_interval(secs => %s)", worker_id, LEASE_SECONDS
        )

    def report(self, connection: Connection, progress: Mapping[str, Any]) -> None:
        self._set(connection, "progress = %s", Jsonb(progress))

    def retry_later(self, connection: Connection, crashed: bool) -> None:
        """Free the job, to be tried again after a wait that doubles each time."""
        changes = """worker_id = NULL, crash_count = crash_count - %s, attempts = attempts + 1,
            next_attempt_at = now() + make_interval(secs => least(2 ^ least(attempts, 20), %s))"""
        self._set(connection, changes, 0 if crashed else 1, LONGEST_WAIT_SECONDS)

    def requeue(self, connection: Connection, priority: int | None = None) -> None:
        """Free the job with no attempt spent. Unless it goes by age, it waits for its sender's next turn."""
        changes = """worker_id = NULL, crash_count = 0, attempts = 0, next_attempt_at = now(), (priority, position) = (
            SELECT step, CASE WHEN step < %s THEN queue_position(kind, step, sender_id) ELSE position END
            FROM coalesce(%s::int, priority) AS step
        )"""
        self._set(connection, changes, int(Priority.HISTORY), None if priority is None else int(priority))

    def finish(self, connection: Connection, result: Mapping[str, Any] | None, refusal: str | None = None) -> None:
        """Keep the outcome of an owner's job. Delete any other job, unless it was asked for again while it ran."""
        done = "DELETE FROM job WHERE (id, fencing_token) = (%s, %s) AND NOT asked_again"
        if self.for_owner:
            changes = "worker_id = NULL, finished_at = now(), arguments = '{}', result = %s, refusal = %s"
            self._set(connection, changes, None if refusal else Jsonb(result or {}), refusal)
        elif not connection.execute(done, [self.id, self.fencing_token]).rowcount:
            self.requeue(connection)

    def _set(self, connection: Connection, changes: str, *values: object) -> None:
        connection.execute(
            f"UPDATE job SET {changes} WHERE (id, fencing_token) = (%s, %s)", [*values, self.id, self.fencing_token]
        )
