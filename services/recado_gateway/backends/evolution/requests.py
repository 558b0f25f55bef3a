"""Turns an outgoing message into a route of Evolution API and its body."""

import base64
import re

from recado_core.api.outgoing import ContactCard, Outgoing, OutgoingContacts, OutgoingFile, OutgoingLocation
from recado_core.config.settings import Settings
from recado_gateway.backends.evolution.baileys import Json
from recado_gateway.outgoing import read_file


def send_request(settings: Settings, outgoing: Outgoing) -> tuple[str, Json]:
    body: Json = {"number": outgoing.jid}
    if quote := outgoing.quote:
        key = {"id": quote.id, "remoteJid": quote.group or outgoing.jid, "fromMe": quote.author is None}
        if quote.author and (quote.group or outgoing.is_to_group):
            key["participant"] = quote.author
        if outgoing.is_reaction:
            return "message/sendReaction", {"key": key, "reaction": outgoing.text}
        body["quoted"] = {"key": key, "message": {"conversation": quote.text}}
    match outgoing.attachment:
        case OutgoingFile() as file:
            content = base64.b64encode(read_file(settings, file)).decode()
            body |= {"mediatype": file.media_type, "mimetype": file.mime, "media": content}
            if file.media_type == "document":  # it fails on one that has no name
                body["fileName"] = file.file_name or "document"
            return "message/sendMedia", body | ({"caption": outgoing.text} if outgoing.text else {})
        case OutgoingLocation() as place:
            return "message/sendLocation", body | place.model_dump(exclude={"type"})
        case OutgoingContacts(cards=cards):
            return "message/sendContact", body | {"contact": list(map(_contact, cards))}
        case _:
            return "message/sendText", body | {"text": outgoing.text, "linkPreview": False}


def _contact(card: ContactCard) -> Json:
    """Describe a card, which the guard has checked to have one number."""
    phone, email = card.phones[0], next(iter(card.emails), "")
    account = re.sub(r"\D", "", phone) if phone.startswith("+") else ""
    fields = {"fullName": card.name, "phoneNumber": phone, "wuid": account, "email": email}
    return {name: value for name, value in (fields | {"organization": card.organization}).items() if value}
