"""What stands in brackets before a message's text: its kind, and for speech the reason when there is no text."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from recado_core.events import LAST_TIME
from recado_core.i18n import N_, _, ngettext
from recado_core.text.escaping import clipped, escape_quoted
from recado_core.text.formatting import local_time

Detail = Mapping[str, Any]

AWAITED = frozenset({"waiting", "paused"})  # the statuses of media whose text will come by itself
ON_REQUEST = frozenset({"unasked", "in_group", "too_old", "over_quota", "no_room", "unapproved"})
SPEECH = frozenset({"voice", "audio"})

_KINDS = {
    "voice": N_("voice"),
    "audio": N_("audio"),
    "photo": N_("photo"),
    "video": N_("video"),
    "document": N_("document"),
    "sticker": N_("sticker"),
    "album": N_("album"),
    "location": N_("location"),
    "contact": N_("contact card"),
    "poll": N_("poll"),
    "event": N_("event"),
    "business": N_("business message"),
    "call": N_("call"),
    "notice": N_("notice"),
    "view_once": N_("view-once message · only on the phone"),
    "disappeared": N_("disappeared"),
    "undecryptable": N_("message that could not be decrypted · see it on the phone"),
    "unknown": N_("unsupported message"),
}
_MEDIA_STATUSES = {
    "transcript": N_("transcript"),
    "uncertain_transcript": N_("uncertain transcript: do not quote it as fact"),
    "no_speech": N_("no speech"),
    "uncertain_no_speech": N_("no word could be made out, though someone may be speaking"),
    "waiting": N_("waiting to be transcribed"),
    "paused": N_("waiting to be transcribed · the engine is paused"),
    "off": N_("not transcribed: transcription is off"),
    "unasked": N_("not transcribed yet"),
    "in_group": N_("not transcribed: in a group"),
    "too_old": N_("not transcribed: too old"),
    "over_quota": N_("not transcribed: the sender sent too much at once"),
    "no_room": N_("not transcribed: no room on the server's disk"),
    "unapproved": N_("not transcribed: the owner has not agreed to send it to the outside service"),
    "expired": N_("not transcribed: the file has expired on WhatsApp"),
    "absent": N_("not transcribed: the file is not available"),
    "failed": N_("not transcribed: the file could not be fetched or read"),
}
_CALL_OUTCOMES = {
    "incoming": N_("incoming"),
    "missed": N_("missed"),
    "answered": N_("answered"),
    "declined": N_("declined"),
    "failed": N_("failed"),
}
_NOTICES = {
    "created": N_("created the group"),
    "subject": N_("changed the subject"),
    "description": N_("changed the description"),
    "picture": N_("changed the picture"),
    "joined": N_("joined the group"),
    "added": N_("added to the group"),
    "left": N_("left the group"),
    "removed": N_("removed from the group"),
    "promoted": N_("made admin"),
    "demoted": N_("no longer admin"),
    "pinned": N_("pinned a message"),
    "unpinned": N_("unpinned a message"),
    "not_sent": N_("not sent: WhatsApp refused the message"),
    "poll_vote": N_("voted in a poll"),
    "event_reply": N_("answered an event"),
    "event_going": N_("is going"),
    "event_not_going": N_("is not going"),
    "event_maybe": N_("may be going"),
    "poll_option": N_("added an option to a poll"),
    "reacted": N_("reacted · the emoji is only on the phone"),
    "status_reaction": N_("reacted to a status"),
    "status_mention": N_("mention in a status · only on the phone"),
    "history_shared": N_("shared the group's earlier messages · only on the phone"),
    "privacy_changed": N_("changed advanced chat privacy"),
    "member_label": N_("changed their member tag"),
    "number_asked": N_("asked for a phone number"),
    "number_shared": N_("shared their phone number"),
    "number_changed": N_("changed their number"),
}
_BUSINESS_FORMS = {
    "product": N_("product"),
    "order": N_("order"),
    "invoice": N_("invoice"),
    "payment": N_("payment"),
    "invite": N_("group invitation"),
    "channel_invite": N_("channel invitation"),
}
_STATUSES = {"accepted": N_("accepted"), "declined": N_("declined"), "cancelled": N_("cancelled"), "paid": N_("paid")}
_CARDS = {"ad": (N_("from the ad {words}"), 1000), "preview": (N_("preview {words}"), 200)}  # with the length shown
_NOT_AN_IDENTIFIER = re.compile(r"[^\w.-]", re.ASCII)


def kind_label(kind: str) -> str:
    return _(_KINDS[kind]) if kind in _KINDS else ""


def quoted_label(kind: str, is_uncertain: bool) -> str:
    """Return the short label of a message that a reply quotes."""
    return f"{kind_label(kind)} · {_(_MEDIA_STATUSES['uncertain_transcript'])}" if is_uncertain else kind_label(kind)


def label_of(
    kind: str, detail: Detail | None, file_name: str | None, seconds: int | None, media_status: str | None
) -> str:
    """Return a message's label, which is empty for plain text. Whatever of it the sender chose is escaped."""
    if kind == "text" and not detail:
        return ""
    detail = detail or {}
    cards = (
        _(sentence).format(words=escape_quoted(clipped(str(detail[name]), length)))
        for name, (sentence, length) in _CARDS.items()
        if detail.get(name)
    )
    return " · ".join(filter(None, (_head(kind, detail, file_name, seconds, media_status), *cards)))


def _head(kind: str, detail: Detail, file_name: str | None, seconds: int | None, media_status: str | None) -> str:
    head = _HEADS[kind](detail) if kind in _HEADS else kind_label(kind)
    if seconds and (kind in SPEECH or kind == "video"):
        head += f" {duration(seconds)}"
    if file_name and kind in ("document", "business"):
        head += f" {escape_quoted(clipped(file_name, 150))}"
    if kind in SPEECH or media_status in ("transcript", "uncertain_transcript"):
        return f"{head} · {_(_MEDIA_STATUSES.get(media_status or 'absent', _MEDIA_STATUSES['failed']))}"
    return head


def duration(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _number(detail: Detail, key: str) -> int:
    value = detail.get(key)
    return value if isinstance(value, int) else 0


def _identifier(detail: Detail, key: str) -> str:
    return _NOT_AN_IDENTIFIER.sub("", str(detail.get(key, "")))[:60]


def _video(detail: Detail) -> str:
    return {"gif": _("GIF"), "round": _("video note")}.get(detail.get("style", ""), _("video"))


def _album(detail: Detail) -> str:
    photos, videos = _number(detail, "photos"), _number(detail, "videos")
    parts = [
        _("album"),
        ngettext("{count} photo", "{count} photos", photos).format(count=photos) if photos else "",
        ngettext("{count} video", "{count} videos", videos).format(count=videos) if videos else "",
    ]
    return " · ".join(filter(None, parts))


def _location(detail: Detail) -> str:
    point = ", ".join(filter(None, (_identifier(detail, "latitude"), _identifier(detail, "longitude"))))
    return f"{_('live location') if detail.get('live') else _('location')} {point}".rstrip()


def _contact(detail: Detail) -> str:
    count = _number(detail, "count")
    return _("{count} contact cards").format(count=count) if count > 1 else _("contact card")


def event_label(detail: Detail, zone: ZoneInfo) -> str:
    moments = (min(max(_number(detail, key), 0), LAST_TIME) for key in ("start", "end"))
    start, end = (local_time(datetime.fromtimestamp(at, zone), zone) if at else "" for at in moments)
    if start and end:
        start += f" → {end.removeprefix(start[:11])}"
    return " · ".join(filter(None, (_("event"), _("cancelled") if detail.get("cancelled") else "", start)))


def _business(detail: Detail) -> str:
    head = _(_BUSINESS_FORMS.get(detail.get("form", ""), _KINDS["business"]))
    status = _STATUSES.get(detail.get("status", "")) or (detail.get("phone_only") and N_("more on the phone"))
    return f"{head} · {_(status)}" if status else head


def _call(detail: Detail) -> str:
    head = _("video call") if detail.get("video") else _("call")
    if seconds := _number(detail, "seconds"):
        head += f" {duration(seconds)}"
    outcome = _CALL_OUTCOMES.get(detail.get("outcome", ""))
    return f"{head} · {_(outcome)}" if outcome else head


def _notice(detail: Detail) -> str:
    if detail.get("notice") != "timer":
        return _(_NOTICES.get(detail.get("notice", ""), _KINDS["notice"]))
    if not (hours := -(-_number(detail, "seconds") // 3600)):
        return _("turned disappearing messages off")
    if hours <= 48:
        return _("set messages to disappear after {hours} hours").format(hours=hours)
    return _("set messages to disappear after {days} days").format(days=hours // 24)


def _unknown(detail: Detail) -> str:
    if (name := _identifier(detail, "type")) == "media":
        return _("media left out of the export")
    head = _("only on the phone") if detail.get("phone_only") else _("unsupported message")
    return f"{head} · {name}" if name else head


_HEADS: Mapping[str, Callable[[Detail], str]] = {
    "video": _video,
    "sticker": lambda detail: _("sticker pack") if detail.get("pack") else _("sticker"),
    "album": _album,
    "location": _location,
    "contact": _contact,
    "business": _business,
    "call": _call,
    "notice": _notice,
    "unknown": _unknown,
}
