"""Android's increments: what changed since the last full backup, as a zip of history protobufs and JSON rows."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

from google.protobuf.message import DecodeError
from google.protobuf.proto import parse_length_prefixed
from google.protobuf.wrappers_pb2 import BytesValue

from recado_core.errors import Refusal
from recado_core.events import Alias, Authored, ChatInfo, Contact, Edit, Event, Keep, Message, Revoke, Unreadable
from recado_core.i18n import _
from recado_core.storage.zips import open_zip
from recado_worker.importers.phone_backup.reading import BackupContents
from recado_worker.importers.rows import ConvertedRow

MAX_INCREMENT_BYTES = 64 << 20  # unpacked; a night's is about 0.1 MB


class _NoSecrets:
    """The phone has decrypted its edits and votes already."""

    def keep(self, message_id: str, secret: object) -> None:
        pass

    def find(self, message_id: str) -> list[Any]:
        return []

    def keep_poll(self, message_id: str, key: bytes) -> None:
        pass

    def find_poll(self, message_id: str, chats: Collection[str]) -> list[Any]:
        return []

    def with_aliases(self, jids: Collection[str]) -> tuple[str, ...]:
        return tuple(jids)

    def hold_vote(self, poll_id: str, vote: str) -> None:
        pass

    def held_votes(self, poll_id: str) -> list[str]:
        return []


class Increments:
    source = "Android"
    knows_privacy = True

    def __init__(self, paths: Sequence[Path], own_jids: Sequence[str]) -> None:
        """`paths` go from the oldest to the newest."""
        self._paths, self._own_jids = paths, tuple(own_jids)
        self.deleted_rows = {it for it in self._listed("deletedMessages", "deleted_ids") if isinstance(it, int)}

    def changed_rows(self, table: str, columns: str) -> Iterator[Any]:
        """Yield the rows of a table that were added or changed, shaped as `read_table` shapes them."""
        for row in self._listed(f"{table}_modified", table):
            if isinstance(row, dict) and not any(isinstance(row.get(name), dict | list) for name in columns.split()):
                yield SimpleNamespace(**{name.lstrip("_"): row.get(name) for name in columns.split()})

    def contents(self) -> BackupContents:
        contents = BackupContents()
        for row in self.rows(Counter()):
            contents.rows += 1
            if message := row.message:
                contents.add(message.chat, 1, message.at, message.at)
        return contents

    def aliases(self) -> Iterator[Alias]:
        return (event for event in self._events() if isinstance(event, Alias))

    def names(self) -> Iterator[Event]:
        return (event for event in self._events() if isinstance(event, Contact | ChatInfo))

    def rows(self, counts: Counter[str]) -> Iterator[ConvertedRow]:
        row = ConvertedRow([])
        for event in self._events():
            counts["unreadable"] += isinstance(event, Unreadable)
            if not isinstance(event, Authored):
                continue
            message = row.message
            is_its = message and (event.chat, getattr(event, "target", None)) == (message.chat, message.id)
            if not is_its and (row.events or row.responses):
                yield row
                row = ConvertedRow([])
            if isinstance(event, Message) and event.kind != "call":
                event.origin = "import"
            (row.events if isinstance(event, Message | Edit | Revoke | Keep) else row.responses).append(event)
        if row.events or row.responses:
            yield row

    def _events(self) -> Iterator[Event]:
        """Yield the newest increment's first, since the first copy of a message stands."""
        if not self._paths:
            return
        # The same protobufs as a history sync, so the same converter. Only increments need it loaded.
        from recado_gateway.convert.envelope import Arrival
        from recado_gateway.convert.history import read_blob
        from recado_gateway.protos import history

        arrival = Arrival(int(time.time()), self._own_jids, _NoSecrets())
        for path in reversed(self._paths):
            with _open(path) as increment:
                stream = BytesIO(increment.read("messages.bin") if "messages.bin" in increment.namelist() else b"")
                while (sync := parse_length_prefixed(history.HistorySync, stream)) is not None:
                    for chat in sync.conversations:
                        kept = [entry for entry in chat.messages if entry.msgOrderID not in self.deleted_rows]
                        chat.ClearField("messages")
                        chat.messages.extend(kept)
                    yield from read_blob(BytesValue(value=sync.SerializePartialToString()).SerializeToString(), arrival)

    def _listed(self, stem: str, key: str) -> Iterator[Any]:
        """Yield the items under this key in each increment's numbered JSON files of that name."""
        for path in self._paths:
            with _open(path) as increment:
                for name in increment.namelist():
                    if re.fullmatch(rf"{stem}_\d+\.json", name):
                        yield from json.loads(increment.read(name))[key]


@contextmanager
def _open(path: Path) -> Iterator[ZipFile]:
    try:
        with open_zip(path) as increment:
            if sum(entry.file_size for entry in increment.infolist()) > MAX_INCREMENT_BYTES:
                raise ValueError
            yield increment
    except (DecodeError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        sentence = _(
            "An increment of this backup is damaged, or in a form that Recado does not know. Take the "
            "msgstore-increment files out of the folder, and import the rest."
        )
        raise Refusal(sentence) from None
