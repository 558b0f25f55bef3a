"""An invented account's history, as the loopback WhatsApp brings it."""

import itertools

from recado_core.db.connection import scalar
from tests.fake_whatsapp import HistorySync

BLOB_MESSAGES = 5000
PEOPLE = [f"55419910{number:05}" for number in range(200)]
WORDS = ["".join(letters) for letters in itertools.product("bclmprt", "aeiou", repeat=2)]
_FIRST_AT = 1_700_000_000


def words(rng, count):
    return " ".join(WORDS[int(len(WORDS) * rng.random() ** 3)] for _ in range(count))


def blob(number, rng):
    """Each has twenty chats, and none repeats another's messages."""
    sync, serials = HistorySync(syncType=HistorySync.FULL), itertools.count(number * BLOB_MESSAGES)
    for phone in rng.sample(PEOPLE, 20):
        conversation = sync.conversations.add(ID=f"{phone}@s.whatsapp.net")
        for serial in itertools.islice(serials, BLOB_MESSAGES // 20):
            row = conversation.messages.add().message
            row.key.remoteJID, row.key.ID, row.key.fromMe = conversation.ID, f"H{serial}", rng.random() < 0.4
            row.messageTimestamp, row.message.conversation = _FIRST_AT + 60 * serial, words(rng, rng.randint(1, 16))
    return sync


def stored(connection):
    return scalar(connection, "SELECT coalesce(sum(message_count), 0) FROM chat")
