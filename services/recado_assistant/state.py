"""What the assistant must not forget in a restart. It holds numbers, times and digests: no message, name or address."""

import hashlib
import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from recado_core.api.assistant import Pause


class Reply(BaseModel):
    at: datetime
    after: int  # the last message that it answers
    digest: str


class ChatState(BaseModel):
    handled: int = 0  # the last message that was answered, or let pass
    replies: list[Reply] = []
    pause: Pause | None = None
    paused_until: datetime | None = None

    def pause_at(self, now: datetime) -> Pause | None:
        return self.pause if self.paused_until and now < self.paused_until else None


class _Stored(BaseModel):
    chats: dict[str, ChatState] = {}  # by the name of the sender's token


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class StateStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = folder / "memory.json"
        self._stored = _Stored.model_validate_json(self._file.read_bytes()) if self._file.exists() else _Stored()

    def of(self, name: str) -> ChatState:
        return self._stored.chats.setdefault(name, ChatState())

    def keep_only(self, names: Collection[str]) -> None:
        if self._stored.chats.keys() - names:
            self._stored.chats = {name: chat for name, chat in self._stored.chats.items() if name in names}
            self.save()

    def save(self) -> None:
        draft = self._file.with_suffix(".new")
        with draft.open("w") as file:
            file.write(self._stored.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)
