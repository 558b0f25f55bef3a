"""The story as WhatsApp would deliver it. The same start gives the same messages, so playing it again adds nothing."""

import base64
import hashlib
import hmac
from datetime import datetime, time, timedelta
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.padding import PKCS7

from recado_core.events import option_digest
from recado_gateway.backends.demo import story
from recado_gateway.backends.demo.story import Document, ScriptLine, Voice
from recado_gateway.protos import e2e, history, library


def history_event(started_at: int) -> library.HistorySync:
    zone = ZoneInfo(story.ZONE)
    today = datetime.fromtimestamp(started_at, zone).date()
    sync = history.HistorySync(syncType=history.HistorySync.FULL, progress=100)
    for person in story.PEOPLE:
        saved_name = person.name if person.is_saved else ""
        sync.inlineContacts.add(pnJID=person.jid, lidJID=person.lid, fullName=saved_name)
    for chat, lines in story.HISTORY.items():
        conversation = sync.conversations.add(ID=chat, name=story.GROUP_SUBJECT if chat == story.GROUP else "")
        conversation.pinned, conversation.archived = int(chat == story.PINNED.jid), chat == story.ARCHIVED.jid
        if chat == story.GROUP:
            conversation.description = story.GROUP_DESCRIPTION
            for member in story.GROUP_MEMBERS:
                conversation.participant.add(
                    userJID=member.jid, rank="ADMIN" if member is story.GROUP_ADMIN else "REGULAR"
                )
        for number, line in enumerate(lines):
            day = today - timedelta(days=line.days_ago)
            at = int(datetime.combine(day, time.fromisoformat(line.time), zone).timestamp())
            row = conversation.messages.add().message
            row.key.remoteJID, row.key.ID, row.key.fromMe = chat, f"DEMO-{started_at}-{number}", line.author is story.ME
            row.participant, row.pushName, row.messageTimestamp = line.author.jid, line.author.name, at
            if line.is_reply:
                context = {"stanzaID": f"DEMO-{started_at}-{number - 1}", "participant": lines[number - 1].author.jid}
                row.message.extendedTextMessage.MergeFrom(
                    e2e.ExtendedTextMessage(text=line.content, contextInfo=context)
                )
            else:
                row.message.CopyFrom(message_of(line))
            if line.reaction:
                row.reactions.add(key={"fromMe": not row.key.fromMe}, text=line.reaction)
            for voter, option in line.votes:
                vote = {"selectedOptions": [bytes.fromhex(option_digest(option))]}
                row.pollUpdates.add(
                    pollUpdateMessageKey={"fromMe": voter is story.ME, "participant": voter.jid}, vote=vote
                )
    return library.HistorySync(Data=sync)


def message_of(line: ScriptLine) -> e2e.Message:
    match line.content:
        case Voice(file, seconds):
            audio = hosted((files("recado_gateway.backends.demo") / "audio" / file).read_bytes(), "Audio")
            return e2e.Message(audioMessage=audio | {"PTT": True, "seconds": seconds, "mimetype": "audio/ogg"})
        case Document(name, caption, text):
            about = {"fileName": name, "caption": caption, "mimetype": "text/plain"}
            return e2e.Message(documentMessage=hosted(text.encode(), "Document") | about)
        case str(text):
            return e2e.Message(conversation=text)
        case fields:
            return e2e.Message(**fields)


def hosted(plain: bytes, purpose: str) -> dict[str, Any]:
    """Encrypted as WhatsApp does it. There is no server to fetch it from, so its path holds the file itself."""
    media_key = hashlib.sha256(purpose.encode() + plain).digest()
    keys = HKDF(SHA256(), 112, salt=None, info=f"WhatsApp {purpose} Keys".encode()).derive(media_key)
    iv, padder = keys[:16], PKCS7(128).padder()
    encryptor = Cipher(algorithms.AES(keys[16:48]), modes.CBC(iv)).encryptor()
    body = encryptor.update(padder.update(plain) + padder.finalize()) + encryptor.finalize()
    blob = body + hmac.digest(keys[48:80], iv + body, "sha256")[:10]
    return {
        "directPath": f"/demo/{base64.urlsafe_b64encode(blob).decode()}",
        "mediaKey": media_key,
        "fileSHA256": hashlib.sha256(plain).digest(),
        "fileEncSHA256": hashlib.sha256(blob).digest(),
        "fileLength": len(plain),
    }
