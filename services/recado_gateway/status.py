"""The gateway's named state, and all else that it must remember when it starts again."""

import logging
import os
import queue
import threading
import time
from pathlib import Path

from recado_core.api.heartbeat import State
from recado_core.events import Account, Model

log = logging.getLogger(__name__)


class Record(Model):
    link: State = "connecting"  # as the backend sees it
    detail: str = ""
    until: float | None = None
    since: float = 0  # of `state`
    disk_full: bool = False
    account: Account | None = None  # the archive's
    former_phones: tuple[str, ...] = ()
    stranger: Account | None = None  # paired, and not yet accepted by the owner
    outdated_version: str = ""
    pulsed_at: float | None = None

    @property
    def state(self) -> State:
        return "disk_full" if self.disk_full else "other_account" if self.stranger else self.link

    @property
    def phones(self) -> tuple[str, ...]:
        """Whose messages may enter the archive."""
        return (*self.former_phones, self.account.phone) if self.account else ()


class Status:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._is_saved = True
        self.record = Record.model_validate_json(path.read_bytes()) if path.exists() else Record()
        self.catching_up = False
        self.changes: queue.SimpleQueue[Record] = queue.SimpleQueue()  # one for each new state
        if self.record.link in ("connecting", "connected"):
            self.record.link = "connecting"
            if self.record.state == "connecting":
                self.record.since = time.time()

    def enter(self, link: State, detail: str = "", until: float | None = None) -> None:
        self.update(link=link, detail=detail, until=until)

    def update(self, **facts: object) -> None:
        with self._lock:
            before, after = self.record, self.record.model_copy(update=facts)
            if is_new_state := after.state != before.state:
                after.since = time.time()
            self.record = after
            if is_new_state:
                log.info("State: %s.", after.state)
                self.changes.put(after)
            if after != before or not self._is_saved:
                self._save()

    def _save(self) -> None:
        draft = self._path.with_suffix(".new")
        try:
            with draft.open("w") as file:
                file.write(self.record.model_dump_json())
                file.flush()
                os.fsync(file)
            draft.replace(self._path)
        except OSError:  # the disk is full: the next update tries again
            self._is_saved = False
        else:
            self._is_saved = True
