"""Spools Evolution's events. The envelope, which can hold its API key, never gets this far."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from recado_core.events import ChatInfo, Contact, Event, Message, Revoke
from recado_core.identifiers import is_group, is_person, is_status_or_channel
from recado_gateway.backends.evolution.amendments import Amendment, edit, revocation
from recado_gateway.backends.evolution.baileys import Json, address_in, fill, items_in, number_in, object_in, text_in
from recado_gateway.backends.evolution.ledger import KEPT_SECONDS, Ledger
from recado_gateway.backends.evolution.messages import EvolutionMessage, MessageKey, name_in, time_in, unknown_type_in
from recado_gateway.backends.evolution.sends import is_refusal
from recado_gateway.convert.envelope import Envelope, id_of
from recado_gateway.convert.recovery import FAULTS_OF_CONTENT, unreadable
from recado_gateway.convert.wrappers import unwrap
from recado_gateway.inbox import Inbox
from recado_gateway.protos import e2e, history, library


class Intake:
    def __init__(self, inbox: Inbox, ledger: Ledger) -> None:
        self._inbox, self._ledger = inbox, ledger
        self.missed_times: list[int] = []  # of stored messages that no webhook had brought
        self._lock = threading.Lock()  # an amendment must not pass its message between the ledger and the spool

    def take(self, event: str, data: object, progress: object = None) -> None:
        """Spool a webhook's event, and sync it to disk."""
        items = items_in(data)
        match event:
            case "messages.upsert" | "send.message":
                self._each(self._message, items)
            case "messages.set":
                self._take_history(items, progress)
            case "messages.edited":
                self._each(self._edited, items)
            case "send.message.update":
                self._each(lambda item: self._edited(item, by_owner=True), items)
            case "messages.update":
                self._each(self._updated, items)
            case "messages.delete":
                self._each(self._deleted, items)
            case "contacts.upsert" | "contacts.update" | "contacts.set":
                # Only a list that is upserted comes from the address book. The rest are names that people chose.
                is_saved = event != "contacts.update" and isinstance(data, list)
                self._inbox.add_events([each for item in items for each in _contact(object_in(item), is_saved)])
            case "chats.set" | "chats.upsert" | "chats.update":
                self._inbox.add_events([each for item in items for each in _subject(object_in(item))])

    def take_sent(self, key: MessageKey, message: e2e.Message, at: int) -> None:
        with self._lock:
            if not self._ledger.is_refused(key):
                self._spool(key, message, at)
                self._note(key)

    def take_stored(self, records: list[Any], as_history: bool) -> None:
        """Spool messages from Evolution's own store, where an edit has replaced its original."""
        if as_history:
            self._take_history(records)
        else:
            self._each(self._missed, records)
        self._each(self._stored_amendment, records)

    def _take_history(self, records: list[Any], progress: object = None) -> None:
        sync = history.HistorySync(syncType=history.HistorySync.RECENT)
        conversations: dict[str, history.Conversation] = {}
        recent: list[MessageKey] = []

        def add(item: Json) -> None:
            record = EvolutionMessage.of(item)
            if self._is_refused(item, record.key):
                return
            if record.key.chat not in conversations:
                conversations[record.key.chat] = sync.conversations.add(ID=record.key.chat)
            record.add_to(sync, conversations[record.key.chat])
            if time.time() - record.at < KEPT_SECONDS:
                recent.append(record.key)

        self._each(add, records)
        if progress is not None:
            sync.progress = min(max(number_in(progress), 0), 100)
        with self._lock:
            self._inbox.add("HistorySync", library.HistorySync(Data=sync).SerializePartialToString())
            for key in recent:
                self._note(key)

    def _each(self, take: Callable[[Json], None], items: Iterable[Any]) -> None:
        for item in items:
            try:
                with self._lock:
                    take(object_in(item))
            except FAULTS_OF_CONTENT as error:
                self._inbox.add_events([unreadable(error, json.dumps(item).encode())])

    def _message(self, item: Json) -> None:
        record = EvolutionMessage.of(item)
        key = record.key
        if self._is_refused(item, key):
            return
        if not unwrap(record.message).name and (name := unknown_type_in(item)) and not is_status_or_channel(key.chat):
            at = min(record.at or int(time.time()), int(time.time()))
            envelope = Envelope(key.chat, key.participant or None, key.from_me, at, id_of(key.id))
            self._inbox.add_events([envelope.unknown(name)])
        self._spool(key, record.message, record.at, record.name)
        self._note(key)

    def _missed(self, item: Json) -> None:
        record = EvolutionMessage.of(item)
        if self._ledger.find(record.key.id) is None and not self._is_refused(item, record.key):
            self._message(item)
            self.missed_times.append(record.at)

    def _is_refused(self, item: Json, key: MessageKey) -> bool:
        return self._ledger.is_refused(key) or (key.from_me and "ERROR" in _statuses_of(item))

    def _withdraw(self, key: MessageKey) -> None:
        """Replace a message that WhatsApp refused with a notice, so that nobody takes it for an answer given."""
        sent = self._ledger.find(key.id)
        if (sent or key).from_me and self._ledger.note_refused(key.id) and sent:
            now, detail = int(time.time()), {"notice": "not_sent", "target": id_of(key.id)}
            notice = Message(
                chat=sent.chat, from_me=True, at=now, id=id_of(f"not-sent-{key.id}"), kind="notice", detail=detail
            )
            self._inbox.add_events([Revoke(chat=sent.chat, from_me=True, at=now, target=id_of(key.id)), notice])

    def _stored_amendment(self, item: Json) -> None:
        """Apply a stored status. The store takes an edit from anyone, but a deletion only through its own routes."""
        statuses = _statuses_of(item)
        if "ERROR" in statuses:
            self._withdraw(EvolutionMessage.of(item).key)
        elif "DELETED" in statuses:
            record = EvolutionMessage.of(item)
            self._apply(record.key, Amendment(revocation(record.key.id), record.at, record.key))
        elif "EDITED" in statuses:
            record = EvolutionMessage.of(item)
            self._apply(record.key, Amendment(edit(record.key.id, record.message), record.at))

    def _edited(self, item: Json, by_owner: bool = False) -> None:
        """Apply a bare protocol message. Its sender wrote all of it, the key too."""
        protocol, claimed = fill(e2e.ProtocolMessage(), item), MessageKey.of(object_in(item.get("key")))
        if not protocol.HasField("type") or protocol.type not in (protocol.REVOKE, protocol.MESSAGE_EDIT):
            return  # it fires for every protocol message, and some hold keys
        now = int(time.time())
        at = min(time_in(protocol.timestampMS // 1000) or now, now)
        author = replace(claimed, from_me=True) if by_owner else None
        self._amend(claimed, Amendment(e2e.Message(protocolMessage=protocol), at, author))

    def _updated(self, item: Json) -> None:
        """Apply a refusal, or an edit, which comes here without its time but under the key of whoever made it."""
        key, content = MessageKey.of(item | {"id": item.get("keyId")}), fill(e2e.Message(), item.get("message"))
        if is_refusal(item):
            self._withdraw(key)
        elif content.HasField("editedMessage") and not key.is_from_a_contact:
            self._amend(key, Amendment(edit(key.id, content.editedMessage.message), int(time.time()), key))

    def _deleted(self, item: Json) -> None:
        """Apply a deletion. Its key is that of whoever deleted, so the archive can judge whether they may."""
        key = MessageKey.of(object_in(item.get("key")) or item)
        self._amend(key, Amendment(revocation(key.id), int(time.time()), key))

    def _amend(self, claimed: MessageKey, amendment: Amendment) -> None:
        if original := self._ledger.find(claimed.id):
            self._apply(original, amendment)
        elif claimed.id:
            self._ledger.hold(claimed.id, amendment)
            # It may also concern a message older than the ledger.
            if claimed.chat and (amendment.author or claimed.is_from_a_contact):
                self._apply(claimed, amendment)

    def _apply(self, original: MessageKey, amendment: Amendment) -> None:
        self._spool(*amendment.trusted_form(original))

    def _note(self, key: MessageKey) -> None:
        self._ledger.note(key)
        if held := self._ledger.held_for(key.id):
            for amendment in held:
                self._apply(key, amendment)
            self._ledger.release(key.id)

    def _spool(self, key: MessageKey, message: e2e.Message, at: int, name: str = "") -> None:
        self._inbox.add("Message", key.event(message, at, self._own_jid(), name).SerializePartialToString())

    def _own_jid(self) -> str:
        account = self._inbox.status.current.account
        return account.phone if account else ""


def _statuses_of(item: Json) -> list[object]:
    return [update.get("status") for update in (item, *map(object_in, items_in(item.get("MessageUpdate"))))]


def _contact(item: Json, is_saved: bool) -> list[Event]:
    jid, name = address_in(item.get("remoteJid")), name_in(item.get("pushName"))
    if not (name and is_person(jid)):
        return []
    return [
        Contact(jid=jid, at=0, saved_name=name) if is_saved else Contact(jid=jid, at=int(time.time()), push_name=name)
    ]


def _subject(item: Json) -> list[Event]:
    jid, name = address_in(item.get("remoteJid") or item.get("id")), text_in(item.get("name"))
    return [ChatInfo(jid=jid, at=int(time.time()), subject=name)] if name and is_group(jid) else []
