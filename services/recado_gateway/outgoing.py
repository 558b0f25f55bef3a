"""Builds the message that goes out: exactly what was approved, with no mentions and no link preview."""

import hashlib
import json
import re
import time
from http import HTTPStatus

from google.protobuf.json_format import MessageToJson, ParseDict

from recado_core.api.outgoing import ContactCard, Outgoing, OutgoingContacts, OutgoingFile, OutgoingLocation
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.events import Account
from recado_core.i18n import N_
from recado_core.identifiers import is_phone
from recado_core.storage.paths import file_path
from recado_gateway.protos import e2e


def read_file(settings: Settings, file: OutgoingFile) -> bytes:
    """Return the file's bytes, if they are the ones that were approved."""
    try:
        content = file_path(settings, bytes.fromhex(file.sha256)).read_bytes()
    except OSError:
        raise Refusal(N_("The attached file cannot be read on the server."), HTTPStatus.CONFLICT) from None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise Refusal(N_("The attached file on the server is damaged, or was changed."), HTTPStatus.CONFLICT)
    return content


def upload_reference(**fields: str | bytes | int) -> str:
    """Pack the fields by which a message refers to an uploaded file, for `OutgoingFile.upload`."""
    return str(MessageToJson(e2e.AudioMessage(**fields), preserving_proto_field_name=True))


def compose(outgoing: Outgoing, account: Account) -> e2e.Message:
    message, context = e2e.Message(), e2e.ContextInfo()
    if quote := outgoing.quote:
        if outgoing.is_reaction:
            key = {"remoteJID": outgoing.jid, "fromMe": quote.author is None, "ID": quote.id}
            if quote.author and outgoing.is_to_group:
                key["participant"] = quote.author
            now = int(time.time() * 1000)
            return e2e.Message(reactionMessage={"key": key, "text": outgoing.text, "senderTimestampMS": now})
        own_jid = account.lid if account.lid and not is_phone(outgoing.jid) else account.phone
        context.stanzaID, context.participant = quote.id, quote.author or own_jid
        context.quotedMessage.conversation = quote.text
        if quote.group:
            context.remoteJID = quote.group
    if outgoing.timer:
        context.expiration = outgoing.timer
        if outgoing.timer_set_at:
            context.ephemeralSettingTimestamp = outgoing.timer_set_at
    if not (outgoing.attachment or context.ListFields()):
        return e2e.Message(conversation=outgoing.text)
    name, fields = _content(outgoing)
    content = ParseDict(fields, getattr(message, name))
    if context.ListFields():
        content.contextInfo.CopyFrom(context)
    return message


def _content(outgoing: Outgoing) -> tuple[str, dict[str, object]]:
    """Return the name of the field of `Message` to fill, and its fields."""
    match outgoing.attachment:
        case OutgoingFile() as file:
            fields = {"mimetype": file.mime, "caption": outgoing.text, "fileName": file.file_name}
            fields |= json.loads(file.upload or "{}") | {"mediaKeyTimestamp": int(time.time())}
            if file.media_type in ("audio", "video"):
                fields |= {"seconds": file.seconds, "PTT": file.is_voice_note}  # type: ignore[dict-item]
            return f"{file.media_type}Message", {name: value for name, value in fields.items() if value}
        case OutgoingLocation() as place:
            names = {name: value for name in ("name", "address") if (value := getattr(place, name))}
            return "locationMessage", {"degreesLatitude": place.latitude, "degreesLongitude": place.longitude} | names
        case OutgoingContacts(cards=[card]):
            return "contactMessage", _contact(card)
        case OutgoingContacts(cards=cards):
            names = {"displayName": ", ".join(card.name for card in cards)}
            return "contactsArrayMessage", {"contacts": list(map(_contact, cards)), **names}
        case _:
            return "extendedTextMessage", {"text": outgoing.text}


def _contact(card: ContactCard) -> dict[str, object]:
    def escaped(value: str) -> str:
        return re.sub(r"[\\,;]", r"\\\g<0>", value)

    lines = ["BEGIN:VCARD", "VERSION:3.0", f"N:;{escaped(card.name)};;;", f"FN:{escaped(card.name)}"]
    if card.organization:
        lines.append(f"ORG:{escaped(card.organization)}")
    for phone in card.phones:  # `waid` gives the card its "Message" button
        account = ";waid=" + re.sub(r"\D", "", phone) if phone.startswith("+") else ""
        lines.append(f"TEL;type=CELL{account}:{phone}")
    lines += [f"EMAIL:{escaped(email)}" for email in card.emails]
    return {"displayName": card.name, "vcard": "\n".join([*lines, "END:VCARD"])}
