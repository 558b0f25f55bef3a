"""Signs of life, which bypass the spool."""

import queue
import threading
import time
from contextlib import suppress

import redis

from recado_core.api.heartbeat import HEARTBEAT_SECONDS, HEARTBEATS, Heartbeat
from recado_core.api.stream import account_key
from recado_core.config.settings import Settings
from recado_core.events import Account
from recado_gateway.backends.base import Inbox
from recado_gateway.status import Record

_LOOK_SECONDS = 0.5  # between looks for something new to say
_PASSING_SECONDS = 2  # a live entry younger than this is on its way, not waiting
_KEPT = 200  # heartbeats in Redis while ingest is away


class HeartbeatSender:
    def __init__(self, settings: Settings, inbox: Inbox, streams: redis.Redis) -> None:
        self._settings, self._inbox, self._streams = settings, inbox, streams
        self._lock = threading.Lock()
        self._last: Heartbeat | None = None
        self._stopped_at: float | None = None

    def run(self) -> None:
        status = self._inbox.status
        pause = 0.0
        while True:
            try:
                record = status.changes.get(timeout=pause)
            except queue.Empty:
                record = status.record
            with self._lock, suppress(redis.RedisError):
                self._beat(record)
            pause = _LOOK_SECONDS

    def stop(self) -> None:
        """Say so now, rather than be found silent later."""
        self._stopped_at = time.time()
        with self._lock, suppress(redis.RedisError):
            self._beat(self._inbox.status.record)

    def _beat(self, record: Record) -> None:
        now, lanes = time.time(), self._inbox.lanes
        is_link = record.state == record.link
        heartbeat = Heartbeat(
            state="process_dead" if self._stopped_at else record.state,
            since=self._stopped_at or record.since,
            at=self._last.at if self._last else 0,
            detail=record.detail if is_link else "",
            until=record.until if is_link else None,
            account=record.account.phone if record.account else None,
            backend=self._settings.backend,
            catching_up=self._inbox.status.catching_up and record.state == "connected",
            live_waiting=lanes["live"].count(now - _PASSING_SECONDS),
            history_waiting=lanes["history"].count(now),
        )
        if heartbeat != self._last or abs(now - heartbeat.at) > HEARTBEAT_SECONDS - _LOOK_SECONDS:
            heartbeat.at = now
            self._streams.xadd(HEARTBEATS, {"json": heartbeat.model_dump_json()}, maxlen=_KEPT, approximate=False)
            self._last = heartbeat
            self._learn_whose_archive()

    def _learn_whose_archive(self) -> None:
        """The archive can be older than the gateway's folder, as after a restore on a new machine."""
        status = self._inbox.status
        if status.record.account is None:
            phone = self._streams.get(account_key(self._settings.database_name))
            if isinstance(phone, bytes) and phone and status.record.account is None:
                status.update(account=Account(phone=phone.decode()))
