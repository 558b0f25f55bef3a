"""Starting and stopping a Celery worker, for the worker and the transcriber alike."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import billiard
import psycopg
from celery import Celery, signals
from celery.apps.worker import Worker
from celery.exceptions import SecurityWarning

from recado_core.config.settings import Settings
from recado_core.db.connection import connect
from recado_core.jobs.leases import release_jobs
from recado_worker.runtime.runner import worker_name

log = logging.getLogger(__name__)


def add_task(app: Celery, queue: str, run: Callable[[int], None]) -> None:
    """Register a queue's task. It neither returns nor raises, since Flower would show it; undone jobs come again."""

    def task(job_id: int) -> None:
        try:
            with suppress(psycopg.OperationalError):
                run(job_id)
        except Exception:
            log.exception("Job %d could not be run.", job_id)

    app.task(name=queue, shared=False)(task)


def consume(app: Celery, settings: Settings, name: str, queues: Sequence[str], pool: str, concurrency: int) -> None:
    worker_id = worker_name()

    def stop_at_once(*_: object) -> None:
        """Exit without finishing the jobs: each can be run again, so none is worth making a restart wait."""
        for child in billiard.active_children():
            with suppress(ProcessLookupError):
                os.kill(cast(int, child.pid), signal.SIGKILL)
        with suppress(psycopg.OperationalError), connect(settings.database_url) as connection:
            release_jobs(connection, worker_id)
        os._exit(0)

    class PromptWorker(Worker):
        def install_platform_tweaks(self, worker: object) -> None:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, stop_at_once)

    signals.setup_logging.connect(_keep_our_logging, weak=False)
    # Celery's objection to root is about pickle, which is never accepted.
    os.environ["C_FORCE_ROOT"] = "1"
    warnings.filterwarnings("ignore", category=SecurityWarning)
    PromptWorker(
        app=app,
        hostname=f"{name}@{worker_id}",
        queues=list(queues),
        pool_cls=pool,
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        heartbeat_interval=15,
    ).start()


def _keep_our_logging(**_: object) -> None:
    logging.getLogger("celery").setLevel(logging.WARNING)  # else two lines for every job
