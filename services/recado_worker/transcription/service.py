"""The transcriber service: a Celery worker with one child, which alone holds the model."""

import os
import signal
import threading
from ctypes import c_int
from multiprocessing.sharedctypes import RawValue

from billiard.pool import EX_RECYCLE
from celery import signals

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool
from recado_core.jobs.broker import open_celery
from recado_speech import open_engine
from recado_worker.runtime.celery_worker import add_task, consume
from recado_worker.runtime.runner import worker_name
from recado_worker.transcription.transcriber import Transcriber

NICENESS = 10
SLICE_DEADLINE_SECONDS = 1800  # past it the engine is taken to hang


def serve(settings: Settings) -> None:
    worker_id, open_loads = worker_name(), RawValue(c_int, 0)
    child: list[Transcriber] = []  # filled after the fork
    has_recovered = threading.Event()

    def start_child(**_: object) -> None:
        os.nice(NICENESS)
        child.append(Transcriber(settings, open_pool(settings.database_url, 3), worker_id, open_engine, open_loads))
        threading.Thread(target=run_until_idle, daemon=True).start()

    def run_until_idle() -> None:
        child[0].recover()
        has_recovered.set()
        child[0].run_until_idle()
        os._exit(EX_RECYCLE)  # Celery starts a fresh child, and logs nothing

    def transcribe(job_id: int) -> None:
        has_recovered.wait()
        with child[0].lock:
            if child[0].is_ready():
                signal.alarm(SLICE_DEADLINE_SECONDS)
                try:
                    child[0].runner.run(job_id)
                finally:
                    signal.alarm(0)

    app = open_celery(settings)
    # Without prefetching, a live note is next however much history waits.
    app.conf.update(worker_disable_prefetch=True, worker_prefetch_multiplier=1, worker_lost_wait=0.5)
    add_task(app, "transcribe", transcribe)
    signals.worker_process_init.connect(start_child, weak=False)
    consume(app, settings, "transcriber", ["transcribe"], pool="prefork", concurrency=1)
