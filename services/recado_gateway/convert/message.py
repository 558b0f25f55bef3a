"""Converting one message, live or from history."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from google.protobuf.message import DecodeError

from recado_core.events import ChatInfo, Edit, Event, Keep, Quote, Reaction, Revoke
from recado_core.identifiers import GROUP_MENTION, is_group, is_person
from recado_gateway.convert.content import READERS
from recado_gateway.convert.encrypted import SECRET_BYTES, SECRET_SECONDS, Secret, decrypt
from recado_gateway.convert.envelope import Arrival, Detail, Envelope, id_of, jid_in, jids_in, seconds_of
from recado_gateway.convert.parts import Content, lines
from recado_gateway.convert.recovery import P, convert_or_dead_letter, repaired
from recado_gateway.convert.votes import encrypted_vote, waiting_votes
from recado_gateway.convert.wrappers import WITH_CONTEXT, Unwrapped, unwrap
from recado_gateway.protos import e2e

_Link, _Sealed, _Protocol = e2e.MessageAssociation, e2e.SecretEncryptedMessage, e2e.ProtocolMessage
# Each repeats its parent, in another quality or as the moving part of a photo.
_REPEATS = (_Link.HD_IMAGE_DUAL_UPLOAD, _Link.HD_VIDEO_DUAL_UPLOAD, _Link.HEVC_VIDEO_DUAL_UPLOAD, _Link.MOTION_PHOTO)
_KEY_LABELS = {
    _Sealed.UNKNOWN: ("Message Edit",),
    _Sealed.MESSAGE_EDIT: ("Message Edit",),
    _Sealed.EVENT_EDIT: ("Event Edit",),
    _Sealed.POLL_EDIT: ("Poll Edit",),
    _Sealed.POLL_ADD_OPTION: ("Poll Add Option", "Poll Edit"),
}
_EVENT_REPLIES = {
    e2e.EventResponseMessage.GOING: "event_going",
    e2e.EventResponseMessage.NOT_GOING: "event_not_going",
    e2e.EventResponseMessage.MAYBE: "event_maybe",
}
_PROTOCOL_NOTICES = {
    _Protocol.SHARE_PHONE_NUMBER: "number_shared",
    _Protocol.STATUS_MENTION_MESSAGE: "status_mention",
    _Protocol.LIMIT_SHARING: "privacy_changed",
    _Protocol.GROUP_MEMBER_LABEL_CHANGE: "member_label",
}
_EDITABLE_SECONDS = 2 * 86_400  # WhatsApp's apps allow edits for 15 minutes
_ANSWERED_SECONDS = 30 * 86_400  # for an announcement in a group


def events_of(message: e2e.Message, envelope: Envelope, arrival: Arrival) -> list[Event]:
    """Convert a message. Whatever a person sent shows as something, even if it cannot be read."""
    events = convert_or_dead_letter(_convert, message, envelope, arrival)
    if events and events[0].type == "unreadable":
        opened = unwrap(message, envelope.view_once)
        if opened.view_once:
            return [envelope.message("view_once")]
        events.append(envelope.unknown(opened.name))
    return events


def _convert(message: e2e.Message, envelope: Envelope, arrival: Arrival) -> list[Event]:
    opened = unwrap(message, envelope.view_once)
    if opened.view_once:
        return [envelope.message("view_once")]
    if not opened.name or (opened.association and opened.association.associationType in _REPEATS):
        return []
    secret = opened.secret or envelope.secret
    if len(secret) == SECRET_BYTES and (envelope.origin == "live" or _may_be_answered(opened, envelope, arrival)):
        arrival.secrets.keep(envelope.id, Secret(secret, envelope.authors))
    if act := ACTIONS.get(opened.name):
        return act(opened.value, envelope, arrival)
    events = _written(opened, envelope, arrival)
    if len(secret) == SECRET_BYTES and opened.name.startswith("pollCreation"):
        arrival.secrets.keep_poll(envelope.id, secret)
        events += waiting_votes(envelope.id, arrival)
    return events


def _may_be_answered(opened: Unwrapped, envelope: Envelope, arrival: Arrival) -> bool:
    """Tell whether a message from history may still get an encrypted edit, comment or reply."""
    if opened.name.startswith(("event", "pollCreation")):
        return arrival.at - envelope.at < SECRET_SECONDS
    return arrival.at - envelope.at < (_ANSWERED_SECONDS if is_group(envelope.chat) else _EDITABLE_SECONDS)


def _content_of(opened: Unwrapped) -> Content:
    read = READERS.get(opened.name)
    content = read(opened.value) if read else None
    if content is None or (content.kind == "text" and not content.text.strip("\0")):
        return Content("unknown", detail={"type": opened.name})
    return content


def _context_of(opened: Unwrapped) -> e2e.ContextInfo | None:
    has_context = opened.name in WITH_CONTEXT and opened.value.HasField("contextInfo")
    return opened.value.contextInfo if has_context else None


def _written(opened: Unwrapped, envelope: Envelope, arrival: Arrival) -> list[Event]:
    kind, text, detail, attachment, about = _content_of(opened)
    events: list[Event] = []
    fields: dict[str, Any] = {}
    if (link := opened.association) and link.associationType == _Link.MEDIA_ALBUM:
        detail = {**(detail or {}), "album": id_of(link.parentMessageKey.ID)}
    if attachment:
        fields["attachment"] = attachment
    if about := about or opened.comments_on:
        fields["quote"] = Quote(id=id_of(about))
    if context := _context_of(opened):
        detail = _with_cards(detail or {}, context)
        fields["forwarded"] = context.isForwarded
        if context.mentionedJID:
            fields["mentions"] = jids_in(context.mentionedJID) or None
        if context.groupMentions:
            text = _with_group_names(text, context)
        if context.stanzaID:
            fields["quote"] = _quote(context, envelope, arrival)
        if timer := seconds_of(context.expiration):
            envelope.expires_in = timer
            if envelope.origin == "live":
                set_at = context.ephemeralSettingTimestamp
                at = set_at if 0 < set_at < envelope.at else envelope.at
                events.append(ChatInfo(jid=envelope.chat, at=at, timer=timer))
    if detail:
        fields["detail"] = detail
    events.append(envelope.message(kind, text, **fields))
    return events


def _with_cards(detail: Detail, context: e2e.ContextInfo) -> Detail:
    """Add what the phone shows around a message: the ad that it answers, and the channel or link that it is from."""
    ad, old_ad, link = context.externalAdReply, context.quotedAd, context.actionLink
    ad_words = (ad.title, ad.body, ad.greetingMessageBody, ad.sourceURL or ad.mediaURL or ad.wtwaWebsiteURL)
    channel = context.forwardedNewsletterMessageInfo.newsletterName
    cards = {
        "ad": lines(*ad_words, old_ad.advertiserName, old_ad.caption),
        "preview": lines(channel, str(detail.get("preview", "")), link.buttonTitle, link.URL),
    }
    return detail | {name: words for name, words in cards.items() if words}


def _with_group_names(text: str, context: e2e.ContextInfo) -> str:
    """Name the groups that a text mentions, which stand in it as `@` and their address."""
    names = {f"@{each.groupJID}": "@" + each.groupSubject[:100] for each in context.groupMentions}
    return GROUP_MENTION.sub(lambda found: names.get(found[0], found[0]), text)


def _quote(context: e2e.ContextInfo, envelope: Envelope, arrival: Arrival) -> Quote:
    quoted = unwrap(context.quotedMessage)
    text = "" if quoted.view_once else _content_of(quoted).text
    source = jid_in(context.remoteJID) or ""
    is_elsewhere = (is_group(source) or is_person(source)) and source not in (envelope.chat, *arrival.own_jids)
    return Quote(
        id=id_of(context.stanzaID), sender=jid_in(context.participant), text=text, chat=source if is_elsewhere else None
    )


def _protocol(protocol: e2e.ProtocolMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    """Convert the types that a person causes. The others pass between devices, and some hold keys."""
    if not protocol.HasField("type"):  # it would read as a deletion
        return []
    if protocol.type == protocol.EPHEMERAL_SETTING:
        timer = seconds_of(protocol.ephemeralExpiration)
        return [ChatInfo(jid=envelope.chat, at=envelope.at, timer=timer), envelope.notice("timer", seconds=timer)]
    if protocol.type == protocol.REVOKE and protocol.key.ID:
        return [Revoke(**envelope.authored(), target=id_of(protocol.key.ID))]
    if protocol.type == protocol.MESSAGE_EDIT and protocol.key.ID:
        return _edit(id_of(protocol.key.ID), unwrap(protocol.editedMessage), envelope, arrival)
    if protocol.type in _PROTOCOL_NOTICES:
        return [envelope.notice(_PROTOCOL_NOTICES[protocol.type], protocol.memberLabel.label)]
    return []


def _edit(target: str, opened: Unwrapped, envelope: Envelope, arrival: Arrival) -> list[Event]:
    (kind, text, detail, *_), context = _content_of(opened), _context_of(opened)
    if kind == "unknown" or opened.view_once:
        return [Edit(**envelope.authored(), target=target)]
    mentions = jids_in(context.mentionedJID) if context else None
    edit = Edit(**envelope.authored(), target=target, text=text, detail=detail, mentions=mentions or None)
    if kind == "event":  # a cancellation may come without the event's words
        edit.text, edit.detail = edit.text or None, {"cancelled": 0, **({"end": 0} if text else {}), **(detail or {})}
    if envelope.origin == "live":
        return [edit]
    # In history the edit often stands in place of its original.
    return [*_written(opened, replace(envelope, id=target), arrival), edit]


def _reaction(reaction: e2e.ReactionMessage, envelope: Envelope, _: Arrival) -> list[Event]:
    return [Reaction(**envelope.authored(), target=id_of(reaction.key.ID), emoji=reaction.text)]


def _keep(keep: e2e.KeepInChatMessage, envelope: Envelope, _: Arrival) -> list[Event]:
    is_kept = keep.keepType == e2e.KEEP_FOR_ALL
    return [Keep(**envelope.authored(), target=id_of(keep.key.ID), is_kept=is_kept)] if keep.keepType else []


def _call_cancelled(change: e2e.ScheduledCallEditMessage, envelope: Envelope, _: Arrival) -> list[Event]:
    detail: Detail | None = {"cancelled": 1} if change.editType == change.CANCEL else None
    return [Edit(**envelope.authored(), target=id_of(change.key.ID), detail=detail)]


def _parsed(proto: type[P], plain: bytes | None) -> P | None:
    with suppress(DecodeError):
        return None if plain is None else repaired(proto.FromString(plain))
    return None


def _encrypted_change(sealed: e2e.SecretEncryptedMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    if sealed.secretEncType not in _KEY_LABELS:
        return [envelope.message("unknown", detail={"type": "scheduled", "phone_only": 1})]
    target, labels = id_of(sealed.targetMessageKey.ID), _KEY_LABELS[sealed.secretEncType]
    tries = (decrypt(sealed, target, label, envelope.authors, arrival.secrets) for label in labels)
    plain = next(filter(None, tries), None)
    opened = unwrap(_parsed(e2e.Message, plain) or e2e.Message())
    if opened.name == "protocolMessage":
        opened = unwrap(opened.value.editedMessage)
    if sealed.secretEncType == _Sealed.POLL_ADD_OPTION:  # by any member, so it is no edit
        option = opened.value.addOption.optionName if opened.name == "pollAddOptionMessage" else ""
        return [_notice_about(target, "poll_option", envelope, option)]
    is_bare = sealed.secretEncType == _Sealed.EVENT_EDIT and opened.name != "eventMessage"
    if is_bare and (event := _parsed(e2e.EventMessage, plain)):
        opened = Unwrapped("eventMessage", event)
    return _edit(target, opened, envelope, arrival)


def _encrypted_reaction(sealed: e2e.EncReactionMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    target = id_of(sealed.targetMessageKey.ID)
    reaction = _parsed(e2e.ReactionMessage, decrypt(sealed, target, "Enc Reaction", envelope.authors, arrival.secrets))
    if reaction is None:
        return [_notice_about(target, "reacted", envelope)]
    return [Reaction(**envelope.authored(), target=target, emoji=reaction.text)]


def _encrypted_comment(sealed: e2e.EncCommentMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    target = id_of(sealed.targetMessageKey.ID)
    comment = _parsed(e2e.Message, decrypt(sealed, target, "Enc Comment", envelope.authors, arrival.secrets))
    opened = unwrap(comment or e2e.Message())
    if not opened.name or opened.view_once:
        return [envelope.message("view_once" if opened.view_once else "undecryptable", quote=Quote(id=target))]
    if opened.name == "protocolMessage":  # a comment's edit or deletion
        return _protocol(opened.value, envelope, arrival)
    opened.comments_on = target
    return _written(opened, envelope, arrival)


def _event_reply(sealed: e2e.EncEventResponseMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    target = id_of(sealed.eventCreationMessageKey.ID)
    plain = decrypt(sealed, target, "Event Response", envelope.authors, arrival.secrets)
    reply = _parsed(e2e.EventResponseMessage, plain) or e2e.EventResponseMessage()
    return [_notice_about(target, _EVENT_REPLIES.get(reply.response, "event_reply"), envelope)]


def _notice_about(target: str, notice: str, envelope: Envelope, text: str = "") -> Event:
    return envelope.message("notice", text, detail={"notice": notice}, quote=Quote(id=target))


# The fields of WhatsApp's `Message` that act on another message, or on the chat.
ACTIONS: dict[str, Callable[[Any, Envelope, Arrival], list[Event]]] = {
    "protocolMessage": _protocol,
    "reactionMessage": _reaction,
    "pollUpdateMessage": encrypted_vote,
    "keepInChatMessage": _keep,
    "scheduledCallEditMessage": _call_cancelled,
    "secretEncryptedMessage": _encrypted_change,
    "encReactionMessage": _encrypted_reaction,
    "encCommentMessage": _encrypted_comment,
    "encEventResponseMessage": _event_reply,
}
