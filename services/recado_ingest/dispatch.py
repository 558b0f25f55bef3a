"""Handing due jobs to Celery, by id.

Redis holds only the next few jobs of each queue and priority, and a worker claims a job in Postgres before it starts.
So a message that is lost is sent again, and one that is sent twice runs once.
"""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import redis

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, connect
from recado_core.jobs.broker import list_key, open_celery
from recado_core.jobs.kinds import QUEUES, Priority
from recado_core.jobs.leases import DueJob, due_jobs, free_lapsed_leases, seconds_until_due

LOST_AFTER_SECONDS = 2.0  # a job that left Redis is claimed within milliseconds
IDLE_SECONDS = 5.0
_DEBOUNCE_SECONDS = 0.003  # gathers a burst of notifications into one round

log = logging.getLogger(__name__)


def start_dispatcher(settings: Settings) -> None:
    threading.Thread(target=dispatch, args=[settings, threading.Event()], name="dispatch", daemon=True).start()


def dispatch(settings: Settings, stop: threading.Event) -> None:
    has_warned = False
    while not stop.is_set():
        try:
            with connect(settings.database_url) as connection, Dispatcher(settings, connection) as dispatcher:
                connection.execute("LISTEN jobs")
                while not stop.is_set():
                    pause = dispatcher.dispatch_due()
                    has_warned = False
                    list(connection.notifies(timeout=pause, stop_after=1))
                    list(connection.notifies(timeout=_DEBOUNCE_SECONDS))
        except Exception as error:  # were this thread to end, every job would wait unnoticed
            if not has_warned:
                log.warning("Jobs cannot be handed out for now (%s).", type(error).__name__)
            has_warned = True
            stop.wait(1)


class Dispatcher:
    def __init__(self, settings: Settings, connection: Connection) -> None:
        self._connection = connection
        self._celery = open_celery(settings)
        self._redis = redis.Redis.from_url(settings.redis_url, socket_timeout=IDLE_SECONDS, protocol=2)
        self._last_seen: dict[DueJob, float] = {}  # when each was sent, or last known to be in Redis
        # Newest first. Lists are taken from in order, so one of length n holds the first n of these.
        self._sent: dict[tuple[str, int], list[DueJob]] = defaultdict(list)

    def __enter__(self) -> "Dispatcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._redis.close()
        self._celery.close()

    def dispatch_due(self) -> float:
        """Send the due jobs to Celery. Returns how long to wait for the next round, unless a job changes first."""
        running = free_lapsed_leases(self._connection)
        pause = seconds_until_due(self._connection, IDLE_SECONDS)
        due = due_jobs(self._connection)
        self._offer(due, running)
        return min(pause, LOST_AFTER_SECONDS / 2) if due or running else pause

    def _offer(self, due: Sequence[DueJob], running: Counter[str]) -> None:
        in_redis = self._count_in_redis(due)
        now = time.monotonic()
        offered: dict[DueJob, float] = {}
        unsent = []
        for job in due:
            step = job.queue, job.priority
            is_in_redis = job in self._sent[step][: in_redis[step]]
            last_seen = now if is_in_redis else self._last_seen.get(job)
            if last_seen and now - last_seen < LOST_AFTER_SECONDS:
                offered[job] = last_seen
                running[job.queue] += 1
            else:
                unsent.append(job)
        self._last_seen = offered
        for job in unsent:
            step = job.queue, job.priority
            queue = QUEUES[job.queue]
            slots = queue.slots if job.priority <= Priority.LIVE else max(1, queue.slots - 1)
            if running[job.queue] < slots and in_redis[step] < queue.window:
                self._celery.send_task(job.queue, [job.id], queue=job.queue, priority=job.priority, shadow=job.kind)
                offered[job] = now
                running[job.queue] += 1
                in_redis[step] += 1
                self._sent[step] = [job, *self._sent[step]][: queue.window]

    def _count_in_redis(self, due: Sequence[DueJob]) -> dict[tuple[str, int], int]:
        lists = list({(job.queue, job.priority) for job in due})
        with self._redis.pipeline(transaction=False) as pipeline:
            for queue, priority in lists:
                pipeline.llen(list_key(queue, priority))
            return dict(zip(lists, pipeline.execute(), strict=True))
