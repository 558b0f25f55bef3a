"""Keeps a session process running, for as long as that is right."""

import fcntl
import logging
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from recado_core.api.gateway import PairRequest
from recado_core.api.heartbeat import SESSION_FILE
from recado_core.config.settings import Settings
from recado_core.i18n import N_
from recado_gateway.backends.neonize.attempt import INTERRUPTED, UNSCANNED, ConnectionAttempt
from recado_gateway.backends.neonize.disconnects import PASSKEY, DisconnectReason
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.periodic_sync import PeriodicSync
from recado_gateway.backends.neonize.process import SessionProcess
from recado_gateway.backends.neonize.store import SessionStore
from recado_gateway.backends.neonize.version_policy import VersionPolicy
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError, storage_errors
from recado_gateway.spool.lanes import RESCUE_FILE, RUNNING_MARKER

_FIRST_PAUSE, _LAST_PAUSE = 0.5, 20  # between dials
_FIRST_REFUSED_PAUSE, _LAST_REFUSED_PAUSE = 30, 1800  # between logins that WhatsApp refuses
_STEADY_SECONDS = 30  # a connection that lasted this long starts the pauses over
_DRAIN_SECONDS = 9  # then a session process is killed, unless it is holding messages for a full disk
_POLL_SECONDS = 0.2
_STORAGE_PAUSE = 2  # between tries of a file that cannot be written
_WAITING_STATES = ("restricted", "replaced")  # only the owner, or the end of a ban, may have us dial
_PROXY_SCHEMES = ("http", "https", "socks5")

log = logging.getLogger(__name__)


class SessionSupervisor:
    """It alone starts and ends session processes, on its own thread."""

    def __init__(self, settings: Settings, inbox: Inbox) -> None:
        self._folder, self._proxy = settings.folder("gateway"), settings.proxy
        self._inbox, self._status = inbox, inbox.status
        self._store = SessionStore(self._folder)
        self._periodic_sync = PeriodicSync(inbox, self._store)
        # Session processes inherit it, so one that outlives a killed gateway ends before the next begins.
        with storage_errors(self._folder / "session.lock"):
            self._lock = (self._folder / "session.lock").open("a")
        self._versions = VersionPolicy(settings, self._status)
        self._is_session_checked = False
        self._wake = threading.Event()
        self._is_wanted = False
        self._request: PairRequest | None = None  # the owner's, not yet acted on
        self._pairing_round: PairRequest | None = None  # the one that is due or open
        self._not_before, self._pause = 0.0, 0.0
        self.attempt: ConnectionAttempt | None = None

        current = self._status.current
        is_upgraded = current.backend_state == "outdated" and not self._versions.was_refused
        if is_upgraded or current.backend_state == "misconfigured":
            self._status.enter("connecting")
        if self._status.current.backend_state in ("connecting", "unpaired", "outdated"):
            self._pairing_round = PairRequest()  # a start offers one, unasked

    def start(self) -> None:
        self._is_wanted = True
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_wanted = False
        self._interrupt()
        self._thread.join()

    def request_pairing(self, request: PairRequest) -> None:
        """Start afresh: a round of codes if no phone is paired, or only an unaccepted one; else a connection."""
        self._request = request
        self._interrupt()

    @property
    def has_request(self) -> bool:
        return self._request is not None

    def _interrupt(self) -> None:
        self._wake.set()
        if attempt := self.attempt:
            attempt.wake()

    def _supervise(self) -> None:
        if self._proxy and not _is_usable(self._proxy):
            self._status.enter("misconfigured", N_("RECADO_PROXY must be an http, https or socks5 address."))
            return
        while self._is_wanted:
            self._wake.clear()
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._recover()
                is_usable = self._check_session()
                delay = None
                if is_usable:
                    self._act_on_request()
                    delay = self._seconds_until_due()
                if delay is not None and delay <= 0:
                    self._make_attempt()
                    continue
            except BlockingIOError:  # the last process is draining
                delay = _POLL_SECONDS
            except StorageError as error:
                if self._status.current.backend_state not in _WAITING_STATES:
                    self._status.enter("damaged", error.name)
                self._is_session_checked, delay = False, _STORAGE_PAUSE
            if self._is_wanted:
                self._wake.wait(delay and min(delay, _LAST_PAUSE))

    def _recover(self) -> None:
        """Take up what the last session process left: a rescue file, or the sign that it did not end in order."""
        if (rescue := self._folder / RESCUE_FILE).exists():
            self._inbox.recover(rescue)
        if (marker := self._folder / RUNNING_MARKER).exists():
            log.warning("The session process ended abruptly. Messages that it had just received may be lost.")
            self._inbox.report_loss()
            with storage_errors(marker):
                marker.unlink()

    def _check_session(self) -> bool:
        """Return whether `session.db` is usable. One that is beyond repair goes when the owner asks to pair."""
        if not (self._is_session_checked or self._store.repair()):
            if not self._request:
                if self._status.current.detail != SESSION_FILE:
                    log.error("%s is damaged. Put a copy of it back, or pair again.", self._folder / "session.db")
                self._status.enter("damaged", SESSION_FILE)
                return False
            self._forget_session()
        self._is_session_checked = True
        return True

    def _act_on_request(self) -> None:
        if request := self._request:
            if self._status.current.pending_account:
                self._forget_session()
            self._pairing_round, self._not_before, self._pause = request, 0, 0
            self._versions.reset_pause()
            if self._store.account():
                self._status.enter("connecting")
            elif self._status.current.backend_state not in ("unpaired", "logged_out"):
                self._status.enter("unpaired")
            self._request = None

    def _seconds_until_due(self) -> float | None:
        """Return the time until the next attempt, or None while only the owner can help."""
        current = self._status.current
        if current.backend_state == "restricted" and current.until:
            if current.until > time.time():
                return current.until - time.time()
            self._status.enter("connecting")
        elif current.backend_state in _WAITING_STATES:
            return None
        elif current.backend_state == "outdated":
            if not self._check_version():
                return max(self._versions.seconds_until_check(), _POLL_SECONDS)
            self._status.enter("connecting")
        if self._store.account():
            self._pairing_round = None
        else:
            if self._status.current.backend_state not in ("unpaired", "logged_out"):
                self._status.enter("unpaired")
            if self._pairing_round is None:
                return None
        return self._not_before - time.monotonic()

    def _check_version(self) -> bool:
        """Look for a newer version if that is due, and return whether to dial. If not, the state is `outdated`."""
        if self._versions.seconds_until_check() <= 0 and self._versions.check():
            return True
        self._status.enter("outdated", self._versions.detail)
        return False

    def _make_attempt(self) -> None:
        self._is_session_checked = False
        account = self._store.account()
        if account:
            self._inbox.set_account(account)
            if self._status.current.backend_state in ("unpaired", "logged_out", "damaged"):
                self._status.enter("connecting")
        process = SessionProcess(
            self._folder,
            self._lock,
            account.phone if account else "",
            self._proxy,
            self._versions.override,
            self._inbox.wake_feeders,
        )
        attempt = self.attempt = ConnectionAttempt(process, self._inbox, self._store, account is not None)
        attempt.accepts_other_account = bool(self._pairing_round and self._pairing_round.accept_other_account)
        sync_thread = threading.Thread(target=self._periodic_sync.run, args=(process,), daemon=True)
        sync_thread.start()
        try:
            reason = attempt.run(lambda: self._is_wanted and not self._request)
            # Said before the drain, which takes a moment, and which we may not live through.
            self._record_disconnect(reason, attempt)
            if self._request and self._status.current.pending_account:
                with suppress(CallFailed):
                    process.call("unlink", seconds=_DRAIN_SECONDS)  # frees its slot on that phone
        finally:
            self.attempt = None
            self._stop_process(process)
            sync_thread.join()
        if reason.is_transient and (late_disconnect := attempt.late_disconnect()):
            self._record_disconnect(reason := late_disconnect, attempt)
        if attempt.connected_at:
            self._versions.reset_pause()
        if reason.is_unlinked:
            self._forget_session()
        elif reason.state == "outdated":
            self._versions.on_refused()
            self._check_version()

    def _stop_process(self, process: SessionProcess) -> None:
        process.ask_to_stop()
        if not process.wait(_DRAIN_SECONDS) and not self._status.current.disk_full:
            process.kill()

    def _record_disconnect(self, reason: DisconnectReason, attempt: ConnectionAttempt) -> None:
        if reason is UNSCANNED:
            self._pairing_round = None
            log.info("Nobody scanned the codes. For new ones, run `recado pair` or open the console.")
        elif reason is INTERRUPTED:
            if attempt.is_paired and (self._is_wanted or self._status.current.disk_full):  # else we are leaving
                self._status.enter("connecting")
        elif reason.state == "outdated":  # it becomes the state only if no newer version is found
            if attempt.is_paired:
                self._status.enter("connecting")
        elif not reason.is_transient:
            self._pairing_round = None
            if reason is PASSKEY:
                log.warning(reason.detail)
            self._status.enter(reason.state, reason.detail, reason.until)
        else:
            if attempt.is_paired or reason.state == "damaged":
                self._status.enter(reason.state, reason.detail)
            else:
                self._status.update(detail=reason.detail or N_("WhatsApp is out of reach, so there is no code yet."))
            self._back_off(reason, attempt)

    def _back_off(self, reason: DisconnectReason, attempt: ConnectionAttempt) -> None:
        now = time.monotonic()
        was_steady = attempt.connected_at is not None and now - attempt.connected_at > _STEADY_SECONDS
        least, most = (_FIRST_REFUSED_PAUSE, _LAST_REFUSED_PAUSE) if reason.was_refused else (_FIRST_PAUSE, _LAST_PAUSE)
        self._pause = min(max(0 if was_steady else self._pause * 2, least), most)
        self._not_before = now + self._pause

    def _forget_session(self) -> None:
        self._store.delete()
        self._inbox.history_parts.clear()
        self._inbox.drop_pending_account()
        self._periodic_sync = PeriodicSync(self._inbox, self._store)


def _is_usable(proxy: str) -> bool:
    with suppress(ValueError):
        address = urlsplit(proxy)
        return address.scheme in _PROXY_SCHEMES and bool(address.hostname) and address.port != 0
    return False
