"""Handing due jobs to Celery, by id.

Redis holds only the next few jobs of each queue and priority, and a worker claims a job in Postgres before it starts.
So a message that is lost is sent again, and one that is sent twice runs once.
"""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from typing import Any

import redis

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, connect
from recado_core.jobs.broker import list_key, open_celery
from recado_core.jobs.queue import SLOTS, Priority

WINDOW = 4  # jobs of one queue and priority that wait in Redis
LOST_AFTER_SECONDS = 2.0  # a job that left Redis is claimed within milliseconds
IDLE_SECONDS = 5.0
_BREATH_SECONDS = 0.003  # gathers a burst of notifications into one round

log = logging.getLogger(__name__)

# The head of each queue and priority, due or not. `wait` is the seconds until it is.
_HEADS = """
    SELECT head.* FROM unnest(%(queues)s::text[]) AS queues (name), unnest(%(priorities)s::int[]) AS steps (step),
        LATERAL (
            SELECT id, turn, kind, queue, priority, extract(epoch FROM greatest(
                next_attempt_at, CASE queue WHEN 'transcribe' THEN (SELECT resume_at FROM speech_engine) END
            ) - now())::float8 AS wait
            FROM job WHERE (queue, priority) = (name, step) AND finished_at IS NULL AND holder IS NULL
            ORDER BY next_attempt_at, id LIMIT %(window)s
        ) head
    ORDER BY priority, wait, id
"""

Offer = tuple[int, int, int]  # a job's id, turn and priority


def start_dispatcher(settings: Settings) -> None:
    threading.Thread(target=dispatch, args=[settings, threading.Event()], name="dispatch", daemon=True).start()


def dispatch(settings: Settings, stop: threading.Event) -> None:
    has_warned = False
    while not stop.is_set():
        try:
            with connect(settings.database_url) as connection, Dispatcher(settings, connection) as dispatcher:
                connection.execute("LISTEN jobs")
                while not stop.is_set():
                    pause = dispatcher.hand_out()
                    has_warned = False
                    list(connection.notifies(timeout=pause, stop_after=1))
                    list(connection.notifies(timeout=_BREATH_SECONDS))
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
        self._last_seen: dict[Offer, float] = {}  # when each was sent, or last known to be in Redis
        # Newest first. Lists are taken from in order, so one of length n holds the first n of these.
        self._sent: dict[tuple[str, int], deque[Offer]] = defaultdict(lambda: deque(maxlen=WINDOW))

    def __enter__(self) -> "Dispatcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._redis.close()
        self._celery.close()

    def hand_out(self) -> float:
        """Returns how long to wait for the next round, unless a job changes first."""
        running = self._free_lapsed_leases()
        heads = self._connection.execute(
            _HEADS, {"queues": list(SLOTS), "priorities": list(map(int, Priority)), "window": WINDOW}
        ).fetchall()
        due = [job for job in heads if job.wait <= 0]
        self._offer(due, running)
        is_busy = bool(due or running)
        return min([LOST_AFTER_SECONDS / 2 if is_busy else IDLE_SECONDS, *(job.wait for job in heads if job.wait > 0)])

    def _free_lapsed_leases(self) -> Counter[str]:
        """Returns how many jobs of each queue are still running."""
        leased = self._connection.execute(
            "SELECT queue, lease_until < now() AS has_lapsed FROM job WHERE holder IS NOT NULL"
        ).fetchall()
        if any(job.has_lapsed for job in leased):
            self._connection.execute("UPDATE job SET holder = NULL WHERE holder IS NOT NULL AND lease_until < now()")
        return Counter(job.queue for job in leased if not job.has_lapsed)

    def _offer(self, due: Sequence[Any], running: Counter[str]) -> None:
        in_redis = self._count_in_redis(due)
        now = time.monotonic()
        offered: dict[Offer, float] = {}
        unsent = []
        for job in due:
            step = job.queue, job.priority
            is_in_redis = _offer_of(job) in islice(self._sent[step], in_redis[step])
            last_seen = now if is_in_redis else self._last_seen.get(_offer_of(job))
            if last_seen and now - last_seen < LOST_AFTER_SECONDS:
                offered[_offer_of(job)] = last_seen
                running[job.queue] += 1
            else:
                unsent.append(job)
        self._last_seen = offered
        for job in unsent:
            step = job.queue, job.priority
            if running[job.queue] < SLOTS[job.queue] and in_redis[step] < WINDOW:
                self._celery.send_task(job.queue, [job.id], queue=job.queue, priority=job.priority, shadow=job.kind)
                offered[_offer_of(job)] = now
                running[job.queue] += 1
                in_redis[step] += 1
                self._sent[step].appendleft(_offer_of(job))

    def _count_in_redis(self, due: Sequence[Any]) -> dict[tuple[str, int], int]:
        lists = list({(job.queue, job.priority) for job in due})
        with self._redis.pipeline(transaction=False) as pipeline:
            for queue, priority in lists:
                pipeline.llen(list_key(queue, priority))
            return dict(zip(lists, pipeline.execute(), strict=True))


def _offer_of(job: Any) -> Offer:
    return job.id, job.turn, job.priority
