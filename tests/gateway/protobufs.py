"""Protobufs as neonize hands them over, and the events that they become."""

import hashlib
import itertools

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from recado_gateway.convert import Converter
from recado_gateway.convert.encrypted import Secret
from recado_gateway.protos import e2e, history, library, web
from recado_gateway.spool.lanes import SpoolEntry
from recado_gateway.spool.synthetic_events import library_jid
from tests.fake_whatsapp.crypto import hkdf
from tests.support.samples import ACCOUNT, ANA, OWNER

NOW = 1_790_000_000
KEYS = {"mediaKey": b"k" * 32, "fileSHA256": b"s" * 32, "fileEncSHA256": b"e" * 32, "directPath": "/v/a.enc?oh=1"}

_ids = itertools.count(1)


class SecretsInMemory(dict):
    def keep(self, message_id, secret):
        self.setdefault(message_id, []).append(secret)

    def find(self, message_id):
        return self.get(message_id, [])

    def keep_poll(self, message_id, key):
        self.keep(message_id, Secret(key, ()))

    def find_poll(self, message_id, chats):
        return self.find(message_id)

    def with_aliases(self, jids):
        return tuple(jids)

    def hold_vote(self, poll_id, vote):
        self.setdefault(("votes", poll_id), []).append(vote)

    def held_votes(self, poll_id):
        return self.get(("votes", poll_id), [])


def convert(kind, payload, secrets=None):
    converter = Converter(SecretsInMemory() if secrets is None else secrets, lambda: ACCOUNT)
    data = payload if isinstance(payload, bytes) else payload.SerializePartialToString()
    return list(converter.events_of(SpoolEntry(1, NOW, OWNER, kind, data)))


def as_message(content):
    if isinstance(content, str):
        return e2e.Message(conversation=content)
    return e2e.Message(**content) if isinstance(content, dict) else content


def info(chat=ANA, sender=None, id=None, at=NOW - 5, name="", **source):
    addresses = {"Chat": chat, "Sender": sender or chat} | source
    source = {key: library_jid(value) if isinstance(value, str) else value for key, value in addresses.items()}
    return library.MessageInfo(MessageSource=source, ID=id or f"M{next(_ids)}", Timestamp=at * 1000, Pushname=name)


def live_event(content, **about):
    return library.Message(Info=info(**about), Message=as_message(content))


def live(content, secrets=None, **about):
    """Without the event that only removes a placeholder."""
    return [event for event in convert("Message", live_event(content, **about), secrets) if event.type != "control"]


def row(content=None, id=None, at=NOW - 5, from_me=False, **fields):
    key = {"ID": id or f"M{next(_ids)}", "fromMe": from_me}
    return web.WebMessageInfo(key=key, message=as_message(content), messageTimestamp=at, **fields)


def blob(*rows, chat=ANA, **conversation):
    conversations = [{"ID": chat, "messages": [{"message": each} for each in rows], **conversation}]
    return library.HistorySync(Data=history.HistorySync(syncType="RECENT", conversations=conversations))


def from_history(*rows, secrets=None, **conversation):
    return convert("HistorySync", blob(*rows, **conversation), secrets)


def of_type(events, type):
    return [event for event in events if event.type == type]


def only(events, type="message"):
    (event,) = of_type(events, type)
    return event


def edit(target, content):
    return {"protocolMessage": {"type": "MESSAGE_EDIT", "key": {"ID": target}, "editedMessage": as_message(content)}}


def sealed_edit(target, text, secret, author, editor):
    key, iv = hkdf(secret, 32, f"{target}{author}{editor}Message Edit".encode()), bytes(12)
    payload = AESGCM(key).encrypt(iv, as_message(edit(target, text)).SerializeToString(), None)
    sealed = {"targetMessageKey": {"ID": target}, "encIV": iv, "encPayload": payload, "secretEncType": "MESSAGE_EDIT"}
    return as_message({"secretEncryptedMessage": sealed})


def sealed_vote(target, choices, secret, author, voter, **fields):
    key, iv = hkdf(secret, 32, f"{target}{author}{voter}Poll Vote".encode()), bytes(12)
    vote = e2e.PollVoteMessage(selectedOptions=[hashlib.sha256(choice.encode()).digest() for choice in choices])
    sealed = {
        "encIV": iv,
        "encPayload": AESGCM(key).encrypt(iv, vote.SerializeToString(), f"{target}\0{voter}".encode()),
    }
    poll_key = {"ID": target, "participant": author}
    return as_message({"pollUpdateMessage": {"pollCreationMessageKey": poll_key, "vote": sealed, **fields}})


def wrapped(content, *wrappers):
    """The first wrapper is the outermost."""
    message = inner = e2e.Message()
    for wrapper in wrappers:
        inner = getattr(inner, wrapper).message
    inner.CopyFrom(as_message(content))
    return message
