"""Invented people and events."""

import hashlib
import itertools
import time

from recado_core.archive.attachments import VerifiedAttachment
from recado_core.events import Account, Message

OWNER, OWNER_LID = "5541990000000@s.whatsapp.net", "100000000000000@lid"
ANA, ANA_LID = "5541990000001@s.whatsapp.net", "100000000000001@lid"
BRUNO, BRUNO_LID = "5541990000002@s.whatsapp.net", "100000000000002@lid"
CARLA = "5541990000003@s.whatsapp.net"
GROUP = "120363000000000001@g.us"
ACCOUNT = Account(phone=OWNER, lid=OWNER_LID, name="Marina")

_ids = itertools.count(1)


def message(chat=ANA, text="olá", **fields):
    return Message(**{"chat": chat, "text": text, "id": f"M{next(_ids)}", "at": int(time.time())} | fields)


def attachment(content=b"audio", media_type="audio", **fields):
    """Linked to its hash as if it had been fetched, so that a test can store a transcript for it."""
    keys = {"sha256": hashlib.sha256(content).digest(), "enc_sha256": bytes(32), "media_key": bytes(32)}
    return VerifiedAttachment(**{"media_type": media_type, "direct_path": "/v/file.enc", **keys} | fields)


def voice_note(chat=ANA, content=b"audio", seconds=7, **fields):
    return message(chat, "", kind="voice", attachment=attachment(content, seconds=seconds), **fields)
