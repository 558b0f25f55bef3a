"""One message, live or from history, into events."""

from dataclasses import replace
from typing import Any

from recado_core.events import ChatInfo, Edit, Event, Quote, Reaction, Revoke
from recado_gateway.convert.content import READERS
from recado_gateway.convert.encrypted import SECRET_BYTES, SECRET_SECONDS, Secret, open_edit
from recado_gateway.convert.envelope import Arrival, Envelope, id_of, jid_in, jids_in, seconds_of
from recado_gateway.convert.parts import Content
from recado_gateway.convert.recovery import convert_or_dead_letter, mended
from recado_gateway.convert.wrappers import WITH_CONTEXT, Opened, unwrap
from recado_gateway.protos import e2e

_Link, _Sealed = e2e.MessageAssociation, e2e.SecretEncryptedMessage
# Each repeats its parent, in another quality or as the moving part of a photo.
_REPEATS = (_Link.HD_IMAGE_DUAL_UPLOAD, _Link.HD_VIDEO_DUAL_UPLOAD, _Link.HEVC_VIDEO_DUAL_UPLOAD, _Link.MOTION_PHOTO)
_SEALED_EDITS = (_Sealed.UNKNOWN, _Sealed.MESSAGE_EDIT, _Sealed.EVENT_EDIT, _Sealed.POLL_EDIT)


def events_of(message: e2e.Message, envelope: Envelope, arrival: Arrival) -> list[Event]:
    """Whatever a person sent shows as something, even if it cannot be read."""
    events = convert_or_dead_letter(_convert, message, envelope, arrival)
    if events and events[0].type == "unreadable":
        opened = unwrap(message)
        if opened.view_once or envelope.view_once:
            return [envelope.message("view_once")]
        events.append(envelope.unknown(opened.name))
    return events


def _convert(message: e2e.Message, envelope: Envelope, arrival: Arrival) -> list[Event]:
    opened = unwrap(message)
    if opened.view_once or envelope.view_once:
        return [envelope.message("view_once")]
    if not opened.name or (opened.association and opened.association.associationType in _REPEATS):
        return []
    if opened.name == "protocolMessage" and opened.value:
        return _protocol(opened.value, envelope)
    if opened.name == "reactionMessage":
        return [Reaction(**envelope.authored(), target=id_of(opened.value.key.ID), emoji=opened.value.text)]
    if opened.name == "secretEncryptedMessage" and opened.value.secretEncType in _SEALED_EDITS:
        return _sealed_edit(opened.value, envelope, arrival)
    secret = opened.secret or envelope.secret
    if len(secret) == SECRET_BYTES and (envelope.origin == "live" or arrival.at - envelope.at < SECRET_SECONDS):
        arrival.secrets.keep(envelope.id, Secret(secret, envelope.authors))
    return _written(opened, envelope)


def _content_of(opened: Opened) -> Content:
    read = READERS.get(opened.name)
    content = read(opened.value) if read else None
    if content is None or (content.kind == "text" and not content.text.strip("\0")):
        return Content("unknown", detail={"type": opened.name})
    return content


def _context_of(opened: Opened) -> e2e.ContextInfo | None:
    has_context = opened.name in WITH_CONTEXT and opened.value.HasField("contextInfo")
    return opened.value.contextInfo if has_context else None


def _written(opened: Opened, envelope: Envelope) -> list[Event]:
    kind, text, detail, attachment, about = _content_of(opened)
    events: list[Event] = []
    fields: dict[str, Any] = {}
    if (link := opened.association) and link.associationType == _Link.MEDIA_ALBUM:
        detail = {**(detail or {}), "album": link.parentMessageKey.ID}
    if detail:
        fields["detail"] = detail
    if attachment:
        fields["attachment"] = attachment
    if about:
        fields["quote"] = Quote(id=id_of(about))
    if context := _context_of(opened):
        fields["forwarded"] = context.isForwarded
        if context.mentionedJID:
            fields["mentions"] = jids_in(context.mentionedJID) or None
        if context.stanzaID:
            fields["quote"] = _quote(context)
        if timer := seconds_of(context.expiration):
            envelope.expires_in = timer
            if envelope.origin == "live":
                set_at = context.ephemeralSettingTimestamp
                at = set_at if 0 < set_at < envelope.at else envelope.at
                events.append(ChatInfo(jid=envelope.chat, at=at, timer=timer))
    events.append(envelope.message(kind, text, **fields))
    return events


def _quote(context: e2e.ContextInfo) -> Quote:
    quoted = unwrap(context.quotedMessage)
    text = "" if quoted.view_once else _content_of(quoted).text
    return Quote(id=id_of(context.stanzaID), sender=jid_in(context.participant), text=text)


def _protocol(protocol: e2e.ProtocolMessage, envelope: Envelope) -> list[Event]:
    """The other types pass between devices, and some hold keys."""
    if not protocol.HasField("type"):  # it would read as a deletion
        return []
    if protocol.type == protocol.EPHEMERAL_SETTING:
        timer = seconds_of(protocol.ephemeralExpiration)
        return [ChatInfo(jid=envelope.chat, at=envelope.at, timer=timer), envelope.notice("timer", seconds=timer)]
    if protocol.type == protocol.REVOKE and protocol.key.ID:
        return [Revoke(**envelope.authored(), target=id_of(protocol.key.ID))]
    if protocol.type == protocol.MESSAGE_EDIT and protocol.key.ID:
        return _edit(id_of(protocol.key.ID), unwrap(protocol.editedMessage), envelope)
    return []


def _sealed_edit(sealed: e2e.SecretEncryptedMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    target = id_of(sealed.targetMessageKey.ID)
    plain = open_edit(sealed, envelope.authors, arrival.secrets)
    opened = unwrap(mended(plain)) if plain else Opened()
    if opened.name == "protocolMessage":
        opened = unwrap(opened.value.editedMessage)
    return _edit(target, opened, envelope)


def _edit(target: str, opened: Opened, envelope: Envelope) -> list[Event]:
    content, context = _content_of(opened), _context_of(opened)
    if content.kind == "unknown" or opened.view_once:
        return [Edit(**envelope.authored(), target=target)]
    mentions = jids_in(context.mentionedJID) if context else None
    edit = Edit(**envelope.authored(), target=target, text=content.text, mentions=mentions or None)
    if envelope.origin == "live":
        return [edit]
    # In history the edit often stands in place of its original.
    return [*_written(opened, replace(envelope, id=target)), edit]
