"""What a download may use: its sender's budget, the owner's disk budget, and the free disk space.

What somebody asked for is bound by the free space alone. A live voice note is not bound by the disk budget.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from recado_core.archive.attachments import Unfetched
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.jobs.kinds import Priority
from recado_core.storage.disk_space import MB, free_bytes
from recado_worker.runtime.job import Job, TransientError

# For one sender's messages of one day; and a stranger's of 30 days. Known people are those whom the owner saved or
# wrote to, and has not blocked.
KNOWN_DAILY_MB, STRANGER_DAILY_MB, STRANGER_MONTHLY_MB = 400, 50, 250
KEPT_FOR_AUDIO_MB = 10  # so that someone's photos and documents never shut out their voice notes
# Downloads stop this far above the floor at which the gateway disconnects.
URGENT_MARGIN_MB, BACKGROUND_MARGIN_MB = 100, 500

# The bytes that a message's sender has left. The owner's own messages have no row.
_ALLOWANCE = """
    SELECT message_id, payer, sent_on, attachment.size, %(mb)s::bigint * (
        CASE WHEN is_known THEN %(known)s ELSE %(daily)s END - CASE media_type WHEN 'audio' THEN 0 ELSE %(kept)s END
    ) - greatest(today, CASE WHEN NOT is_known THEN month - %(mb)s::bigint * (%(monthly)s - %(daily)s) END) AS bytes
    FROM attachment JOIN message ON message.id = message_id, LATERAL (
        SELECT coalesce(sender_id, chat_id) AS payer, (at AT TIME ZONE 'UTC')::date AS sent_on
    ) account, is_known(payer), LATERAL (
        SELECT coalesce(sum(bytes) FILTER (WHERE day = sent_on), 0)::bigint AS today,
            coalesce(sum(bytes), 0)::bigint AS month
        FROM download_usage WHERE sender_id = payer AND day BETWEEN sent_on - 29 AND sent_on
    ) used
    WHERE NOT from_me
"""
_CHARGE = """
    INSERT INTO download_usage SELECT id, %s, %s FROM chat WHERE id = %s
    ON CONFLICT (sender_id, day) DO UPDATE SET bytes = download_usage.bytes + excluded.bytes
"""


class OverBudget(Exception):
    def __init__(self, state: Unfetched, size: int) -> None:
        self.state, self.size = state, size


@dataclass(eq=False)
class _Reservation:
    size: int = 0
    received: int = 0
    written: int = 0
    charged: int = 0


@dataclass
class Budget:
    """It counts the downloads that run in parallel, so the worker has only one."""

    _lock: threading.Lock = field(default_factory=threading.Lock)
    _running: set[_Reservation] = field(default_factory=set)

    @contextmanager
    def meter(self, job: Job) -> Iterator["Meter"]:
        """Reserve room for one download. A sender pays for junk, but not for a fault of ours or of the network."""
        reservation = _Reservation()
        with self._lock:
            self._running.add(reservation)
        try:
            yield Meter(self, job, reservation)
        except (TransientError, OSError):
            _charge(job, -reservation.charged)
            raise
        finally:
            with self._lock:
                self._running.remove(reservation)

    def reserve(self, job: Job, reservation: _Reservation, size: int, *, only_check: bool) -> None:
        """Grow a reservation to that size, or raise if the disk or a budget has too little left."""
        with self._lock:
            priority, more = job.priority, size - reservation.size
            unwritten = sum(it.size - it.written for it in self._running)
            if more + unwritten > _free_room(job.settings, priority):
                if priority <= Priority.LIVE:
                    raise TransientError("the disk is nearly full")
                raise OverBudget("no_room", size)
            if priority > Priority.LIVE and more + sum(it.size for it in self._running) > _budget_left(job.connection):
                raise OverBudget("no_room", size)
            if priority > Priority.ON_DEMAND:
                allowance = job.connection.execute(f"{_ALLOWANCE} AND message_id = %(id)s", _limits(job)).fetchone()
                if allowance and more > allowance.bytes:
                    raise OverBudget("over_quota", size)
                if not only_check:
                    _charge(job, more)
                    reservation.charged += more
            if not only_check:
                reservation.size = size


@dataclass(frozen=True)
class Meter:
    """One download's view of the budget."""

    _budget: Budget
    _job: Job
    _reservation: _Reservation

    def check(self, claimed_size: int) -> None:
        """Refuse early by the sender's word, which can only harm the sender."""
        self._budget.reserve(self._job, self._reservation, claimed_size, only_check=True)

    def count(self, received: int, expected: int) -> None:
        """Account for the bytes so far, and reserve those that the network has announced."""
        if received > self._reservation.size or expected > self._reservation.size:
            size = expected if expected >= received else received + MB  # a length that is not announced goes in steps
            self._budget.reserve(self._job, self._reservation, size, only_check=False)
        self._reservation.written, self._reservation.received = self._reservation.received, received


def now_affordable(job: Job) -> list[int]:
    """The attachments that were over a budget and would now fit, newest first."""
    room = min(_free_room(job.settings, Priority.IDLE), _budget_left(job.connection))
    rows = job.connection.execute(
        f"""SELECT message_id FROM (
                SELECT message_id, sum(coalesce(size, 0) + 100) OVER (ORDER BY at DESC, id) AS running_total
                FROM attachment JOIN message ON message.id = message_id
                WHERE state = 'no_room' AND coalesce(size, 0) < %(room)s
            ) waiting WHERE running_total <= %(room)s
            UNION ALL
            SELECT message_id FROM ({_ALLOWANCE} AND state = 'over_quota' AND is_known) known WHERE size < bytes""",
        _limits(job) | {"room": room},
    )
    return [row.message_id for row in rows]


def _limits(job: Job) -> dict[str, int]:
    return {
        "id": int(job.subject or 0),
        "mb": MB,
        "known": KNOWN_DAILY_MB,
        "daily": STRANGER_DAILY_MB,
        "monthly": STRANGER_MONTHLY_MB,
        "kept": KEPT_FOR_AUDIO_MB,
    }


def _charge(job: Job, size: int) -> None:
    if size and (account := job.connection.execute(f"{_ALLOWANCE} AND message_id = %(id)s", _limits(job)).fetchone()):
        with job.writing():  # a merge of the sender's chats must not come between
            job.connection.execute(_CHARGE, [account.sent_on, size, account.payer])


def _free_room(settings: Settings, priority: Priority) -> int:
    margin = URGENT_MARGIN_MB if priority <= Priority.LIVE else BACKGROUND_MARGIN_MB
    return free_bytes(settings.folder("media")) - (settings.min_free_mb + margin) * MB


def _budget_left(connection: Connection) -> int:
    used: int = scalar(connection, "SELECT coalesce(sum(size), 0)::bigint FROM file WHERE on_disk")
    return load_preferences(connection).media_budget_mb * MB - used
