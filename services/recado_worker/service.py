"""The worker service: it runs every queue but transcription, each with threads of its own."""

import threading
import time
from collections import defaultdict
from contextlib import suppress

import psycopg

from recado_core.config.settings import Settings
from recado_core.db.connection import Pool, open_pool
from recado_core.jobs import queue as jobs
from recado_core.jobs.broker import open_celery
from recado_core.jobs.kinds import KINDS, QUEUES
from recado_worker.embedding import request_embedding
from recado_worker.media import maintenance
from recado_worker.media.download.cdn import Cdn
from recado_worker.media.download.handler import download_handler
from recado_worker.media.extraction import handler as extraction
from recado_worker.retention import expiry
from recado_worker.runtime.celery_worker import add_task, consume
from recado_worker.runtime.job import Handler
from recado_worker.runtime.runner import Runner, worker_name
from recado_worker.runtime.subprocess_job import run_in_subprocess

_TICK_SECONDS = 5


def thread_handlers(settings: Settings) -> dict[str, Handler]:
    """The handlers of the queues that run in the worker's own process."""
    return {
        "download": download_handler(Cdn(settings)),
        **extraction.HANDLERS,
        **maintenance.HANDLERS,
        **expiry.HANDLERS,
    }


def serve(settings: Settings) -> None:
    queues = {name: queue for name, queue in QUEUES.items() if queue.runs_in != "transcriber"}
    threads = sum(queue.slots for queue in queues.values())
    pool = open_pool(settings.database_url, threads + 2)  # leases are renewed while every thread has a connection
    handlers = {"thread": thread_handlers(settings), "subprocess": dict.fromkeys(KINDS, Handler(run_in_subprocess))}
    app = open_celery(settings)
    for name, queue in queues.items():
        add_task(app, name, Runner(settings, pool, handlers[queue.runs_in], worker_name()).run)
    threading.Thread(target=_enqueue_periodic_jobs, args=[pool, settings], daemon=True).start()
    consume(app, settings, "worker", list(queues), pool="threads", concurrency=threads)


def _enqueue_periodic_jobs(pool: Pool, settings: Settings) -> None:
    due_at = defaultdict[str, float](float)
    while True:
        for name, kind in KINDS.items():
            if kind.every_seconds and due_at[name] <= time.monotonic():
                with suppress(psycopg.Error), pool.connection() as connection:
                    jobs.enqueue(connection, name)
                    due_at[name] = time.monotonic() + kind.every_seconds - _TICK_SECONDS / 2
        with suppress(psycopg.Error), pool.connection() as connection:
            request_embedding(connection, settings)
        time.sleep(_TICK_SECONDS)
