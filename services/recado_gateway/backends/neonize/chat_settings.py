"""Chats being archived, pinned and muted. The library raises no event for it, so its table is compared with itself."""

import time
from contextlib import suppress

from recado_core.events import ChatFlags, Event
from recado_gateway.backends.neonize.store import ChatSettings, SessionStore
from recado_gateway.convert.envelope import jid_in, mute_end
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError

_UNSET = ChatSettings(False, False, 0)


class ChatSettingsWatcher:
    """Make it before the library connects, which brings at once what changed while we were away."""

    def __init__(self, inbox: Inbox, store: SessionStore) -> None:
        self._inbox, self._store = inbox, store
        self._known: dict[str, ChatSettings] = {}
        self._store_changed_at: int | None = None
        with suppress(StorageError):  # the supervisor reports it
            self._known = store.chat_settings()

    def spool_changes(self) -> None:
        changed_at = self._store.changed_at()
        if changed_at == self._store_changed_at:
            return
        current, events = self._store.chat_settings(), []
        if self._store_changed_at is None:  # undated, so they only fill what the archive was never told
            events = _changes({}, self._known, 0)
        self._inbox.add_events(events + _changes(self._known, current, int(time.time())))
        self._known, self._store_changed_at = current, changed_at


def _changes(known: dict[str, ChatSettings], current: dict[str, ChatSettings], at: int) -> list[Event]:
    """Return what differs. A new row has defaults beside the setting that made it, and those say nothing."""
    events: list[Event] = []
    for address, settings in current.items():
        if settings == known.get(address) or not (jid := jid_in(address)):
            continue
        before = known.get(address, _UNSET)
        is_new_and_unset = settings == before  # one of them was turned off, so all are off
        events.append(
            ChatFlags(
                jid=jid,
                at=at,
                archived=settings.archived if is_new_and_unset or settings.archived != before.archived else None,
                pinned=settings.pinned if is_new_and_unset or settings.pinned != before.pinned else None,
                muted_until=mute_end(settings.muted_until)
                if is_new_and_unset or settings.muted_until != before.muted_until
                else None,
            )
        )
    return events
