"""One run of one job: claim it, keep its lease, and record how it ended."""

import logging
import os
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.types.json import Jsonb
from tenacity import retry, retry_if_exception_type, wait_fixed

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool
from recado_core.errors import Refusal
from recado_core.i18n import _, use_locale
from recado_core.jobs.queue import Priority
from recado_worker.runtime.job import Cancelled, Handler, Job, Requeue, TransientError, WorkerCrashError

LEASE_SECONDS = 12
MAX_STRIKES = 6
LONGEST_WAIT_SECONDS = 240
MAX_ATTEMPTS = 30 * 86_400 // LONGEST_WAIT_SECONDS  # a month of trying, by when WhatsApp has dropped the file

log = logging.getLogger(__name__)
until_postgres_answers = retry(retry=retry_if_exception_type(psycopg.OperationalError), wait=wait_fixed(0.5))

# The strike is counted beforehand, since a run that kills its worker cannot count one.
_CLAIM = """
    UPDATE job SET holder = %(holder)s, lease_until = now() + make_interval(secs => %(lease)s),
        turn = turn + 1, strikes = strikes + 1, asked_again = false
    WHERE id = %(id)s AND holder IS NULL AND finished_at IS NULL AND next_attempt_at <= now()
    RETURNING turn, kind, subject, priority, arguments, for_owner, strikes, attempts
"""
_RENEW = """
    UPDATE job SET holder = %(holder)s, lease_until = now() + make_interval(secs => %(lease)s)
    WHERE id = %(id)s AND turn = %(turn)s
"""
_LATER = """
    UPDATE job SET holder = NULL, strikes = strikes - %(forgiven)s, attempts = attempts + 1,
        next_attempt_at = now() + make_interval(secs => least(2 ^ least(attempts, 20), %(longest)s))
    WHERE id = %(id)s AND turn = %(turn)s
"""
_REQUEUE = """
    UPDATE job SET holder = NULL, strikes = 0, attempts = 0, next_attempt_at = now(),
        priority = coalesce(%(priority)s, priority)
    WHERE id = %(id)s AND turn = %(turn)s
"""
_DONE = "DELETE FROM job WHERE id = %(id)s AND turn = %(turn)s AND NOT asked_again"
_ANSWERED = """
    UPDATE job SET holder = NULL, finished_at = now(), arguments = '{}', result = %(result)s, refusal = %(refusal)s
    WHERE id = %(id)s AND turn = %(turn)s
"""


@dataclass(frozen=True)
class JobOutcome:
    """The first of these statements that finds the job is the one that counts."""

    statements: tuple[str, ...]
    values: Mapping[str, Any] = field(default_factory=dict)


def holder_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def hand_back(connection: Connection, holder: str, crashed: bool = False) -> None:
    """Free a worker's jobs without waiting for their leases. An orderly stop spends no attempt."""
    connection.execute(
        "UPDATE job SET holder = NULL, turn = turn + 1, strikes = strikes - %s WHERE holder = %s",
        [0 if crashed else 1, holder],
    )


@dataclass(frozen=True)
class Runner:
    settings: Settings
    pool: Pool
    handlers: Mapping[str, Handler]
    holder: str

    def run(self, job_id: int) -> None:
        """Nothing happens if the job is not due, or another worker has it."""
        lease = {"id": job_id, "holder": self.holder, "lease": LEASE_SECONDS}
        with self.pool.connection() as connection:
            claim = connection.execute(_CLAIM, lease).fetchone()
            if claim is None:
                return
            lease["turn"] = claim.turn
            priority = Priority(claim.priority)
            job = Job(
                self.settings, connection, job_id, claim.turn, claim.kind, claim.subject, priority, claim.arguments
            )
            with self._renewing(lease):
                ending = self._attempt(job, claim)
        self._record(ending, lease)

    def _attempt(self, job: Job, claim: Any) -> JobOutcome:
        is_hopeless = claim.strikes > MAX_STRIKES or claim.attempts > MAX_ATTEMPTS
        try:
            result = (self._give_up if is_hopeless else self.handlers[job.kind].run)(job)
        except Cancelled:
            return JobOutcome(())
        except Requeue as requeue:
            return JobOutcome((_REQUEUE,), {"priority": None if requeue.priority is None else int(requeue.priority)})
        except (TransientError, OSError, psycopg.OperationalError) as error:
            if claim.attempts.bit_count() <= 1:  # ever more rarely
                log.warning("Job %d (%s) waits to be tried again: %s.", job.id, job.kind, _cause(error))
            return JobOutcome((_LATER,), {"forgiven": 1, "longest": LONGEST_WAIT_SECONDS})
        except Exception as error:
            if isinstance(error, Refusal) and claim.for_owner:
                return JobOutcome((_ANSWERED,), {"result": None, "refusal": str(error)})
            is_foreseen = isinstance(error, WorkerCrashError | Refusal)
            log.warning("Job %d (%s) failed: %s.", job.id, job.kind, _cause(error), exc_info=not is_foreseen)
            if not is_hopeless or claim.for_owner:
                return JobOutcome((_LATER,), {"forgiven": 0, "longest": LONGEST_WAIT_SECONDS})
            result = None
        if claim.for_owner:
            return JobOutcome((_ANSWERED,), {"result": Jsonb(result or {}), "refusal": None})
        return JobOutcome((_DONE, _REQUEUE), {"priority": None})

    def _give_up(self, job: Job) -> None:
        log.error("Job %d (%s) failed too often, and is given up.", job.id, job.kind)
        if (handler := self.handlers.get(job.kind)) and handler.give_up:
            handler.give_up(job)
            return
        with use_locale(load_preferences(job.connection).locale):
            raise Refusal(_("This failed several times, and was given up. The worker's log says where."))

    @contextmanager
    def _renewing(self, lease: Mapping[str, Any]) -> Iterator[None]:
        has_ended = threading.Event()

        def renew() -> None:
            while not has_ended.wait(LEASE_SECONDS / 4):
                with suppress(psycopg.OperationalError), self.pool.connection() as connection:
                    connection.execute(_RENEW, lease)

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()

    @until_postgres_answers  # or its outage would count as the job's crash
    def _record(self, ending: JobOutcome, lease: Mapping[str, Any]) -> None:
        with self.pool.connection() as connection:
            for statement in ending.statements:
                if connection.execute(statement, {**lease, **ending.values}).rowcount:
                    return


def _cause(error: Exception) -> str:
    """Only our own errors' words are known to quote no message."""
    if isinstance(error, TransientError | WorkerCrashError):
        return str(error)
    return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
