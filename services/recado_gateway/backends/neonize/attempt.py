"""The life of one session process, from its start to the reason it ended."""

import queue
import time
from collections.abc import Callable

from recado_gateway.backends.base import Codes, Inbox, print_qr
from recado_gateway.backends.neonize.child import Child
from recado_gateway.backends.neonize.disconnects import OUT_OF_REACH, DisconnectReason, disconnect_reason
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.store import SessionStore
from recado_gateway.protos import library

UNSCANNED = DisconnectReason("unpaired")
INTERRUPTED = DisconnectReason("connecting", "interrupted")

_LOOK_SECONDS = 1  # between looks at the socket, which can close without an event
_ANSWER_SECONDS = 5  # for such a look
_BLIP_SECONDS = 5  # a break shorter than this is "connecting"
_GIVE_UP_SECONDS = 60  # without a connection; then a new process dials, as the library's own pauses keep growing
_ROUND_SECONDS = 170  # the codes last 160, and the library does not say when they have run out
_BACKLOG_SECONDS = 60  # of silence, after which we stop expecting word that the backlog is through


class Attempt:
    def __init__(self, child: Child, inbox: Inbox, store: SessionStore, is_paired: bool) -> None:
        self.child, self.is_paired = child, is_paired
        self.codes = Codes()
        self.accepts_other_account = False
        self.connected_at: float | None = None  # for the first time
        self._inbox, self._status, self._store = inbox, inbox.status, store
        self._down_since: float | None = time.monotonic()
        self._up_since = self._round_ends_at = 0.0
        self._misses = 0  # looks in a row that found the socket closed

    def wake(self) -> None:
        self.child.news.put(("woken", None))

    def follow(self, is_wanted: Callable[[], bool]) -> DisconnectReason:
        self._status.catching_up = True
        while is_wanted():
            try:
                name, value = self.child.news.get(timeout=_LOOK_SECONDS)
            except queue.Empty:
                ending = self._look() if self.is_paired else self._look_at_round()
            else:
                ending = disconnect_reason(name, value)
                self._hear(name, value)
            if ending:
                self.codes = Codes()
                return ending
        return INTERRUPTED

    def last_word(self) -> DisconnectReason | None:
        """A logout or a ban that came while the process was being ended."""
        while not self.child.news.empty():
            if (ending := disconnect_reason(*self.child.news.get())) and not ending.mends_itself:
                return ending
        return None

    def _hear(self, name: str, value: bytes | str | None) -> None:
        match name, value:
            case "qr", str(text):
                self._show(text)
            case "PairStatus", bytes(payload):
                if library.PairStatus.FromString(payload).Status == library.PairStatus.SUCCESS:
                    self._welcome()
            case "Connected" | "KeepAliveRestored", _:
                self._up_since, self._down_since, self._misses = time.monotonic(), None, 0
                self.connected_at = self.connected_at or time.monotonic()
                self._status.enter("connected")
            case "OfflineSyncCompleted", _:
                self._status.catching_up = False
            case "Disconnected", _ if self.is_paired:
                self._status.catching_up = True
                self._go_down()
            case "KeepAliveTimeout", _:
                self._go_down()
                self._status.enter("network_down")

    def _show(self, text: str) -> None:
        self._round_ends_at = self._round_ends_at or time.monotonic() + _ROUND_SECONDS
        self._status.update(detail="")
        self.codes = self.codes._replace(qr=text)
        print_qr(text)

    def _welcome(self) -> None:
        if account := self._store.account():
            self.is_paired, self.codes, self._down_since = True, Codes(), time.monotonic()
            self._inbox.meet(account)
            if self.accepts_other_account:
                self._inbox.accept_stranger()
            self._status.enter("connecting")

    def _go_down(self) -> None:
        if self._down_since is None:
            self._down_since = time.monotonic()
            self._status.enter("connecting")

    def _look(self) -> DisconnectReason | None:
        now = time.monotonic()
        if self._down_since is None:
            self._misses = 0 if all(self._socket_state()) else self._misses + 1
            if self._misses > 1:
                self._go_down()
            elif now - max(self.child.spooled_at, self._up_since) > _BACKLOG_SECONDS:
                self._status.catching_up = False
        elif now - self._down_since > _GIVE_UP_SECONDS:
            return OUT_OF_REACH
        elif now - self._down_since > _BLIP_SECONDS and self.connected_at:
            self._status.enter("network_down")
        return None

    def _look_at_round(self) -> DisconnectReason | None:
        if not self._round_ends_at:
            return OUT_OF_REACH if time.monotonic() - (self._down_since or 0) > _GIVE_UP_SECONDS else None
        self._misses = 0 if self._socket_state()[0] else self._misses + 1
        return UNSCANNED if self._misses > 1 or time.monotonic() > self._round_ends_at else None

    def _socket_state(self) -> tuple[bool, bool]:
        """Whether it is open, and whether we are logged in."""
        try:
            is_open, is_logged_in = self.child.call("socket_state", seconds=_ANSWER_SECONDS)
        except CallFailed:
            return False, False
        return is_open, is_logged_in
