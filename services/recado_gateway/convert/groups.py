"""Groups: their subjects, descriptions, members and admins, and changes to them."""

import hashlib
from collections.abc import Iterable, Sequence

from recado_core.events import ChatInfo, Event, Members, Message
from recado_core.identifiers import user_of
from recado_gateway.convert.envelope import MOST_PEOPLE, Arrival, Envelope, aliases, jid_of, seconds_of
from recado_gateway.protos import library


def described(group: library.GroupInfo, arrival_at: int) -> list[Event]:
    """Convert a group as it is now. We cannot know since when its admins are admins."""
    events: list[Event] = []
    admins = []
    for member in group.Participants:
        events += aliases(jid_of(member.JID), jid_of(member.LID), jid_of(member.PhoneNumber))
        if member.IsAdmin or member.IsSuperAdmin:
            admins.append(member.JID)
    if jid := jid_of(group.JID):
        named_at = min(max(group.GroupName.NameSetAt, 0), arrival_at)
        events.append(ChatInfo(jid=jid, at=named_at, subject=group.GroupName.Name))
        events.append(ChatInfo(jid=jid, at=0, promoted=_jids(admins)))
        if (topic := group.GroupTopic).Topic or topic.TopicID:  # dated after what the history says
            described_at = min(max(topic.TopicSetAt, 1), arrival_at) if topic.Topic else arrival_at
            events.append(ChatInfo(jid=jid, at=described_at, description=topic.Topic))
        everyone = _jids(member.JID for member in group.Participants)
        events.append(Members(jid=jid, at=arrival_at, everyone=everyone, admins=_jids(admins)))
    return events


def joined(event: library.JoinedGroup, arrival: Arrival) -> list[Event]:
    actor = jid_of(event.Sender)
    envelope = _envelope(event.GroupInfo.JID, actor, arrival.at, arrival)
    if event.Type == "new":
        notice = envelope.notice("created", event.GroupInfo.GroupName.Name)
    else:
        notice = about_people(envelope, "added" if actor else "joined", arrival.own_jids[:1])
    return [*aliases(actor, jid_of(event.SenderPN)), *described(event.GroupInfo, arrival.at), _identified(notice)]


def changed(change: library.GroupInfoEvent, arrival: Arrival) -> list[Event]:
    actor = jid_of(change.Sender)
    envelope = _envelope(change.JID, actor, arrival.time_of(change.Timestamp), arrival)
    info = ChatInfo(jid=envelope.chat, at=envelope.at, promoted=_jids(change.Promote))
    info.demoted = _jids([*change.Demote, *change.Leave])
    notices = []
    if change.HasField("Name"):
        notices.append(envelope.notice("subject", change.Name.Name))
        info.subject = notices[-1].text
    if change.HasField("Topic"):
        notices.append(envelope.notice("description", change.Topic.Topic))
        info.description = notices[-1].text
    if change.HasField("Ephemeral"):
        info.timer = seconds_of(change.Ephemeral.DisappearingTimer)
        notices.append(envelope.notice("timer", seconds=info.timer))
    for jids, by_another, by_themselves in (
        (change.Join, "added", "joined"),
        (change.Leave, "removed", "left"),
        (change.Promote, "promoted", "promoted"),
        (change.Demote, "demoted", "demoted"),
    ):
        if people := _jids(jids):
            notices.append(about_people(envelope, by_themselves if actor in (None, *people) else by_another, people))
    events: list[Event] = [info, *map(_identified, notices)]
    if change.Join or change.Leave:  # by our clock, which dates the whole lists too
        events.append(Members(jid=envelope.chat, at=arrival.at, joined=_jids(change.Join), left=_jids(change.Leave)))
    return events


def about_people(envelope: Envelope, notice: str, people: Sequence[str]) -> Message:
    text = " ".join(f"@{user_of(jid)}" for jid in people)
    return envelope.message("notice", text, detail={"notice": notice}, mentions=people or None)


def _envelope(group: library.JID, actor: str | None, at: int, arrival: Arrival) -> Envelope:
    from_me = actor in arrival.own_jids
    return Envelope(jid_of(group) or "", None if from_me else actor, from_me, at, "change")


def _identified(notice: Message) -> Message:
    """Give a notice an id from its content: a change comes with none, and may come twice."""
    content = notice.model_dump_json(exclude={"has_call_id"})
    notice.id = f"change-{hashlib.sha256(content.encode()).hexdigest()[:20]}"
    return notice


def _jids(jids: Iterable[library.JID]) -> list[str]:
    return list(filter(None, map(jid_of, jids)))[:MOST_PEOPLE]
