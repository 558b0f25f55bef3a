"""Turns a message of the archive into an attachment: a file, a location or contact cards."""

import hashlib
import re
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from babel.units import format_unit
from pydantic import ValidationError

from recado_core.api.guard import AttachmentPreview
from recado_core.api.outgoing import ContactCard, OutgoingAttachment, OutgoingContacts, OutgoingFile, OutgoingLocation
from recado_core.events import MediaType
from recado_core.i18n import N_, _, current_locale
from recado_core.status.bridge import load_health
from recado_core.storage.disk_space import MB
from recado_core.text.escaping import escape_quoted
from recado_core.text.formatting import format_time
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.violations import RuleViolation

MAX_FILE_BYTES = 100 * MB
MAX_CARDS = 10
KIND_NAMES = {
    "photo": N_("photo"),
    "document": N_("document"),
    "audio": N_("audio"),
    "voice": N_("voice note"),
    "video": N_("video"),
    "location": N_("location"),
    "contact": N_("contact card"),
}
TAKES_A_CAPTION = frozenset({"photo", "document", "video"})
_FILES: dict[str, tuple[MediaType, str]] = {  # with the MIME type to use where none is stored
    "photo": ("image", "image/jpeg"),
    "document": ("document", "application/octet-stream"),
    "audio": ("audio", "audio/mpeg"),
    "voice": ("audio", "audio/ogg; codecs=opus"),
    "video": ("video", "video/mp4"),
}
_PHONE = re.compile(r"\+?[\d\s().\-\u2010-\u2015]{3,40}")


@dataclass(frozen=True)
class _SourceMessage:
    id: int
    at: datetime
    chat: str
    from_me: bool
    kind: str
    text: str
    detail: dict[str, str | int]
    is_disappearing: bool
    status: str | None
    on_disk: bool | None
    sha256: bytes | None
    size: int | None
    mime: str | None
    file_name: str | None
    seconds: int | None


@dataclass(frozen=True)
class ResolvedAttachment:
    payload: OutgoingAttachment
    digest: str  # a preview stores it, so that only what was approved can be sent
    preview: AttachmentPreview


def resolve_attachment(ctx: RequestContext, number: int) -> ResolvedAttachment:
    """Read message `number` as the token sees it now, or refuse. It runs at preview and again at send."""
    source = ctx.row(
        _SourceMessage,
        """SELECT message.id, at, chat.jid AS chat, from_me, kind, message.text, coalesce(detail, '{}') AS detail,
               expires_at IS NOT NULL OR kind IN ('view_once', 'disappeared') AS is_disappearing,
               status, on_disk, sha256, size, mime, file_name, seconds
           FROM agent.message JOIN agent.chat ON chat.id = chat_id LEFT JOIN agent.media ON message_id = message.id
           WHERE message.id = %(number)s AND deleted_at IS NULL""",
        number=number if 0 < number < 2**63 else 0,
    )
    if source is None:  # one answer for hidden and missing, so that hiding cannot be detected
        raise _refusal(number, _("it does not exist, was deleted, or is not open to this agent"))
    if source.is_disappearing:
        raise _refusal(number, _("it is a disappearing or view-once message"))
    if source.kind not in KIND_NAMES:
        raise _refusal(number, _("it is not a photo, document, audio, video, location or contact card"))
    payload: OutgoingAttachment
    if source.kind in _FILES:
        payload, details = _file(source)
        digest = payload.sha256
    else:
        payload, details = _location(source) if source.kind == "location" else _contacts(ctx, source)
        digest = hashlib.sha256(payload.model_dump_json().encode()).hexdigest()
    preview = AttachmentPreview(
        number=number,
        kind=source.kind,
        description=" · ".join(filter(None, [_(KIND_NAMES[source.kind]), *details])),
        chat=people.describe(ctx, source.chat),
        time=format_time(source.at, ctx.preferences.zone),
    )
    return ResolvedAttachment(payload, digest, preview)


def _file(source: _SourceMessage) -> tuple[OutgoingFile, list[str]]:
    if (source.size or 0) > MAX_FILE_BYTES:
        raise _refusal(source.id, _("its file is over {count} MB").format(count=MAX_FILE_BYTES // MB))
    if source.status in ("waiting", "paused") and not source.on_disk:
        fact = _("The file of message #{number} is still being fetched. Try again in a minute.")
        raise RuleViolation("file_not_ready", fact.format(number=source.id), HTTPStatus.CONFLICT)
    if not (source.on_disk and source.sha256):
        reason = _("its file is not on the server. If the phone has it, sending it to the owner's own chat adds it")
        raise _refusal(source.id, reason)
    media_type, usual_mime = _FILES[source.kind]
    name, seconds = (source.file_name or "") if source.kind == "document" else "", source.seconds or 0
    file = OutgoingFile(
        sha256=source.sha256.hex(),
        media_type=media_type,
        mime=source.mime or usual_mime,
        file_name=name,
        seconds=seconds,
        is_voice_note=source.kind == "voice" and source.from_me,  # another's must not pass for the owner's voice
    )
    length = f"{seconds // 60}:{seconds % 60:02}" if seconds else ""
    return file, [_quoted(name), length, _size(source.size or 0)]


def _location(source: _SourceMessage) -> tuple[OutgoingLocation, list[str]]:
    name, _break, address = source.text.partition("\n")
    try:
        place = OutgoingLocation.model_validate({**source.detail, "type": "location", "name": name, "address": address})
    except ValidationError:
        raise _refusal(source.id, _("the archive does not have its coordinates")) from None
    return place, [_quoted(name), _quoted(address), f"{place.latitude}, {place.longitude}"]


def _contacts(ctx: RequestContext, source: _SourceMessage) -> tuple[OutgoingContacts, list[str]]:
    """Rebuild the cards from what the archive shows of them, so that nothing unseen goes along."""
    lines = [" ".join(line.split()) for line in source.text.split("\n")]
    if len(lines) > MAX_CARDS:
        raise _refusal(source.id, _("it holds more than {count} contact cards").format(count=MAX_CARDS))
    cards = list(map(_card, lines))
    if not all(card.name and (card.phones or card.emails) for card in cards):
        raise _refusal(source.id, _("the archive does not have a name and a number for each of its cards"))
    if load_health(ctx.connection).backend == "evolution" and any(
        len(c.phones) != 1 or len(c.emails) > 1 for c in cards
    ):
        raise _refusal(source.id, _("Evolution API can only send a card with one phone number and at most one email"))
    return OutgoingContacts(cards=cards), list(map(_quoted, lines))


def _card(line: str) -> ContactCard:
    name, _colon, listed = line.rpartition(": ")
    values = listed.split(", ")
    phones, emails = list(filter(_PHONE.fullmatch, values)), [value for value in values if "@" in value]
    others = [value for value in values if value not in phones and value not in emails]
    return ContactCard(name=name, phones=phones, emails=emails, organization=", ".join(others))


def _quoted(text: str) -> str:
    return text and escape_quoted(visible(text))


def _size(size: int) -> str:
    unit, scale = ("megabyte", MB) if size >= MB else ("kilobyte", 1024) if size >= 1024 else ("byte", 1)
    return format_unit(
        round(size / scale, 1), f"digital-{unit}", "short" if scale > 1 else "long", locale=current_locale()
    )


def _refusal(number: int, reason: str) -> RuleViolation:
    fact = _("Message #{number} cannot be attached: {reason}.").format(number=number, reason=reason)
    return RuleViolation("bad_attachment", fact)
