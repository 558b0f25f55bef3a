"""The gateway's parts, put together: a backend, two feeders, heartbeats, the disk's floor and the control socket."""

import logging
import os
import pkgutil
import signal
import threading
import time
from contextlib import suppress

import redis

from recado_core.api.heartbeat import HEARTBEAT_SECONDS, Heartbeat, State
from recado_core.api.stream import LANES
from recado_core.config.settings import Settings
from recado_core.http.server import server_for
from recado_core.storage import disk_space
from recado_gateway.backends.base import Backend
from recado_gateway.control import control_app
from recado_gateway.convert import Converter
from recado_gateway.heartbeats import HeartbeatSender, send_heartbeat
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError, damage_found, discard_if_damaged
from recado_gateway.message_secrets import StoredSecrets
from recado_gateway.spool.feeder import Feeder

_BACKENDS = {
    "neonize": "recado_gateway.backends.neonize.backend:NeonizeBackend",
    "evolution": "recado_gateway.backends.evolution.backend:EvolutionBackend",
    "demo": "recado_gateway.backends.demo.backend:DemoBackend",
}
_REDIS_SILENCE_SECONDS = 3
_ACCOUNT_SECONDS = 11  # two heartbeats, each of which asks
_DISK_POLL_SECONDS = 0.25
_RESUME_MARGIN = 1.1  # of the floor, so that a disk that hovers at it does not make us come and go

log = logging.getLogger(__name__)


def serve(settings: Settings) -> bool:
    """Run until stopped. Returns whether to start again, which repairs a file that was found damaged."""
    threading.excepthook = _die
    streams = redis.Redis.from_url(settings.redis_url, socket_timeout=_REDIS_SILENCE_SECONDS, protocol=2, retry=None)
    try:
        inbox = Inbox(settings.folder("gateway"))
        discard_if_damaged(settings.folder("gateway") / "message-secrets.db")
        secrets = StoredSecrets(settings.folder("gateway"))
        backend: Backend = pkgutil.resolve_name(_BACKENDS[settings.backend])(settings, inbox)
    except StorageError as error:
        _wait_for_file(settings, streams, error)
        return True
    server = server_for(control_app(inbox, backend), settings.socket("gateway"))
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, server.handle_exit)

    heartbeats = start_feeding(settings, inbox, secrets, streams)
    stopping, needs_restart = threading.Event(), threading.Event()

    def run_backend() -> None:
        if inbox.status.was_reset:
            _wait_for_archive_account(inbox, stopping)
        _run_while_there_is_room(settings, inbox, backend, stopping)
        if not (server.should_exit or stopping.is_set()):
            needs_restart.set()
            server.should_exit = True

    runner = threading.Thread(target=run_backend)
    runner.start()
    try:
        server.run()
    finally:
        stopping.set()
        runner.join()
    if not needs_restart.is_set():
        heartbeats.stop()
    return needs_restart.is_set()


def start_feeding(settings: Settings, inbox: Inbox, secrets: StoredSecrets, streams: redis.Redis) -> HeartbeatSender:
    """Start the feeders and the heartbeats. They need no stopping: what they have not finished stays in the spool."""
    converter = Converter(secrets, lambda: inbox.status.current.account)
    heartbeats = HeartbeatSender(settings, inbox, streams)
    for task in (heartbeats.run, *(Feeder(inbox, lane, converter, streams).run for lane in LANES)):
        threading.Thread(target=task, daemon=True).start()
    return heartbeats


def _wait_for_file(settings: Settings, streams: redis.Redis, error: StorageError) -> None:
    """Report a file that cannot be opened, and pause before the next start."""
    log.error("%s cannot be read or written. Check its disk and its permissions.", error.path)
    has_room = disk_space.has_room(settings.folder("gateway"), 0, settings.min_free_mb)
    state: State = "damaged" if has_room else "disk_full"
    detail = error.name if has_room else ""
    with suppress(redis.RedisError):
        send_heartbeat(streams, Heartbeat(state=state, since=time.time(), at=time.time(), detail=detail))
    time.sleep(HEARTBEAT_SECONDS)


def _wait_for_archive_account(inbox: Inbox, stopping: threading.Event) -> None:
    """Wait for ingest to say whose archive it is, so that another number cannot join it unasked."""
    deadline = time.monotonic() + _ACCOUNT_SECONDS
    while inbox.status.current.account is None and time.monotonic() < deadline:
        if stopping.wait(_DISK_POLL_SECONDS):
            return


def _run_while_there_is_room(settings: Settings, inbox: Inbox, backend: Backend, stopping: threading.Event) -> None:
    """Run the backend only while the disk has room: WhatsApp keeps messages for a device that is away."""
    is_running = False
    while not (stopping.is_set() or damage_found.is_set()):
        floor = settings.min_free_mb * (_RESUME_MARGIN if inbox.status.current.disk_full else 1)
        has_room = disk_space.has_room(settings.folder("gateway"), 0, floor)
        inbox.status.update(disk_full=not has_room)
        if has_room != is_running:
            (backend.start if has_room else backend.stop)()
            is_running = has_room
        stopping.wait(_DISK_POLL_SECONDS)
    if is_running:
        backend.stop()


def _die(failure: threading.ExceptHookArgs) -> None:
    """Exit when any thread fails, so that a broken gateway does not report itself healthy."""
    log.critical("A part of the gateway failed.", exc_info=failure.exc_value)
    os._exit(1)
