"""Converting a history blob, one row at a time: memory stays flat, and a bad row spoils no other."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue

from recado_core.events import (
    ChatFlags,
    ChatInfo,
    Contact,
    Event,
    HistoryProgress,
    Keep,
    Members,
    PhoneSettings,
    Reaction,
)
from recado_core.identifiers import is_broadcast_list, is_group, is_person, is_status_or_channel
from recado_gateway.convert import calls
from recado_gateway.convert.envelope import (
    Arrival,
    Envelope,
    aliases,
    id_of,
    jid_in,
    jids_in,
    mute_end,
    seconds_of,
)
from recado_gateway.convert.live import NO_NAMES, TOO_DEEP
from recado_gateway.convert.message import events_of
from recado_gateway.convert.recovery import convert_or_dead_letter, repaired, shallow, unreadable
from recado_gateway.convert.stubs import stub_events
from recado_gateway.convert.votes import vote_in_history
from recado_gateway.protos import e2e, history, web

_ShallowSync = shallow(history.HistorySync, "conversations", "statusV3Messages")
_ShallowConversation = shallow(history.Conversation, "messages")
_ShallowRow = shallow(web.WebMessageInfo, "message")
_PHASES: dict[int, Any] = {
    history.HistorySync.INITIAL_BOOTSTRAP: "initial",
    history.HistorySync.RECENT: "recent",
    history.HistorySync.FULL: "full",
}

Names = dict[str, tuple[int, str, str]]  # by author: when, push name, business name


def read_blob(payload: bytes, arrival: Arrival) -> Iterator[Event]:
    sync = repaired(_ShallowSync.FromString(_first_field(payload)))
    yield from _people(sync)
    if sync.globalSettings.HasField("autoUnarchiveChats"):
        yield PhoneSettings(unarchives_chats=sync.globalSettings.autoUnarchiveChats)
    for conversation in sync.conversations:
        try:
            yield from _conversation(repaired(_ShallowConversation.FromString(conversation)), arrival)
        except (DecodeError, ValueError) as error:
            yield unreadable(error, conversation)
    for record in sync.callLogRecords:
        yield from convert_or_dead_letter(calls.logged, record, arrival)
    if sync.syncType in _PHASES and sync.HasField("progress"):
        yield HistoryProgress(phase=_PHASES[sync.syncType], percent=min(sync.progress, 100))


def _first_field(data: bytes) -> bytes:
    """Return the blob in neonize's event, or the row in a conversation's entry."""
    return BytesValue.FromString(data).value


def _people(sync: history.HistorySync) -> Iterator[Event]:
    for pair in sync.phoneNumberToLidMappings:
        yield from aliases(jid_in(pair.pnJID), jid_in(pair.lidJID))
    for entry in sync.pushnames:
        if (jid := jid_in(entry.ID)) and entry.pushname not in NO_NAMES:
            yield Contact(jid=jid, at=0, push_name=entry.pushname)
    for contact in sync.inlineContacts:
        jids = jids_in((contact.pnJID, contact.lidJID))
        yield from aliases(*jids)
        if jids and (name := contact.fullName or contact.firstName):
            yield Contact(jid=jids[0], at=0, saved_name=name)


def _conversation(conversation: Any, arrival: Arrival) -> Iterator[Event]:
    chat = jid_in(conversation.ID)
    if chat is None:
        raise ValueError("a conversation without an address")
    if is_status_or_channel(chat):
        return
    yield from _facts(conversation, chat, arrival)  # first, so that a locked chat is never seen
    names: Names = {}
    rows = _oldest_first(conversation, arrival)
    # The phone described the chat no earlier than its last message, and what comes live is newer.
    as_of = min(max(rows[-1][0] if rows else 0, arrival.past_time(conversation.conversationTimestamp)), arrival.at)
    yield from _state(conversation, chat, as_of)
    for at, data in rows:
        try:
            row = web.WebMessageInfo.FromString(data)
        except DecodeError as error:
            yield from _unparsed(data, error, chat, at, arrival)
        else:
            yield from convert_or_dead_letter(_row, row, chat, at, arrival, names)
    for jid, (at, push_name, business_name) in names.items():
        yield Contact(jid=jid, at=at, push_name=push_name or None, business_name=business_name or None)


def _facts(conversation: Any, chat: str, arrival: Arrival) -> Iterator[Event]:
    if is_person(chat):
        yield from aliases(chat, *jids_in((conversation.pnJID, conversation.lidJID, conversation.accountLid)))
        if conversation.name:  # nothing says that the owner chose it, so it does not count as saved
            yield Contact(jid=chat, at=0, push_name=conversation.name)
    admins = jids_in(member.userJID for member in conversation.participant if member.rank != member.REGULAR)
    subject = conversation.name if is_group(chat) else ""
    if subject or admins or conversation.locked:
        yield ChatInfo(jid=chat, at=0, subject=subject or None, promoted=admins, locked=conversation.locked)
    if conversation.description:
        yield ChatInfo(jid=chat, at=0, description=conversation.description)
    if conversation.HasField("ephemeralExpiration"):
        set_at = arrival.past_time(conversation.ephemeralSettingTimestamp)
        yield ChatInfo(jid=chat, at=set_at, timer=seconds_of(conversation.ephemeralExpiration))


def _state(conversation: Any, chat: str, at: int) -> Iterator[Event]:
    state = ChatFlags(
        jid=chat,
        at=at,
        archived=conversation.archived if conversation.HasField("archived") else None,
        pinned=bool(conversation.pinned) if conversation.HasField("pinned") else None,
        muted_until=mute_end(conversation.muteEndTime) if conversation.HasField("muteEndTime") else None,
    )
    if state != ChatFlags(jid=chat, at=at):
        yield state
    if everyone := jids_in(member.userJID for member in conversation.participant):
        yield Members(jid=chat, at=at, everyone=everyone)


def _oldest_first(conversation: Any, arrival: Arrival) -> list[tuple[int, bytes]]:
    """Return the rows with their times, in the order that message numbers follow.

    Phones list the newest first, which settles the order within a second. A row whose time cannot be true takes that
    of its older neighbour, else of its newer one, else of the chat.
    """
    rows = list(map(_first_field, conversation.messages))
    times = [arrival.past_time(_time_in(row)) for row in rows]
    known = list(filter(None, times))
    if not known or known[0] >= known[-1]:
        for each in (rows, times, known):
            each.reverse()
    of_the_chat = map(arrival.past_time, (conversation.lastMsgTimestamp, conversation.conversationTimestamp))
    at, dated = next(filter(None, (*known[:1], *of_the_chat)), 0), []
    for claimed, row in zip(times, rows, strict=True):
        at = claimed or at
        dated.append((at, row))
    return sorted(dated, key=lambda pair: pair[0])


def _time_in(data: bytes) -> int:
    try:
        return int(_ShallowRow.FromString(data).messageTimestamp)
    except DecodeError:
        return 0


def _unparsed(data: bytes, error: DecodeError, chat: str, at: int, arrival: Arrival) -> list[Event]:
    try:
        row = repaired(_ShallowRow.FromString(data))
    except DecodeError:
        return [unreadable(error, data)]
    return [envelope.unknown(TOO_DEEP) for envelope in _envelopes(row, chat, at, arrival)]


def _row(row: web.WebMessageInfo, chat: str, at: int, arrival: Arrival, names: Names) -> list[Event]:
    events: list[Event] = []
    for envelope in _envelopes(row, chat, at, arrival):
        if row.HasField("message") and not row.messageStubType:
            events += events_of(row.message, envelope, arrival)
        else:
            has_content = row.HasField("message") and row.messageStubType not in (row.REVOKE, row.ADMIN_REVOKE)
            events += (has_content and events_of(row.message, envelope, arrival)) or stub_events(row, envelope)
        if row.reactions:
            events += (_reaction(reaction, envelope, arrival) for reaction in row.reactions)
        if row.pollUpdates:
            events += (vote_in_history(update, envelope, arrival) for update in row.pollUpdates)
        if row.keepInChat.keepType:
            events.append(_keep(row.keepInChat, envelope, arrival))
        push_name, business_name = row.pushName, row.verifiedBizName
        if (push_name not in NO_NAMES or business_name) and not envelope.from_me and envelope.authors:
            # Through `join`, since it fails on text that needs mending.
            names[envelope.authors[0]] = (envelope.at, "".join([push_name]), "".join([business_name]))
    return events


def _envelopes(row: web.WebMessageInfo, chat: str, at: int, arrival: Arrival) -> list[Envelope]:
    """Return an envelope for each chat that the row belongs in."""
    key, chats, sender = row.key, [chat], None
    from_me = key.fromMe
    authors = arrival.own_jids if from_me else (chat,)
    if is_group(chat):
        if not from_me:
            sender = jid_in(row.participant or key.participant)
            if sender in arrival.own_jids:
                sender, from_me = None, True
            authors = arrival.own_jids if from_me else (sender,) if sender else ()
    elif is_broadcast_list(chat):
        people = [each.userJID for each in row.userReceipt] if from_me else [row.participant or key.participant]
        chats = jids_in(people) or chats
        authors = authors if from_me else (chats[0],)
    message_id = id_of(key.ID)
    timer, secret = seconds_of(row.ephemeralDuration), row.messageSecret
    return [Envelope(each, sender, from_me, at, message_id, "history", authors, False, timer, secret) for each in chats]


def _keep(keep: web.KeepInChat, target: Envelope, arrival: Arrival) -> Keep:
    claimed = keep.serverTimestampMS or keep.serverTimestamp or keep.clientTimestampMS
    at, is_kept = arrival.past_time(claimed) or target.at, keep.keepType == e2e.KEEP_FOR_ALL
    return Keep(chat=target.chat, from_me=keep.key.fromMe, at=at, target=target.id, is_kept=is_kept)


def _reaction(reaction: web.Reaction, target: Envelope, arrival: Arrival) -> Reaction:
    key = reaction.key
    return Reaction(
        chat=target.chat,
        sender=jid_in(key.participant) if is_group(target.chat) and not key.fromMe else None,
        from_me=key.fromMe,
        at=arrival.past_time(reaction.senderTimestampMS) or target.at,
        target=target.id,
        emoji=reaction.text,
    )
