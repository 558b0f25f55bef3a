"""The session process's side of the spool. WhatsApp counts what it is given as delivered, so it never gives up."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue, Int32Value

from recado_gateway.local_db import StorageError
from recado_gateway.protos import library
from recado_gateway.spool.history_parts import HistoryParts
from recado_gateway.spool.lanes import RESCUE_FILE, EntryKind, SpoolLane, lane_of, open_spool

_RETRY_SECONDS = 0.2  # of a write to a full disk


class SpoolWriter:
    """`on_failure` is called for any write that fails, and must disconnect, so that WhatsApp keeps the rest."""

    def __init__(self, folder: Path, on_failure: Callable[[StorageError], None]) -> None:
        self._folder, self._on_failure = folder, on_failure
        self._lanes = open_spool(folder)
        self._rescue: SpoolLane | None = None
        self._unflushed = threading.Event()
        self.history_parts = HistoryParts(folder)
        self.history_lock = threading.Lock()

    def append(self, account: str, kind: EntryKind, payload: bytes) -> None:
        """Write to the entry's lane, or else to the rescue file, or else wait until one of them takes it."""
        while True:
            try:
                self._lanes[lane_of(kind)].append(account, kind, payload)
                break
            except StorageError as error:
                self._on_failure(error)
            with suppress(StorageError):
                self._rescue = self._rescue or SpoolLane(self._folder / RESCUE_FILE)
                self._rescue.append(account, kind, payload)
                break
            time.sleep(_RETRY_SECONDS)
        self._unflushed.set()

    def track_history(self, kind: EntryKind, payload: bytes) -> None:
        """Note an event of the library that announces a part of the history, or brings one."""
        try:
            with suppress(DecodeError):
                if kind == "HistorySync":  # the blob is the event's first field, and the type is the blob's
                    sync_type = Int32Value.FromString(BytesValue.FromString(payload).value).value
                    with self.history_lock:
                        self.history_parts.add_blob(sync_type)
                elif kind == "Message":
                    event = library.Message.FromString(payload)
                    protocol = event.Message.protocolMessage
                    if event.Info.MessageSource.IsFromMe and protocol.HasField("historySyncNotification"):
                        with self.history_lock:
                            self.history_parts.add_notification(protocol.historySyncNotification)
                        self._unflushed.set()
        except StorageError as error:
            self._on_failure(error)

    def flush_forever(self) -> None:
        """Sync the spool on a thread of its own, so that the next event never waits for the disk."""
        while self._unflushed.wait():
            self._unflushed.clear()
            self.flush()

    def flush(self) -> None:
        for database in filter(None, (*self._lanes.values(), self._rescue, self.history_parts)):
            try:
                database.flush()
            except StorageError as error:
                self._on_failure(error)
