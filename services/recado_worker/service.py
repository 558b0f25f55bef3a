"""The worker service: downloads, photos and documents, the owner's jobs and the chores, each queue with its threads."""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import psycopg

from recado_core.config.settings import Settings
from recado_core.db.connection import Pool, open_pool
from recado_core.jobs import queue as jobs
from recado_core.jobs.broker import open_celery
from recado_worker.media import maintenance
from recado_worker.media.download.cdn import Cdn
from recado_worker.media.download.handler import download_handler
from recado_worker.media.extraction.handler import READ
from recado_worker.retention import expiry
from recado_worker.runtime.celery_worker import add_task, consume
from recado_worker.runtime.job import Handler
from recado_worker.runtime.runner import Runner, holder_name
from recado_worker.runtime.subprocess_job import run_in_subprocess

_TICK_SECONDS = 5


def own_handlers(settings: Settings) -> dict[str, Handler]:
    """All that runs in the worker's own process."""
    return {"download": download_handler(Cdn(settings)), "read": READ, **maintenance.CHORES, **expiry.CHORES}


def serve(settings: Settings) -> None:
    slots = {queue: count for queue, count in jobs.SLOTS.items() if queue != "transcribe"}
    threads = sum(slots.values())
    pool = open_pool(settings.database_url, threads + 2)  # leases are renewed while every thread has a connection
    handlers = own_handlers(settings)
    apart = defaultdict[str, Handler](lambda: Handler(run_in_subprocess))
    app = open_celery(settings)
    for queue in slots:
        add_task(app, queue, Runner(settings, pool, apart if queue == "owner" else handlers, holder_name()).run)
    threading.Thread(target=_schedule, args=[pool, handlers], daemon=True).start()
    consume(app, settings, "worker", list(slots), pool="threads", concurrency=threads)


def _schedule(pool: Pool, handlers: Mapping[str, Handler]) -> None:
    due_at = defaultdict[str, float](float)
    while True:
        for kind, handler in handlers.items():
            if handler.every_seconds and due_at[kind] <= time.monotonic():
                with suppress(psycopg.Error), pool.connection() as connection:
                    jobs.enqueue(connection, kind, priority=jobs.Priority.LIVE)
                    due_at[kind] = time.monotonic() + handler.every_seconds - _TICK_SECONDS / 2
        time.sleep(_TICK_SECONDS)
