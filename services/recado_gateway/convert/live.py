"""Converting messages as they arrive."""

from google.protobuf.message import DecodeError

from recado_core.events import Contact, ControlMessage, Event
from recado_core.identifiers import is_broadcast_list, is_group, is_person, is_status_or_channel
from recado_gateway.convert.envelope import (
    Arrival,
    Envelope,
    aliases,
    id_of,
    jid_of,
)
from recado_gateway.convert.message import events_of
from recado_gateway.convert.recovery import convert_or_dead_letter, shallow
from recado_gateway.convert.wrappers import unwrap
from recado_gateway.protos import library

TOO_DEEP = "nested too deep"
NO_NAMES = ("", "-", "username")  # what WhatsApp puts where there is none

_ShallowMessage = shallow(library.Message, "Message", "Raw", "SourceWebMsg")


def read_message(payload: bytes, arrival: Arrival) -> list[Event]:
    try:
        return convert_or_dead_letter(_message, library.Message.FromString(payload), arrival)
    except DecodeError:
        return convert_or_dead_letter(_too_deep, _ShallowMessage.FromString(payload).Info, arrival)


def _message(event: library.Message, arrival: Arrival) -> list[Event]:
    events: list[Event] = []
    envelopes = _envelopes(event.Info, arrival)
    for envelope in envelopes:
        envelope.view_once = event.IsViewOnce or event.IsViewOnceV2 or event.IsViewOnceV2Extension
        events += events_of(event.Message, envelope, arrival)
    controls = [ControlMessage(**each.authored(), id=each.id) for each in envelopes if _is_control(event, events)]
    return [*(_people(event.Info, arrival) if events else ()), *events, *controls]


def _is_control(event: library.Message, events: list[Event]) -> bool:
    """Tell whether this is all that will come under its id, and gives no line.

    A group's sender key has no content, and comes under the id of the message that it opens.
    """
    has_line = any(each.type == "message" for each in events)
    return not has_line and event.Info.Category != "peer" and bool(unwrap(event.Message).name)


def _too_deep(info: library.MessageInfo, arrival: Arrival) -> list[Event]:
    return [envelope.unknown(TOO_DEEP) for envelope in _envelopes(info, arrival)]


def undecryptable(event: library.UndecryptableMessage, arrival: Arrival) -> list[Event]:
    """Return a placeholder, which goes once the real content follows under the same id."""
    info = event.Info
    if event.DecryptFailMode == event.DECRYPT_FAIL_HIDE or info.Category == "peer":
        return []  # a reaction, a vote or the like: no message would come to replace a placeholder
    # View-once media reaches a linked device as a stub with no ciphertext, and so with no media type.
    is_view_once = event.IsUnavailable and info.Type == "media" and not info.MediaType
    events = [each.message("view_once" if is_view_once else "undecryptable") for each in _envelopes(info, arrival)]
    return [*_people(info, arrival), *events] if events else []


def _envelopes(info: library.MessageInfo, arrival: Arrival) -> list[Envelope]:
    """Return an envelope for each chat that the message belongs in."""
    source = info.MessageSource
    chat, sender, from_me = jid_of(source.Chat), jid_of(source.Sender), source.IsFromMe
    if chat is None:
        raise ValueError("a message without a chat")
    if is_status_or_channel(chat):
        return []
    chats = [chat]
    if is_broadcast_list(chat):
        recipients = [jid_of(each.PN) or jid_of(each.LID) for each in source.BroadcastRecipients]
        chats = list(filter(None, recipients if from_me else [sender])) or chats
    authors = tuple(filter(None, (sender, jid_of(source.SenderAlt), *(arrival.own_jids if from_me else ()))))
    author = sender if is_group(chat) and not from_me else None
    at = arrival.time_of(info.Timestamp // 1000)
    return [Envelope(each, author, from_me, at, id_of(info.ID), "live", authors) for each in chats]


def _people(info: library.MessageInfo, arrival: Arrival) -> list[Event]:
    """Return what a message tells of addresses and names. On the owner's own, the name is the owner's."""
    source = info.MessageSource
    if source.IsFromMe:
        events = aliases(jid_of(source.Chat), jid_of(source.RecipientAlt))
        for recipient in source.BroadcastRecipients:
            events += aliases(jid_of(recipient.PN), jid_of(recipient.LID))
        return events
    sender = jid_of(source.Sender)
    events = aliases(sender, jid_of(source.SenderAlt))
    push_name = None if info.Pushname in NO_NAMES else info.Pushname
    business_name = info.VerifiedName.Details.verifiedName or None
    if sender and is_person(sender) and (push_name or business_name):
        at = arrival.time_of(info.Timestamp // 1000)
        events.append(Contact(jid=sender, at=at, push_name=push_name, business_name=business_name))
    return events
