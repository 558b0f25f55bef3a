"""Sends heartbeats, which carry the connection state and bypass the spool."""

import queue
import threading
import time
from contextlib import suppress

import redis

from recado_core.api.heartbeat import HEARTBEAT_SECONDS, HEARTBEATS, Heartbeat
from recado_core.api.stream import account_key
from recado_core.config.settings import Settings
from recado_core.events import Account
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError
from recado_gateway.status import GatewayStatus

_POLL_SECONDS = 0.5  # between polls for something new to say
_IN_TRANSIT_SECONDS = 2  # a live entry younger than this is on its way, not waiting
_KEPT = 200  # heartbeats in Redis while ingest is away


def send_heartbeat(streams: redis.Redis, heartbeat: Heartbeat) -> None:
    streams.xadd(HEARTBEATS, {"json": heartbeat.model_dump_json()}, maxlen=_KEPT, approximate=False)


class HeartbeatSender:
    def __init__(self, settings: Settings, inbox: Inbox, streams: redis.Redis) -> None:
        self._settings, self._inbox, self._streams = settings, inbox, streams
        self._lock = threading.Lock()
        self._last: Heartbeat | None = None
        self._waiting = self._history_parts = (0, 0)
        self._stopped_at: float | None = None

    def run(self) -> None:
        status = self._inbox.status
        pause = 0.0
        while True:
            try:
                current = status.changes.get(timeout=pause)
            except queue.Empty:
                current = status.current
            with self._lock, suppress(redis.RedisError):
                self._beat(current)
            pause = _POLL_SECONDS

    def stop(self) -> None:
        """Report the stop at once, rather than leave it to be inferred from silence."""
        self._stopped_at = time.time()
        with self._lock, suppress(redis.RedisError):
            self._beat(self._inbox.status.current)

    def _beat(self, current: GatewayStatus) -> None:
        now, lanes = time.time(), self._inbox.lanes
        is_backend_state = current.state == current.backend_state
        with suppress(StorageError):  # the state says so, and must still be sent
            self._waiting = lanes["live"].count(now - _IN_TRANSIT_SECONDS), lanes["history"].count(now)
            self._history_parts = self._inbox.history_parts.missing_and_lost()
        heartbeat = Heartbeat(
            state="process_dead" if self._stopped_at else current.state,
            since=self._stopped_at or current.since,
            at=self._last.at if self._last else 0,
            detail=current.detail if is_backend_state else "",
            until=current.until if is_backend_state else None,
            account=current.account.phone if current.account else None,
            backend=self._settings.backend,
            catching_up=self._inbox.status.catching_up and current.state == "connected",
            live_waiting=self._waiting[0],
            history_waiting=self._waiting[1],
            history_missing=self._history_parts[0],
            history_lost=self._history_parts[1],
            loss_at=current.loss_at,
        )
        if heartbeat != self._last or abs(now - heartbeat.at) > HEARTBEAT_SECONDS - _POLL_SECONDS:
            heartbeat.at = now
            send_heartbeat(self._streams, heartbeat)
            self._last = heartbeat
            self._load_archive_account()

    def _load_archive_account(self) -> None:
        """Take the account from the archive, which is older than the gateway's folder after a restore elsewhere."""
        status = self._inbox.status
        if status.current.account is None:
            phone = self._streams.get(account_key(self._settings.database_name))
            if isinstance(phone, bytes) and phone and status.current.account is None:
                status.update(account=Account(phone=phone.decode()))
