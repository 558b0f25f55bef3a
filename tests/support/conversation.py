"""The main job, played on the loopback WhatsApp: history, a live text and an encrypted voice note."""

import re
import time

import zxingcpp
from PIL import Image, ImageOps

from tests.fake_whatsapp import HistorySync
from tests.support.project import CHECKOUT

ANA = "5541990000001"
OLD_TEXT, LIVE_TEXT = "o contrato venceu em março", "chego às três com as chaves"
VOICE_NOTE, SPOKEN = CHECKOUT / "tests/audio/en-garden.ogg", "full of yellow flowers"


def play_conversation(wa):
    wa.save_contacts({ANA: "Ana Souza"})
    history = HistorySync(syncType=HistorySync.INITIAL_BOOTSTRAP)
    old = history.conversations.add(ID=f"{ANA}@s.whatsapp.net").messages.add().message
    old.key.remoteJID, old.key.ID = f"{ANA}@s.whatsapp.net", "OLD1"
    old.message.conversation, old.messageTimestamp = OLD_TEXT, int(time.time()) - 30 * 86_400
    wa.history(history)
    wa.deliver(ANA, LIVE_TEXT, at=time.time() - 5)
    wa.deliver(ANA, wa.voice_note(VOICE_NOTE.read_bytes(), seconds=5), lid=True)


def scan_whatsapp_code(log):
    """The newest pairing QR in a log, read from a picture of it as a dark terminal would draw it. None if none."""
    lines = re.sub(r"\x1b\[[\d;]*m", "", log).splitlines()
    halves = ("█▀", "█▄")
    rows = [[255 * (character in lit) for character in line] for line in lines if "█" in line for lit in halves]
    if not rows:
        return None
    picture = Image.new("L", (max(map(len, rows)), len(rows)))
    picture.putdata([pixel for row in rows for pixel in row + [0] * (picture.width - len(row))])
    codes = zxingcpp.read_barcodes(ImageOps.scale(picture, 4, Image.Resampling.NEAREST))
    pairing = [code for code in codes if code.text.count(",") >= 3]
    return max(pairing, key=lambda code: code.position.top_left.y).text if pairing else None
