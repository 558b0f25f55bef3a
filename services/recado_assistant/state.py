"""What the assistant keeps across a restart. It holds numbers and times: no message, name or address."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ValidationError

from recado_core.api.assistant import Pause
from recado_core.storage.atomic_write import atomic_write

PAUSE = timedelta(hours=12)
_CLOCK_SLACK = timedelta(minutes=5)

log = logging.getLogger(__name__)


class ChatState(BaseModel):
    handled: int = 0  # the last message that was answered, or let pass
    is_unanswered: bool = False  # that message should have had an answer
    resumed_at: datetime | None = None  # as last seen in the console's list
    pause: Pause | None = None
    paused_until: datetime | None = None

    def pause_at(self, now: datetime) -> Pause | None:
        """Return why it is paused, if it is. A pause that began in the future was noted under a wrong clock."""
        return self.pause if self.paused_until and now < self.paused_until <= now + PAUSE + _CLOCK_SLACK else None


class _StateFile(BaseModel):
    chats: dict[str, ChatState] = {}  # by the name of the sender's token


class StateStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path, self._stored = folder / "memory.json", _StateFile()
        try:
            self._stored = _StateFile.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError:
            log.warning("%s is damaged, and is started anew. The guard's records say what was answered.", self._path)

    def of(self, name: str) -> ChatState:
        return self._stored.chats.setdefault(name, ChatState())

    def keep_only(self, names: Collection[str]) -> None:
        if self._stored.chats.keys() - names:
            self._stored.chats = {name: chat for name, chat in self._stored.chats.items() if name in names}
            self.save()

    def save(self) -> None:
        with atomic_write(self._path) as file:
            file.write(self._stored.model_dump_json().encode())
