"""Groups' subjects, descriptions and members. Evolution's events only say which group to ask about again."""

import threading
import time
from contextlib import suppress

from recado_core.events import ChatInfo, Event, Members
from recado_core.identifiers import is_group
from recado_gateway.backends.evolution.baileys import Json, address_in, items_in, object_in, text_in
from recado_gateway.backends.evolution.client import EvolutionClient, EvolutionError
from recado_gateway.convert.envelope import aliases, jids_in
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError

_ALL_EVERY = 24 * 3600
_ALL_SECONDS = 300  # Evolution asks WhatsApp for each group's picture too


class GroupSync:
    def __init__(self, inbox: Inbox, client: EvolutionClient) -> None:
        self._inbox, self._client = inbox, client
        self._asked: set[str] = set()
        self._changed: set[str] = set()
        self._next_all = 0.0

    def take(self, event: str, data: object) -> None:
        """Note the groups that a webhook's event says have changed, and store at once who joined or left."""
        for item in map(object_in, items_in(data)):
            if is_group(jid := address_in(item.get("id"))):
                people = (object_in(each).get("id") or each for each in items_in(item.get("participants")))
                jids, action = jids_in(map(text_in, people)), item.get("action")
                if action in ("add", "remove"):  # once the owner has left, the group can no longer be asked about
                    joined, left = (jids, []) if action == "add" else ([], jids)
                    self._inbox.add_events([Members(jid=jid, at=int(time.time()), joined=joined, left=left)])
                # Evolution raises `groups.update` for each group that it lists, too.
                if not (event == "groups.update" and "participants" in item):
                    self._changed.add(jid)

    def run_round(self) -> None:
        """Fetch all groups if that is due, and one that is new or has changed."""
        if time.monotonic() >= self._next_all:
            self._next_all = time.monotonic() + _ALL_EVERY
            threading.Thread(target=self._fetch_all, daemon=True).start()
        if due := (self._inbox.groups_seen.copy() - self._asked) | self._changed.copy():
            self._asked.add(jid := due.pop())
            self._changed.discard(jid)
            with suppress(EvolutionError):
                now, group = int(time.time()), object_in(self._client.call("group/findGroupInfos", groupJid=jid))
                self._inbox.add_events(_described(jid, group, now))

    def _fetch_all(self) -> None:
        with suppress(EvolutionError, StorageError):
            now = int(time.time())
            groups = items_in(self._client.call("group/fetchAllGroups", None, _ALL_SECONDS, getParticipants="true"))
            for group in map(object_in, groups):
                self._inbox.add_events(_described(address_in(group.get("id")), group, now))


def _described(jid: str, group: Json, at: int) -> list[Event]:
    if not (is_group(jid) and group):
        return []
    members = list(map(object_in, items_in(group.get("participants"))))
    everyone = jids_in(text_in(each.get("id")) for each in members)
    admins = jids_in(text_in(each.get("id")) for each in members if each.get("admin"))
    spellings = ([address_in(each.get(name)) for name in ("id", "phoneNumber", "jid", "lid")] for each in members)
    return [
        *(alias for jids in spellings for alias in aliases(*jids)),
        ChatInfo(jid=jid, at=at, subject=text_in(group.get("subject")), description=text_in(group.get("desc"))),
        ChatInfo(jid=jid, at=0, promoted=admins),
        Members(jid=jid, at=at, everyone=everyone, admins=admins),
    ]
