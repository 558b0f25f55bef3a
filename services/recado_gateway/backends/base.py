"""The seam between the gateway and a way of reaching WhatsApp."""

import secrets
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, Protocol

from recado_core.api.gateway import Found, Outcome, Outgoing, PairRequest, SpoolPosition
from recado_core.api.stream import LANES, EventBatch, offset_after
from recado_core.errors import Refusal
from recado_core.events import Account, Event
from recado_core.i18n import N_
from recado_core.render.qr import terminal_qr
from recado_gateway.spool.lanes import Entry, EntryKind, lane_of, open_spool
from recado_gateway.status import Status


class Codes(NamedTuple):
    """What a phone can be paired with right now."""

    qr: str = ""
    code: str = ""


def print_qr(text: str) -> None:
    how = "On your phone, open WhatsApp > Linked devices > Link a device, and scan the newest code:"
    with suppress(OSError):  # nobody may be reading
        sys.stdout.buffer.write(f"{how}\n{terminal_qr(text).rstrip()}\n".encode())
        sys.stdout.buffer.flush()


def not_connected() -> Refusal:
    return Refusal(N_("WhatsApp is not connected. Try again once it is."), HTTPStatus.SERVICE_UNAVAILABLE)


class Backend(Protocol):
    """Made as `Backend(settings, inbox)`. It puts what it hears in the inbox, and its state in `inbox.status`.

    The methods after `stop` are called from any thread, and may raise `Refusal`. Only `codes` and `pair` are called
    while the state is other than `connected`.
    """

    def start(self) -> None:
        """Connect in the background, and stay connected. It is called again after `stop`."""

    def stop(self) -> None:
        """Disconnect, and return once all that was acknowledged is spooled."""

    def look_up(self, jid: str) -> Found: ...

    def show_typing(self, jid: str) -> None: ...

    def send(self, outgoing: Outgoing) -> Outcome:
        """Once at most, and spool what went out. A `Refusal` means that nothing did."""

    def codes(self) -> Codes: ...

    def pair(self, request: PairRequest) -> None:
        """Start a round of codes, or leave a state that waits for the owner."""


class Inbox:
    """Where a backend leaves things. Entries of an account other than the archive's wait in it for the owner."""

    def __init__(self, folder: Path) -> None:
        self.status = Status(folder / "state.json")
        self.lanes = open_spool(folder)
        # New at each start, so that a spool put back from a copy cannot pass for one that Postgres already has.
        self.spool_name = secrets.token_hex(8)
        self.arrivals = {lane: threading.Event() for lane in LANES}
        self.groups_heard: set[str] = set()  # in live messages, for a backend to ask their subjects

    def add(self, kind: EntryKind, payload: bytes) -> None:
        """For the account last met, if any. It is on the disk when this returns."""
        record, lane = self.status.record, lane_of(kind)
        account = record.stranger or record.account
        self.lanes[lane].append(account.phone if account else "", kind, payload)
        self.arrivals[lane].set()
        self.lanes[lane].flush()

    def add_events(self, events: Sequence[Event]) -> None:
        if events:
            self.add("events", EventBatch.pack(events))

    def admits(self, entry: Entry) -> bool:
        return not entry.account or entry.account in self.status.record.phones

    def announce(self) -> None:
        """There may be something new to feed."""
        for arrival in self.arrivals.values():
            arrival.set()

    def meet(self, account: Account) -> None:
        """Say whose WhatsApp the backend is linked to."""
        record = self.status.record
        self._keep_only(*record.phones, account.phone)
        if record.account is None or account.phone in record.phones:
            self._adopt(account)
        else:
            self.status.update(stranger=account)
        self.add_events([account])

    def accept_stranger(self) -> None:
        if stranger := self.status.record.stranger:
            self._adopt(stranger)
            self.announce()

    def drop_stranger(self) -> None:
        """Call it once nothing more can arrive for them."""
        if self.status.record.stranger:
            self._keep_only(*self.status.record.phones)
            self.status.update(stranger=None)

    def head(self) -> SpoolPosition:
        state = self.status.record.state
        return SpoolPosition(
            spool=self.spool_name,
            mark=offset_after(self.lanes["live"].last_number()),
            state=state,
            catching_up=self.status.catching_up and state == "connected",
        )

    def _adopt(self, account: Account) -> None:
        former_phones = tuple(phone for phone in self.status.record.phones if phone != account.phone)
        self.status.update(account=account, stranger=None, former_phones=former_phones)

    def _keep_only(self, *phones: str) -> None:
        for lane in self.lanes.values():
            lane.keep_only(("", *phones))
