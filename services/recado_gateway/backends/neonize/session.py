"""The session process: `python -m recado_gateway.backends.neonize.session FOLDER CHANNEL_FD`. Only it loads neonize.

The gateway sends `(account, proxy)`, then `(number, command, arguments)` for each call. We send `(name, value)`: a
library event by its protobuf's name, or one of `qr`, `login`, `spooled`, `storage_failed`, `ended` and `reply`.
Closing the channel stops us.
"""

import ctypes
import logging
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, get_args

from recado_core.logs import start_logging
from recado_gateway.backends.neonize.commands import Commands
from recado_gateway.backends.neonize.errors import FILE_GONE
from recado_gateway.backends.neonize.library import ProxySettings, events, new_client
from recado_gateway.backends.neonize.writer import SpoolWriter
from recado_gateway.local_db import StorageError, damage_found
from recado_gateway.spool.lanes import RUNNING_MARKER, EntryKind

SPOOLED = frozenset(get_args(EntryKind))
# Nothing else is subscribed to. In particular not receipts: one of a type that neonize does not know ends all delivery.
FORWARDED = frozenset(
    {
        "ClientOutdated",
        "ConnectFailure",
        "Connected",
        "Disconnected",
        "KeepAliveRestored",
        "KeepAliveTimeout",
        "LoggedOut",
        "OfflineSyncCompleted",
        "PairStatus",
        "StreamReplaced",
        "TemporaryBan",
    }
)
_QUIET_SECONDS = 0.3  # without an event, after which the library's queue is taken to be empty
_FINISH_SECONDS = 5  # for calls and history downloads that are under way when we are stopped
_DISCONNECT_SECONDS = 2  # for a socket that no longer answers
_POLL_SECONDS = 0.02
_HISTORY_POLL_SECONDS = 1

log = logging.getLogger(__name__)


class Session:
    def __init__(self, folder: Path, channel: Connection) -> None:
        self._channel = channel
        self._account, self._proxy = channel.recv()
        self._marker = folder / RUNNING_MARKER
        self._notifications: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._sending = threading.Lock()
        self._stopping = threading.Event()
        self._handling = threading.Lock()  # held while an event is in our hands
        self._last_event_at = 0.0
        self._is_stuck = False
        self._is_connected = False
        self._calls: list[threading.Thread] = []
        try:
            self._writer = SpoolWriter(folder, self._on_storage_error)
        except StorageError as error:
            self._on_storage_error(error)
            sys.exit(1)
        self._client = new_client(folder / "session.db", lambda event: self._notifications.put(("login", event)))
        self._commands = Commands(self._client, self._spool, self._stopping)

    def run(self) -> None:
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop_signal, lambda *_: self._stopping.set())
        for task in (
            self._connect,
            self._receive_calls,
            self._send_notifications,
            self._writer.flush_forever,
            self._fetch_missing_history,
        ):
            threading.Thread(target=task, daemon=True).start()
        self._stopping.wait()
        self._drain()
        self._marker.unlink(missing_ok=True)
        os._exit(0)  # the library's thread may never end, and tearing its client down can crash

    def _connect(self) -> None:
        client = self._client
        for event in events.EVENT_TO_INT:
            if event.DESCRIPTOR.name in SPOOLED | FORWARDED:
                client.event(event)(lambda *_: None)  # only to subscribe: `_on_event` replaces the dispatcher
        client.event.execute = self._on_event
        client.qr(self._on_qr)
        if self._account:
            self._mark_running()
        failure = ""
        try:
            client.connect(ProxySettings(self._proxy) if self._proxy else None)
        except Exception as error:
            failure = str(error)
        if not self._last_event_at:  # it never connected
            self._marker.unlink(missing_ok=True)
        # The socket may still be up, acknowledging messages that nobody will be given: leave at once.
        with suppress(OSError):
            self._send("ended", failure)
        os._exit(1)

    def _on_qr(self, _: object, qr: bytes) -> None:
        self._commands.is_ready = True
        self._notifications.put(("qr", qr.decode()))

    def _on_event(self, _: bytes, address: int, size: int, code: int) -> None:
        """Spool an event before even parsing it: WhatsApp already counts it as delivered."""
        with self._handling:
            event_type, payload = events.INT_TO_EVENT[code], ctypes.string_at(address, size)
            name = event_type.DESCRIPTOR.name
            self._commands.is_ready = True
            if name in SPOOLED:
                self._spool(name, payload)
                self._writer.track_history(name, payload)
            elif name in FORWARDED:
                if name in ("Connected", "Disconnected"):
                    self._is_connected = name == "Connected"
                self._notifications.put((name, payload))
            self._last_event_at = time.monotonic()

    def _spool(self, kind: EntryKind, payload: bytes) -> None:
        if not self._account:  # we have just paired
            own = self._client.get_me().JID
            self._account = f"{own.User}@{own.Server}"
            self._mark_running()
        self._writer.append(self._account, kind, payload)
        self._notifications.put(("spooled", None))

    def _on_storage_error(self, error: StorageError) -> None:
        """Disconnect at once, and tell the gateway which file failed."""
        if not self._is_stuck:
            self._is_stuck = True
            self._stopping.set()
            with suppress(OSError):
                self._send("storage_failed", (error.name, damage_found.is_set()))

    def _mark_running(self) -> None:
        """Leave a file that only an orderly end removes, by which the gateway learns of a kill or a power cut."""
        with suppress(OSError), self._marker.open("w") as marker:
            os.fsync(marker)

    def _fetch_missing_history(self) -> None:
        """Download the parts that the library failed to, or that an earlier process did not live to."""
        parts, lock = self._writer.history_parts, self._writer.history_lock
        try:
            while not self._stopping.wait(_HISTORY_POLL_SECONDS):
                with lock:
                    part = parts.next_due() if self._is_connected else None
                if part is None:
                    continue
                try:
                    payload = self._commands.run("download_history", part.notification)
                except Exception as error:
                    log.warning("A part of the history could not be downloaded (%s).", type(error).__name__)
                    with lock:
                        parts.failed(part, is_gone=bool(FILE_GONE.search(str(error))))
                else:
                    self._spool("HistorySync", payload)
                    self._writer.flush()
                    with lock:
                        parts.fetched(part)
        except StorageError as error:
            self._on_storage_error(error)

    def _send_notifications(self) -> None:
        with suppress(OSError):
            while True:
                self._send(*self._notifications.get())

    def _send(self, name: str, value: object) -> None:
        with self._sending:
            self._channel.send((name, value))

    def _receive_calls(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                call = threading.Thread(target=self._run_call, args=self._channel.recv(), daemon=True)
                call.start()
                self._calls = [*filter(threading.Thread.is_alive, self._calls), call]
        self._stopping.set()

    def _run_call(self, number: int, command: str, arguments: tuple[object, ...]) -> None:
        try:
            self._notifications.put(("reply", (number, self._commands.run(command, *arguments), None)))
        except Exception as error:
            self._notifications.put(("reply", (number, None, str(error) or type(error).__name__)))

    def _drain(self) -> None:
        """Disconnect, and take the library's queued events, which its own `stop` would throw away."""
        deadline = time.monotonic() + _FINISH_SECONDS
        while time.monotonic() < deadline and not self._is_stuck and self._has_work_under_way():
            time.sleep(_POLL_SECONDS)
        if self._commands.is_ready:
            leaving = threading.Thread(target=self._client.disconnect, daemon=True)
            leaving.start()
            leaving.join(_DISCONNECT_SECONDS)
        left_at = time.monotonic()
        while self._handling.locked() or time.monotonic() - max(left_at, self._last_event_at) < _QUIET_SECONDS:
            time.sleep(_POLL_SECONDS)
        self._writer.flush()

    def _has_work_under_way(self) -> bool:
        with suppress(StorageError):
            if self._is_connected and self._writer.history_parts.expected():
                return True
        return any(call.is_alive() for call in self._calls)


def _divert_go_output(file: Path) -> None:
    """Send Go's stderr to a file: it holds prompts such as "Press Ctrl+C to exit", and the trace of a crash."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    with suppress(OSError), file.open("ab") as output:  # the disk may be full
        os.dup2(output.fileno(), 2)


if __name__ == "__main__":
    _divert_go_output(Path(sys.argv[1], "library.log"))
    start_logging("gateway")
    Session(Path(sys.argv[1]), Connection(int(sys.argv[2]))).run()
