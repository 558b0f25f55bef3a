"""What a connected device does by itself: stay out of the phone's way, stay linked, and keep names up to date."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress

from recado_core.events import Contact, Event
from recado_core.identifiers import is_person
from recado_gateway.backends.base import Inbox
from recado_gateway.backends.neonize.child import Child
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.store import SessionStore
from recado_gateway.convert import groups
from recado_gateway.convert.envelope import aliases, jid_in
from recado_gateway.convert.recovery import convert_or_dead_letter
from recado_gateway.protos import library

PULSE_EVERY = 12 * 3600  # WhatsApp is said to unlink a device that is never "online"
_GROUPS_EVERY = 24 * 3600  # changes come as events; this mends any that were missed
_GROUPS_RETRY = 300
_ROUND_SECONDS = 1
_READING_SHARE = 0.005  # of the time, at most, goes to reading the address book again


class PeriodicSync:
    """One for each account that is paired. It remembers what it has told, and tells only what is new."""

    def __init__(self, inbox: Inbox, store: SessionStore) -> None:
        self._inbox, self._store = inbox, store
        self._unavailable_since: float | None = None  # the start of the connection on which we said so
        self._store_changed_at, self._next_reading = 0, 0.0
        self._contacts: dict[str, tuple[str, str, str]] = {}
        self._pairs: set[tuple[str, str]] = set()
        self._groups: set[str] = set()
        self._next_groups = 0.0

    def run(self, child: Child) -> None:
        """Until the child ends."""
        while not child.wait(_ROUND_SECONDS):
            if self._inbox.status.record.link == "connected":
                for chore in (self._keep_presence, self._read_store, self._ask_for_groups):
                    with suppress(CallFailed, sqlite3.OperationalError, OSError):  # the next round tries again
                        chore(child)

    def _keep_presence(self, child: Child) -> None:
        status, now = self._inbox.status, time.time()
        record = status.record
        if self._unavailable_since != record.since:
            child.call("go_unavailable")  # fails until the phone has told us the owner's name
            self._unavailable_since = record.since
        if record.pulsed_at is None or record.pulsed_at > now:
            status.update(pulsed_at=now)
        elif now - record.pulsed_at >= PULSE_EVERY and record.state == "connected":
            status.update(pulsed_at=now)
            self._unavailable_since = None
            child.call("pulse")
            self._unavailable_since = record.since

    def _read_store(self, _: Child) -> None:
        changed_at, started = self._store.changed_at(), time.monotonic()
        if changed_at == self._store_changed_at or started < self._next_reading:
            return
        effort = time.thread_time()
        account, record = self._store.account(), self._inbox.status.record
        if account and account != (record.stranger or record.account):
            self._inbox.meet(account)
        pairs = set(self._store.pairs())
        contacts = {jid: (saved, business, push) for jid, saved, business, push in self._store.contacts()}
        self._next_reading = started + (time.thread_time() - effort) / _READING_SHARE
        self._inbox.add_events(list(self._changes(pairs, contacts)))
        self._pairs, self._contacts, self._store_changed_at = pairs, contacts, changed_at

    def _changes(self, pairs: set[tuple[str, str]], contacts: dict[str, tuple[str, str, str]]) -> Iterator[Event]:
        for phone, lid in pairs - self._pairs:
            yield from aliases(jid_in(phone), jid_in(lid))
        for address, names in contacts.items():
            before = self._contacts.get(address, ("", "", ""))
            if names != before and (jid := jid_in(address)) and is_person(jid):
                saved, business, push = names
                saved_name = saved if saved != before[0] else None
                yield Contact(
                    jid=jid, at=0, saved_name=saved_name, business_name=business or None, push_name=push or None
                )

    def _ask_for_groups(self, child: Child) -> None:
        """These are queries to WhatsApp, so one round makes one at most."""
        if time.monotonic() >= self._next_groups:
            self._next_groups = time.monotonic() + _GROUPS_RETRY
            self._tell_of(child.call("groups"))
            self._next_groups = time.monotonic() + _GROUPS_EVERY
        elif unknown := self._inbox.groups_heard.copy() - self._groups:
            self._groups.add(jid := unknown.pop())
            self._tell_of(child.call("groups", jid))

    def _tell_of(self, descriptions: list[bytes]) -> None:
        events: list[Event] = []
        for group in map(library.GroupInfo.FromString, descriptions):
            events += convert_or_dead_letter(groups.described, group, int(time.time()))
        self._inbox.add_events(events)
        self._groups.update(event.jid for event in events if event.type == "chat")
