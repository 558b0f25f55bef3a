"""Converting calls. Live, we learn only that one rang; history says how it ended."""

from recado_core.events import Event
from recado_core.identifiers import is_group
from recado_gateway.convert.content import call
from recado_gateway.convert.envelope import Arrival, Envelope, aliases, id_of, jid_in, jid_of
from recado_gateway.protos import library, sync_action

_Record = sync_action.CallLogRecord
_OUTCOMES = {
    _Record.CONNECTED: "answered",
    _Record.ACCEPTEDELSEWHERE: "answered",
    _Record.ONGOING: "answered",
    _Record.REJECTED: "declined",
    _Record.FAILED: "failed",
}


def offered(offer: library.CallOffer | library.CallOfferNotice, arrival: Arrival) -> list[Event]:
    meta = offer.basicCallMeta
    caller = jid_of(meta.callCreator) or jid_of(getattr(meta, "from"))
    if caller is None or caller in arrival.own_jids:
        return []
    group = next((jid_of(each.jid) or jid_in(each.text) for each in offer.data.Attrs if each.name == "group-jid"), None)
    is_video = getattr(offer, "media", "") == "video" or any(child.Tag == "video" for child in offer.data.Nodes)
    at = arrival.time_of(meta.timestamp)
    envelope = Envelope(group or caller, caller if group else None, False, at, id_of(meta.callID))
    ringing = envelope.message("call", detail=call(is_video, "incoming").detail, has_call_id=True)
    return [*aliases(caller, jid_of(meta.callCreatorAlt)), ringing]


def logged(record: sync_action.CallLogRecord, arrival: Arrival) -> list[Event]:
    caller = jid_in(record.callCreatorJID)
    people = filter(None, (caller, *(jid_in(each.userJID) for each in record.participants)))
    chat = jid_in(record.groupJID) or next((jid for jid in people if jid not in arrival.own_jids), None)
    if chat is None or record.callResult == _Record.UPCOMING:
        return []
    sender = caller if is_group(chat) and record.isIncoming else None
    at = arrival.past_time(record.startTime)
    envelope = Envelope(chat, sender, not record.isIncoming, at, id_of(record.callID), "history")
    content = call(record.isVideo, _OUTCOMES.get(record.callResult, "missed"), record.duration)
    return [envelope.message("call", detail=content.detail, has_call_id=True)]
