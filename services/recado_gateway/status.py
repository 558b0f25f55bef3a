"""The gateway's connection state, and all else that it must remember across a restart."""

import logging
import queue
import threading
import time
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from recado_core.api.heartbeat import State
from recado_core.events import Account, Model
from recado_core.storage.atomic_write import write_text_atomically

log = logging.getLogger(__name__)


class GatewayStatus(Model):
    model_config = ConfigDict(serialize_by_alias=True)  # the aliases are the names in released state files

    backend_state: State = Field("connecting", alias="link")
    detail: str = ""
    until: float | None = None
    since: float = 0  # of `state`
    disk_full: bool = False
    account: Account | None = None  # the archive's
    former_phones: tuple[str, ...] = ()
    pending_account: Account | None = Field(None, alias="stranger")  # paired, and not yet accepted by the owner
    outdated_version: str = ""  # of neonize and of the client, when WhatsApp last refused them
    live_version: str = ""  # of WhatsApp's web client, as last read
    loss_at: float | None = None  # when we last found that acknowledged messages may have been lost
    pulsed_at: float | None = None

    @property
    def state(self) -> State:
        return "disk_full" if self.disk_full else "other_account" if self.pending_account else self.backend_state

    @property
    def phones(self) -> tuple[str, ...]:
        """Whose messages may enter the archive."""
        return (*self.former_phones, self.account.phone) if self.account else ()


class StatusStore:
    """Holds the current status, and saves each change to `state.json`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._is_saved = True
        self.current, self.was_reset = GatewayStatus(), False
        try:
            self.current = GatewayStatus.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            pass
        except (ValidationError, OSError):
            log.warning("%s was damaged. The state is learned again from the session and the archive.", path)
            self.was_reset, self._is_saved = True, False
        self.catching_up = False
        self.changes: queue.SimpleQueue[GatewayStatus] = queue.SimpleQueue()  # one for each new state
        if self.current.backend_state in ("connecting", "connected", "damaged"):
            self.current.backend_state, self.current.detail = "connecting", ""
            if self.current.state == "connecting":
                self.current.since = time.time()

    def enter(self, state: State, detail: str = "", until: float | None = None) -> None:
        self.update(backend_state=state, detail=detail, until=until)

    def update(self, **facts: object) -> None:
        with self._lock:
            before, after = self.current, self.current.model_copy(update=facts)
            if is_new_state := after.state != before.state:
                after.since = time.time()
            self.current = after
            if is_new_state:
                log.info("State: %s.", after.state)
                self.changes.put(after)
            if after != before or not self._is_saved:
                self._save()

    def _save(self) -> None:
        try:
            write_text_atomically(self._path, self.current.model_dump_json())
        except OSError:  # the disk is full: the next update tries again
            self._is_saved = False
        else:
            self._is_saved = True
