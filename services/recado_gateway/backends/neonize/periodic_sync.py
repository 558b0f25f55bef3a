"""What a connected device does by itself: stay out of the phone's way, stay linked, and keep names up to date."""

import time
from collections.abc import Iterator

from recado_core.events import Contact, Event
from recado_core.identifiers import is_person
from recado_gateway.backends.neonize.chat_settings import ChatSettingsWatcher
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.process import SessionProcess
from recado_gateway.backends.neonize.store import SessionDamaged, SessionStore
from recado_gateway.convert import groups
from recado_gateway.convert.envelope import aliases, jid_in
from recado_gateway.convert.recovery import convert_or_dead_letter
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError
from recado_gateway.protos import library

PULSE_EVERY = 12 * 3600  # WhatsApp is said to unlink a device that is never "online"
_GROUPS_EVERY = 24 * 3600  # changes come as events; this recovers any that were missed
_GROUPS_RETRY = 300
_ROUND_SECONDS = 1
_READING_SHARE = 0.005  # of the time, at most, goes to reading the address book again


class PeriodicSync:
    """One for each paired account. It remembers what it has spooled, and spools only what is new."""

    def __init__(self, inbox: Inbox, store: SessionStore) -> None:
        self._inbox, self._store = inbox, store
        self._unavailable_since: float | None = None  # the start of the connection on which we said so
        self._store_changed_at, self._next_reading = 0, 0.0
        self._contacts: dict[str, tuple[str, str, str]] = {}
        self._pairs: set[tuple[str, str]] = set()
        self._groups: set[str] = set()
        self._next_groups = 0.0
        self._chat_settings = ChatSettingsWatcher(inbox, store)

    def run(self, process: SessionProcess) -> None:
        """Run the tasks every second, until the process ends."""
        while not process.wait(_ROUND_SECONDS):
            if self._inbox.status.current.backend_state == "connected":
                for task in (self._sync_presence, self._sync_contacts, self._sync_chat_settings, self._sync_groups):
                    try:
                        task(process)
                    except SessionDamaged as error:  # the library would acknowledge what it cannot decrypt
                        process.notifications.put(("storage_failed", (error.name, False)))
                    except (CallFailed, StorageError):
                        pass  # the next round tries again

    def _sync_presence(self, process: SessionProcess) -> None:
        status, now = self._inbox.status, time.time()
        current = status.current
        if self._unavailable_since != current.since:
            process.call("go_unavailable")  # fails until the phone has told us the owner's name
            self._unavailable_since = current.since
        if current.pulsed_at is None or current.pulsed_at > now:
            status.update(pulsed_at=now)
        elif now - current.pulsed_at >= PULSE_EVERY and current.state == "connected":
            status.update(pulsed_at=now)
            self._unavailable_since = None
            process.call("pulse")
            self._unavailable_since = current.since

    def _sync_contacts(self, _: SessionProcess) -> None:
        changed_at, started = self._store.changed_at(), time.monotonic()
        if changed_at == self._store_changed_at or started < self._next_reading:
            return
        effort = time.thread_time()
        account, current = self._store.account(), self._inbox.status.current
        if account and account != (current.pending_account or current.account):
            self._inbox.set_account(account)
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

    def _sync_chat_settings(self, _: SessionProcess) -> None:
        self._chat_settings.spool_changes()

    def _sync_groups(self, process: SessionProcess) -> None:
        """Fetch groups' subjects and admins, with one query to WhatsApp a round at most."""
        if time.monotonic() >= self._next_groups:
            self._next_groups = time.monotonic() + _GROUPS_RETRY
            self._spool_groups(process.call("groups"))
            self._next_groups = time.monotonic() + _GROUPS_EVERY
        elif unknown := self._inbox.groups_seen.copy() - self._groups:
            self._groups.add(jid := unknown.pop())
            self._spool_groups(process.call("groups", jid))

    def _spool_groups(self, descriptions: list[bytes]) -> None:
        events: list[Event] = []
        for group in map(library.GroupInfo.FromString, descriptions):
            events += convert_or_dead_letter(groups.described, group, int(time.time()))
        self._inbox.add_events(events)
        self._groups.update(event.jid for event in events if event.type == "chat")
