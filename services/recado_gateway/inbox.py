"""Where a backend puts what it receives: the spool, the status, and the check of whose account it is."""

import secrets
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from recado_core.api.gateway import SpoolPosition
from recado_core.api.stream import LANES, EventBatch, offset_after
from recado_core.events import Account, Event
from recado_gateway.local_db import delete_database, discard_if_damaged
from recado_gateway.spool import history_parts
from recado_gateway.spool.lanes import EntryKind, SpoolEntry, lane_of, open_spool
from recado_gateway.spool.salvage import salvage, set_aside_if_damaged
from recado_gateway.status import StatusStore

_EMPTY_LANE_BYTES = 4 * 4096


class Inbox:
    """Entries of an account other than the archive's wait in the spool until the owner accepts it."""

    def __init__(self, folder: Path) -> None:
        self.status = StatusStore(folder / "state.json")
        for lane in LANES:
            set_aside_if_damaged(folder / f"spool/{lane}.db")
        self.lanes = open_spool(folder)
        discard_if_damaged(folder / history_parts.FILE)
        self.history_parts = history_parts.HistoryParts(folder)
        # New at each start, so that a spool put back from a copy cannot pass for one that Postgres already has.
        self.spool_name = secrets.token_hex(8)
        self.arrivals = {lane: threading.Event() for lane in LANES}
        self.groups_seen: set[str] = set()  # in live messages, for a backend to ask their subjects
        for damaged in (folder / "spool").glob("*.damaged"):
            self.recover(damaged)

    def recover(self, path: Path) -> None:
        """Move the readable entries of a damaged lane or a rescue file into the spool, and report any loss."""

        def keep(entry: SpoolEntry) -> None:
            self.lanes[lane_of(entry.kind)].append(entry.account, entry.kind, entry.payload, entry.at)

        if not salvage(path, self.lanes["live"], keep):
            self.report_loss()
            if path.name.startswith("history") and path.stat().st_size > _EMPTY_LANE_BYTES:
                self.history_parts.add_lost()
        for lane in self.lanes.values():
            lane.flush()
        delete_database(path)
        self.wake_feeders()

    def report_loss(self) -> None:
        """Have reads say that messages up to now may be missing."""
        self.status.update(loss_at=time.time())

    def add(self, kind: EntryKind, payload: bytes) -> None:
        """Spool an entry for the linked account, and sync it to disk."""
        current, lane = self.status.current, lane_of(kind)
        account = current.pending_account or current.account
        self.lanes[lane].append(account.phone if account else "", kind, payload)
        self.arrivals[lane].set()
        self.lanes[lane].flush()

    def add_events(self, events: Sequence[Event]) -> None:
        if events:
            self.add("events", EventBatch.pack(events))

    def is_accepted(self, entry: SpoolEntry) -> bool:
        return not entry.account or entry.account in self.status.current.phones

    def wake_feeders(self) -> None:
        for arrival in self.arrivals.values():
            arrival.set()

    def set_account(self, account: Account) -> None:
        """Record whose WhatsApp the backend is linked to."""
        current = self.status.current
        self._keep_only(*current.phones, account.phone)
        if current.account is None or account.phone in current.phones:
            self._adopt(account)
        else:
            self.status.update(pending_account=account)
        self.add_events([account])

    def accept_pending_account(self) -> None:
        if pending_account := self.status.current.pending_account:
            self._adopt(pending_account)
            self.wake_feeders()

    def drop_pending_account(self) -> None:
        """Erase that account's entries. Call it once nothing more can arrive for it."""
        if self.status.current.pending_account:
            self._keep_only(*self.status.current.phones)
            self.status.update(pending_account=None)

    def head(self) -> SpoolPosition:
        state = self.status.current.state
        return SpoolPosition(
            spool=self.spool_name,
            mark=offset_after(self.lanes["live"].last_number()),
            state=state,
            catching_up=self.status.catching_up and state == "connected",
        )

    def _adopt(self, account: Account) -> None:
        former_phones = tuple(phone for phone in self.status.current.phones if phone != account.phone)
        self.status.update(account=account, pending_account=None, former_phones=former_phones)

    def _keep_only(self, *phones: str) -> None:
        for lane in self.lanes.values():
            lane.keep_only(("", *phones))
