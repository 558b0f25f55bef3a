"""The demo account, through the real gateway."""

import base64
import hashlib
import os
import time
from importlib.resources import files

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from recado_core.config.settings import Settings
from recado_gateway.backends.demo import story
from recado_gateway.backends.demo.backend import DemoBackend
from recado_gateway.inbox import Inbox
from recado_gateway.protos import library
from tests.fake_whatsapp.crypto import hkdf
from tests.gateway.archive import reported, stored, texts
from tests.gateway.test_sending import CONTENT, QUOTE, send, stored_file
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

MESSAGES = sum(map(len, story.HISTORY.values())) + 1


def test_the_demo_plays_once_and_its_pretend_contacts_answer(tmp_path, redis_url, ingest, db):
    with running_gateway(tmp_path, redis_url, paired=False, backend="demo") as gateway:
        wait_for(lambda: len(texts(db)) == MESSAGES, "the whole story")
        assert db.value("SELECT count(*) FROM message WHERE kind = 'unknown' OR at > now()") == 0
        assert db.value("SELECT count(*) FROM dead_letter") == 0
        assert db.rows("SELECT (SELECT count(*) FROM member), (SELECT count(choices) FROM vote) votes") == [(3, 3)]
        gateway.stop()
        reported(db, "process_dead")
        gateway.start()

        outcome = gateway.api.post("/send", json={"jid": story.EMILY.jid, "text": "Saturday at 10?"}).json()
        assert stored(db, outcome["message_id"]).from_me
        wait_for(lambda: texts(db)[-1] in story.ANSWERS["en"], "her answer")
        assert len(texts(db)) == MESSAGES + 2 and not gateway.wa.logins

    heard = set()
    for note in db.rows("SELECT * FROM attachment WHERE media_type = 'audio'"):
        blob, keys = (
            base64.urlsafe_b64decode(note.direct_path.removeprefix("/demo/")),
            hkdf(note.media_key, 112, b"WhatsApp Audio Keys"),
        )
        assert hashlib.sha256(blob).digest() == note.enc_sha256
        padded = Cipher(algorithms.AES(keys[16:48]), modes.CBC(keys[:16])).decryptor().update(blob[:-10])
        heard.add(padded[: -padded[-1]])
    clips = (files("recado_gateway.backends.demo") / "audio").iterdir()
    assert heard == {clip.read_bytes() for clip in clips if clip.name.endswith(".ogg")}


def test_the_demo_takes_a_file_and_a_reaction_in_its_group_and_a_member_answers(tmp_path, redis_url, db, ingest):
    with running_gateway(tmp_path, redis_url, paired=False, backend="demo") as gateway:
        assert gateway.api.post("/group", json={"jid": story.GROUP}).json() == {"size": 3, "may_write": True}
        send(gateway, story.GROUP, "👍", quote=QUOTE, is_reaction=True)
        send(gateway, story.GROUP, "a planta", stored_file(gateway, file_name="planta.pdf"))
        wait_for(lambda: len(texts(db)) == MESSAGES + 2, "the file and one answer")
    assert db.value("SELECT size FROM attachment WHERE file_name = 'planta.pdf'") == len(CONTENT)
    assert db.value("SELECT emoji FROM reaction WHERE target = 'ASKED'") == "👍"


def test_a_demo_started_a_month_later_has_someone_waiting_again(tmp_path):
    settings = Settings(home=tmp_path, backend="demo")
    inbox = Inbox(settings.folder("gateway"))

    def newest_after(days):
        told, lane = settings.folder("gateway") / "story-told", inbox.lanes["live"]
        told.touch()
        os.utime(told, (time.time() - days * 86_400,) * 2)
        DemoBackend(settings, inbox).start()
        return library.Message.FromString(lane.first_after(lane.last_number() - 1).payload).Info

    kept, retold = newest_after(20), newest_after(29)
    assert [round((time.time() - each.Timestamp / 1000) / 86_400) for each in (kept, retold)] == [20, 0]
    assert kept.ID != retold.ID
