"""One of Evolution's messages, put back into the shapes in which WhatsApp sent it."""

from dataclasses import dataclass
from typing import Self

from recado_core.archive.dedup import placeholder_jid
from recado_core.identifiers import is_group, is_lid, is_person, is_phone
from recado_gateway.backends.evolution.baileys import Json, address_in, fill, number_in, object_in, text_in
from recado_gateway.convert.wrappers import WITH_CONTEXT, unwrap
from recado_gateway.protos import e2e, history, library
from recado_gateway.spool.synthetic_events import library_jid

_LAST_SECOND = 2**40


@dataclass(frozen=True)
class MessageKey:
    id: str
    chat: str
    from_me: bool
    participant: str = ""
    chat_alias: str = ""
    participant_alias: str = ""

    @classmethod
    def of(cls, key: Json) -> Self:
        return cls(
            id=text_in(key.get("id")),
            chat=address_in(key.get("remoteJid")),
            from_me=key.get("fromMe") is True,
            participant=address_in(key.get("participant")),
            chat_alias=address_in(key.get("remoteJidAlt")),
            participant_alias=address_in(key.get("participantAlt")),
        )

    @property
    def is_from_a_contact(self) -> bool:
        """In their own chat with the owner."""
        return is_person(self.chat) and not self.from_me

    def event(self, message: e2e.Message, at: int, own_jid: str, name: str = "") -> library.Message:
        is_direct = is_person(self.chat)
        sender, alias = (self.chat, self.chat_alias) if is_direct else (self.participant, self.participant_alias)
        source = {"Chat": self.chat, "Sender": sender, "SenderAlt": alias}
        if self.from_me:
            source |= {"Sender": own_jid, "SenderAlt": "", "RecipientAlt": alias if is_direct else ""}
        addresses = {field: library_jid(jid) for field, jid in source.items()}
        info = {"MessageSource": addresses | {"IsFromMe": self.from_me}, "ID": self.id, "Timestamp": at * 1000}
        return library.Message(Info=info | {"Pushname": name}, Message=message)


@dataclass(frozen=True)
class EvolutionMessage:
    key: MessageKey
    at: int
    name: str
    message: e2e.Message
    author_label: str = ""  # a name or bare digits: all that group history keeps of who wrote

    @classmethod
    def of(cls, record: Json) -> Self:
        key = object_in(record.get("key"))
        parsed = MessageKey.of({**key, "participant": key.get("participant") or record.get("participant")})
        if not (parsed.id and parsed.chat):
            raise ValueError("a message without an id or a chat")
        at = time_in(record.get("messageTimestamp"))
        label = text_in(record.get("pushName")).strip()
        return cls(parsed, at, name_in(label), _message_in(record), "" if label == "Você" else label)

    def add_to(self, sync: history.HistorySync, conversation: history.Conversation) -> None:
        key, participant, name = self.key, self.key.participant, self.name
        if is_group(key.chat) and not (participant or key.from_me) and self.author_label:
            # People choose their own names, digits too, so this is never taken for a real address.
            participant, name = placeholder_jid(f"~{self.author_label}"), self.author_label
        conversation.messages.add(
            message={
                "key": {"ID": key.id, "fromMe": key.from_me, "participant": participant},
                "messageTimestamp": self.at,
                "pushName": name,
                "message": self.message if self.message.ByteSize() else None,
            }
        )
        for pair in ((key.chat, key.chat_alias), (key.participant, key.participant_alias)):
            phone, lid = sorted(pair, key=is_lid)
            if is_phone(phone) and is_lid(lid):
                sync.phoneNumberToLidMappings.add(pnJID=phone, lidJID=lid)


def time_in(value: object) -> int:
    """Return seconds, or 0 for what cannot be a time; conversion then uses that of the arrival."""
    seconds = number_in(value)
    return seconds if 0 < seconds < _LAST_SECOND else 0


def name_in(value: object) -> str:
    """Return a real name. Where it knows none, Evolution puts the number, or "you" in Portuguese."""
    name = text_in(value)
    return "" if name == "Você" or name.removeprefix("+").isdecimal() else name


def _message_in(record: Json) -> e2e.Message:
    content = object_in(record.get("message"))
    message = fill(e2e.Message(), content)
    if context := object_in(record.get("contextInfo")):  # Evolution lifts it out, and flattens the text that held it
        if message.conversation:
            message.extendedTextMessage.text = message.conversation
            message.ClearField("conversation")
        opened = unwrap(message)
        if opened.name in WITH_CONTEXT and not opened.value.HasField("contextInfo"):
            fill(opened.value.contextInfo, context)
    if object_in(record.get("key")).get("isViewOnce") is True:
        return e2e.Message(viewOnceMessage={"message": {}})
    return message


def unknown_type_in(record: Json) -> str:
    """The name of content that is newer than our protobufs, and so was left out of the message."""
    known = {field.name.lower() for field in e2e.Message.DESCRIPTOR.fields}
    names = (name for name in object_in(record.get("message")) if "Message" in name and name.lower() not in known)
    return text_in(next(names, ""))
