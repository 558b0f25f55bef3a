"""Where a backend puts what it receives: the spool, the status, and the check of whose account it is."""

import secrets
import threading
from collections.abc import Sequence
from pathlib import Path

from recado_core.api.gateway import SpoolPosition
from recado_core.api.stream import LANES, EventBatch, offset_after
from recado_core.events import Account, Event
from recado_gateway.spool.lanes import EntryKind, SpoolEntry, lane_of, open_spool
from recado_gateway.status import StatusStore


class Inbox:
    """Entries of an account other than the archive's wait in the spool until the owner accepts it."""

    def __init__(self, folder: Path) -> None:
        self.status = StatusStore(folder / "state.json")
        self.lanes = open_spool(folder)
        # New at each start, so that a spool put back from a copy cannot pass for one that Postgres already has.
        self.spool_name = secrets.token_hex(8)
        self.arrivals = {lane: threading.Event() for lane in LANES}
        self.groups_seen: set[str] = set()  # in live messages, for a backend to ask their subjects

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
