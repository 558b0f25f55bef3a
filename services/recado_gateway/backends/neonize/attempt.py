"""Follows one session process from its start, and returns why its connection ended."""

import queue
import time
from collections.abc import Callable

from recado_gateway.backends.neonize.disconnects import UNREACHABLE, DisconnectReason, disconnect_reason
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.process import SessionProcess
from recado_gateway.backends.neonize.store import SessionStore
from recado_gateway.backends.pairing import PairingCodes, print_qr
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import damage_found
from recado_gateway.protos import library

UNSCANNED = DisconnectReason("unpaired")
INTERRUPTED = DisconnectReason("connecting", "interrupted")

_POLL_SECONDS = 1  # between polls of the socket, which can close without an event
_ANSWER_SECONDS = 5  # for such a poll
_BLIP_SECONDS = 5  # a break shorter than this is "connecting"
_GIVE_UP_SECONDS = 60  # without a connection; then a new process dials, as the library's own pauses keep growing
_ROUND_SECONDS = 170  # the codes last 160, and the library does not say when they have run out
_BACKLOG_SECONDS = 60  # of silence, after which we stop waiting for the end of the offline backlog


class ConnectionAttempt:
    def __init__(self, process: SessionProcess, inbox: Inbox, store: SessionStore, is_paired: bool) -> None:
        self.process, self.is_paired = process, is_paired
        self.codes = PairingCodes()
        self.accepts_other_account = False
        self.connected_at: float | None = None  # for the first time
        self._inbox, self._status, self._store = inbox, inbox.status, store
        self._down_since: float | None = time.monotonic()
        self._up_since = self._round_ends_at = self._store_written = 0.0
        self._store_changed_at = store.changed_at()
        self._misses = 0  # polls in a row that found the socket closed

    def wake(self) -> None:
        self.process.notifications.put(("woken", None))

    def run(self, is_wanted: Callable[[], bool]) -> DisconnectReason:
        self._status.catching_up = True
        while is_wanted():
            try:
                name, value = self.process.notifications.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                reason = self._poll_connection() if self.is_paired else self._poll_pairing()
            else:
                reason = disconnect_reason(name, value)
                self._handle(name, value)
            if reason:
                self.codes = PairingCodes()
                return reason
        return INTERRUPTED

    def late_disconnect(self) -> DisconnectReason | None:
        """Return a logout or a ban that came while the process was being ended."""
        while not self.process.notifications.empty():
            name, value = self.process.notifications.get()
            if name == "storage_failed":
                self._handle(name, value)
            if (reason := disconnect_reason(name, value)) and not reason.is_transient:
                return reason
        return None

    def _handle(self, name: str, value: object) -> None:
        match name, value:
            case "qr", str(text):
                self._on_qr(text)
            case "PairStatus", bytes(payload):
                if library.PairStatus.FromString(payload).Status == library.PairStatus.SUCCESS:
                    self._on_paired()
            case "Connected" | "KeepAliveRestored", _:
                self._up_since, self._down_since, self._misses = time.monotonic(), None, 0
                self.connected_at = self.connected_at or time.monotonic()
                self._status.enter("connected")
            case "OfflineSyncCompleted", _:
                self._status.catching_up = False
            case "Disconnected", _ if self.is_paired:
                self._status.catching_up = True
                self._on_disconnected()
            case "storage_failed", (_, True):
                damage_found.set()
            case "KeepAliveTimeout", _:
                self._on_disconnected()
                self._status.enter("network_down")

    def _on_qr(self, text: str) -> None:
        self._round_ends_at = self._round_ends_at or time.monotonic() + _ROUND_SECONDS
        self._status.update(detail="")
        self.codes = self.codes._replace(qr=text)
        print_qr(text)

    def _on_paired(self) -> None:
        if account := self._store.account():
            self.is_paired, self.codes, self._down_since = True, PairingCodes(), time.monotonic()
            self._inbox.set_account(account)
            if self.accepts_other_account:
                self._inbox.accept_pending_account()
            self._status.enter("connecting")

    def _on_disconnected(self) -> None:
        if self._down_since is None:
            self._down_since = time.monotonic()
            self._status.enter("connecting")

    def _poll_connection(self) -> DisconnectReason | None:
        now = time.monotonic()
        if self._down_since is None:
            self._misses = 0 if all(self._socket_state()) else self._misses + 1
            if self._misses > 1:
                self._on_disconnected()
            elif now - max(self.process.spooled_at, self._up_since) > _BACKLOG_SECONDS:
                self._status.catching_up = False
        elif self._has_stalled():
            return UNREACHABLE
        elif now - self._down_since > _BLIP_SECONDS and self.connected_at:
            self._status.enter("network_down")
        return None

    def _poll_pairing(self) -> DisconnectReason | None:
        if not self._round_ends_at:
            return UNREACHABLE if self._has_stalled() else None
        self._misses = 0 if self._socket_state()[0] else self._misses + 1
        return UNSCANNED if self._misses > 1 or time.monotonic() > self._round_ends_at else None

    def _has_stalled(self) -> bool:
        """Whether to give up on connecting. Writing the first 812 keys can take minutes on a slow disk."""
        now, changed_at = time.monotonic(), self._store.changed_at()
        if changed_at != self._store_changed_at:
            self._store_changed_at, self._store_written = changed_at, now
        return now - max(self._down_since or 0, self._store_written) > _GIVE_UP_SECONDS

    def _socket_state(self) -> tuple[bool, bool]:
        """Return whether the socket is open, and whether we are logged in."""
        try:
            is_open, is_logged_in = self.process.call("socket_state", seconds=_ANSWER_SECONDS)
        except CallFailed:
            return False, False
        return is_open, is_logged_in
