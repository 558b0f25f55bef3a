"""Load, run and unload the engine. It is prepared before a note is claimed, so that its faults are never a note's."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int

import psycopg

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Pool
from recado_core.i18n import _, use_locale
from recado_core.jobs.leases import release_jobs
from recado_speech import ConfigurationError, Engine, RetryableError, SpeechError
from recado_worker.runtime.job import Handler, Job, Requeue, TransientError
from recado_worker.runtime.runner import Runner, until_postgres_answers
from recado_worker.transcription import status
from recado_worker.transcription.notes import give_up, transcribe_slice

PAUSE_SECONDS = 30
SHORTEST_PAUSE_SECONDS = 3  # or a busy service that names no wait would be sent the whole backlog at once
LONGEST_PAUSE_SECONDS = 3600
DEATHS_BEFORE_PAUSE = 3  # in a row, while loading the model: one may be chance
_HEARTBEAT_SECONDS = 10

log = logging.getLogger(__name__)


class Transcriber:
    def __init__(
        self,
        settings: Settings,
        pool: Pool,
        worker_id: str,
        open_engine: Callable[[Settings], Engine],
        open_loads: c_int,
    ) -> None:
        """`open_loads` counts loads of the model that never ended, in memory that outlives this process."""
        self._settings, self._pool, self._open_engine, self._open_loads = settings, pool, open_engine, open_loads
        self.runner = Runner(settings, pool, {"transcribe": Handler(self._transcribe, give_up=give_up)}, worker_id)
        self.lock = threading.Lock()  # the engine does one thing at a time
        self._engine: Engine | None = None
        self._used_at: float | None = None
        self._percent = -1

    @until_postgres_answers
    def recover(self) -> None:
        """Release the jobs of the previous process, and pause if loading the model keeps killing it."""
        with self._pool.connection() as connection:
            release_jobs(connection, self.runner.worker_id, crashed=True)
            if self._open_loads.value >= DEATHS_BEFORE_PAUSE:
                with use_locale(load_preferences(connection).locale):
                    reason = _(
                        "The transcriber dies while loading its model, most likely for lack of memory. "
                        "Give it more, or set RECADO_MODEL to a smaller model."
                    )
                status.pause(connection, reason, 4 * PAUSE_SECONDS)
                self._open_loads.value -= 1  # one more try after each pause

    def is_ready(self) -> bool:
        """Prepare the engine if need be, and return whether it can take a note. Call it holding the lock."""
        with self._pool.connection() as connection:
            if status.is_paused(connection):
                return False
            locale = load_preferences(connection).locale
        if self._engine is None:
            with use_locale(locale):
                self._prepare()
        return self._engine is not None

    def run_until_idle(self) -> None:
        """Send heartbeats until the engine has been idle for long. It keeps the lock, since the process ends."""
        while True:
            with suppress(psycopg.OperationalError):
                with self._pool.connection() as connection:
                    is_due = status.heartbeat(connection)
                if is_due:  # in a thread, since a download takes many heartbeats
                    threading.Thread(target=self._preload, daemon=True).start()
            time.sleep(min(_HEARTBEAT_SECONDS, self._settings.model_idle_seconds))
            if self.lock.acquire(blocking=False):
                if self._used_at and time.monotonic() - self._used_at >= self._settings.model_idle_seconds:
                    return
                self.lock.release()

    def _preload(self) -> None:
        if self.lock.acquire(blocking=False):
            try:
                with suppress(psycopg.OperationalError):
                    if self.is_ready() and self._engine:
                        with self._pool.connection() as connection:
                            status.mark_prepared(connection, self._engine.model)
            finally:
                self.lock.release()

    def _prepare(self) -> None:
        self._open_loads.value += 1
        try:
            engine = self._open_engine(self._settings)
            engine.prepare(self._report_progress)
        except Exception as error:
            unforeseen = _("The speech engine could not start ({error}). Run `recado doctor`.")
            is_foreseen = isinstance(error, SpeechError)
            reason = str(error) if is_foreseen else unforeseen.format(error=type(error).__name__)
            log.warning("Transcription is paused. %s", reason, exc_info=not is_foreseen)
            with self._pool.connection() as connection:
                status.pause(connection, reason, PAUSE_SECONDS)
        else:
            self._engine = engine
            with self._pool.connection() as connection:
                status.mark_prepared(connection, engine.model)
        finally:
            self._open_loads.value = 0
            self._used_at = time.monotonic()

    def _report_progress(self, done: float, total: float) -> None:
        percent = int(100 * done / total) if total else 0
        if percent != self._percent:
            self._percent = percent
            with suppress(psycopg.OperationalError), self._pool.connection() as connection:
                status.mark_downloading(connection, percent)

    def _transcribe(self, job: Job) -> None:
        assert self._engine
        try:
            with use_locale(load_preferences(job.connection).locale):
                transcribe_slice(job, self._engine)
        except ConfigurationError as error:
            log.warning("Transcription is paused. %s", error)
            status.pause(job.connection, str(error), PAUSE_SECONDS)
            raise Requeue from None
        except RetryableError as error:
            seconds = min(error.retry_after or SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            status.pause(job.connection, str(error), seconds)
            raise TransientError(str(error).rstrip(".")) from None
        except Requeue:
            status.mark_working(job.connection, self._engine.model)
            raise
        finally:
            self._used_at = time.monotonic()
        status.mark_working(job.connection, self._engine.model)
