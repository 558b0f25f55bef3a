"""History rows that have a type in place of content: deletions, missed calls, group changes, placeholders."""

import re

from recado_core.events import Event, Revoke
from recado_gateway.convert.content import call
from recado_gateway.convert.envelope import Envelope, jids_in, seconds_of
from recado_gateway.convert.groups import about_people
from recado_gateway.protos import web

_Row = web.WebMessageInfo
_JID = re.compile(r"\d{1,32}@[a-z.]+")  # a parameter is one, or JSON that starts with one

_MISSED_CALL_IS_VIDEO = {
    _Row.CALL_MISSED_VOICE: False,
    _Row.CALL_MISSED_GROUP_VOICE: False,
    _Row.SILENCED_UNKNOWN_CALLER_AUDIO: False,
    _Row.CALL_MISSED_VIDEO: True,
    _Row.CALL_MISSED_GROUP_VIDEO: True,
    _Row.SILENCED_UNKNOWN_CALLER_VIDEO: True,
}
_WITH_TEXT = {_Row.GROUP_CREATE: "created", _Row.GROUP_CHANGE_SUBJECT: "subject"}
_BARE = {
    _Row.GROUP_CHANGE_DESCRIPTION: "description",
    _Row.GROUP_CHANGE_ICON: "picture",
    _Row.PINNED_MESSAGE_IN_CHAT: "pinned",
}
_ABOUT_PEOPLE = {
    _Row.GROUP_PARTICIPANT_ADD: "added",
    _Row.GROUP_PARTICIPANT_INVITE: "joined",
    _Row.GROUP_PARTICIPANT_ACCEPT: "joined",
    _Row.GROUP_PARTICIPANT_ADD_REQUEST_JOIN: "joined",
    _Row.GROUP_PARTICIPANT_REMOVE: "removed",
    _Row.GROUP_PARTICIPANT_LEAVE: "left",
    _Row.GROUP_PARTICIPANT_PROMOTE: "promoted",
    _Row.GROUP_PARTICIPANT_DEMOTE: "demoted",
    _Row.GROUP_PARTICIPANT_CHANGE_NUMBER: "number_changed",
    _Row.INDIVIDUAL_CHANGE_NUMBER: "number_changed",
}
_WITHHELD = (_Row.UNKNOWN, _Row.FUTUREPROOF, _Row.OVERSIZED, _Row.QUARANTINED_MESSAGE)


def stub_events(row: web.WebMessageInfo, envelope: Envelope) -> list[Event]:
    """Convert a row by its stub type. The many other types are remarks, such as that a chat is encrypted."""
    stub, parameters = row.messageStubType, row.messageStubParameters
    first = parameters[0] if parameters else ""
    if stub in (_Row.REVOKE, _Row.ADMIN_REVOKE):
        return [envelope.message("text"), Revoke(**envelope.authored(), target=envelope.id)]
    if stub == _Row.CIPHERTEXT:
        return [envelope.message("undecryptable")]
    if stub == _Row.VIEWED_ONCE:
        return [envelope.message("view_once")]
    if stub in _WITHHELD:
        return [envelope.unknown(_Row.StubType.Name(stub).lower() if stub else "empty")]
    if stub in _MISSED_CALL_IS_VIDEO:
        return [envelope.message("call", detail=call(_MISSED_CALL_IS_VIDEO[stub], "missed").detail)]
    if stub in _WITH_TEXT:
        return [envelope.notice(_WITH_TEXT[stub], first)]
    if stub in _BARE:
        return [envelope.notice(_BARE[stub])]
    if stub in _ABOUT_PEOPLE:
        people = jids_in(found[0] for found in map(_JID.search, parameters) if found)
        return [about_people(envelope, _ABOUT_PEOPLE[stub], people)]
    if stub == _Row.CHANGE_EPHEMERAL_SETTING:
        return [envelope.notice("timer", seconds=seconds_of(int(first[:12])) if first.isdecimal() else 0)]
    return []
