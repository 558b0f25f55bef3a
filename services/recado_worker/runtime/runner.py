"""One run of one job: claim it, keep its lease, and record how it ended."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psycopg
from tenacity import retry, retry_if_exception_type, wait_fixed

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool
from recado_core.errors import Refusal
from recado_core.i18n import _, use_locale
from recado_core.jobs import leases
from recado_core.jobs.leases import Lease
from recado_worker.runtime.job import Handler, Job, LeaseLost, Requeue, TransientError, WorkerCrashError

MAX_CRASHES = 6
MAX_ATTEMPTS = 30 * 86_400 // leases.LONGEST_WAIT_SECONDS  # a month of trying, by when WhatsApp has dropped the file

log = logging.getLogger(__name__)
until_postgres_answers = retry(retry=retry_if_exception_type(psycopg.OperationalError), wait=wait_fixed(0.5))


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@dataclass(frozen=True)
class Runner:
    settings: Settings
    pool: Pool
    handlers: Mapping[str, Handler]
    worker_id: str

    def run(self, job_id: int) -> None:
        """Run the job, unless it is not due or another worker has it."""
        with self.pool.connection() as connection:
            lease = Lease.claim(connection, job_id, self.worker_id)
            if lease is None:
                return
            with self._renewing(lease):
                outcome = self._attempt(Job(self.settings, connection, lease))
        if outcome:
            self._record(outcome)

    def _attempt(self, job: Job) -> Callable[[Connection], None] | None:
        """Call the handler. Returns the call that records how it ended, which may need a new connection."""
        lease = job.lease
        is_hopeless = lease.crash_count > MAX_CRASHES or lease.attempts > MAX_ATTEMPTS
        try:
            result = (self._give_up if is_hopeless else self.handlers[lease.kind].run)(job)
        except LeaseLost:
            return None
        except Requeue as requeue:
            return partial(lease.requeue, priority=requeue.priority)
        except (TransientError, OSError, psycopg.OperationalError) as error:
            if lease.attempts.bit_count() <= 1:  # ever more rarely
                log.warning("Job %d (%s) waits to be tried again: %s.", lease.id, lease.kind, _cause(error))
            return partial(lease.retry_later, crashed=False)
        except Exception as error:
            if isinstance(error, Refusal) and lease.for_owner:
                return partial(lease.finish, result=None, refusal=str(error))
            is_foreseen = isinstance(error, WorkerCrashError | Refusal)
            log.warning("Job %d (%s) failed: %s.", lease.id, lease.kind, _cause(error), exc_info=not is_foreseen)
            if not is_hopeless or lease.for_owner:
                return partial(lease.retry_later, crashed=True)
            result = None
        return partial(lease.finish, result=result)

    def _give_up(self, job: Job) -> None:
        log.error("Job %d (%s) failed too often, and is given up.", job.lease.id, job.lease.kind)
        if (handler := self.handlers.get(job.lease.kind)) and handler.give_up:
            handler.give_up(job)
            return
        with use_locale(load_preferences(job.connection).locale):
            raise Refusal(_("This failed several times, and was given up. The worker's log says where."))

    @contextmanager
    def _renewing(self, lease: Lease) -> Iterator[None]:
        has_ended = threading.Event()

        def renew() -> None:
            while not has_ended.wait(leases.LEASE_SECONDS / 4):
                with suppress(psycopg.OperationalError), self.pool.connection() as connection:
                    lease.renew(connection, self.worker_id)

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()

    @until_postgres_answers  # or its outage would count as the job's crash
    def _record(self, outcome: Callable[[Connection], None]) -> None:
        with self.pool.connection() as connection:
            outcome(connection)


def _cause(error: Exception) -> str:
    """Name an error for the log. Only our own errors' words are known to quote no message."""
    if isinstance(error, TransientError | WorkerCrashError):
        return str(error)
    return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
