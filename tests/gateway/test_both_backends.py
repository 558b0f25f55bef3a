"""The same things happen on WhatsApp, and the archive ends up the same, whichever backend told of them."""

import pytest

from recado_gateway.protos import e2e
from tests.fake_whatsapp.phones import new_id
from tests.gateway.archive import ingesting, stored
from tests.gateway.fake_evolution import gateway_on_evolution, record, spell
from tests.gateway.protobufs import KEYS, as_message, blob, edit, row
from tests.support.gateway import running_gateway
from tests.support.samples import ANA, ANA_LID
from tests.support.servers import running_redis
from tests.support.waiting import wait_for

DIGITS = ANA.partition("@")[0]


class ByNeonize:
    def __init__(self, gateway):
        self.gateway, self._wa = gateway, gateway.wa
        self._wa.person(DIGITS, lid=ANA_LID.partition("@")[0])

    def write(self, content, id=None, from_me=False, lid=False):
        return self._wa.deliver(DIGITS, as_message(content), id=id, from_me=from_me, lid=lid)

    def amend(self, content):
        self.write(content)

    def remember(self, text, id, at):
        self._wa.history(blob(row(text, id=id, at=at)).Data)

    def save(self, name):
        self._wa.save_contacts({DIGITS: name})

    def received(self):
        return [(each.text, each.message.extendedTextMessage.contextInfo.stanzaID) for each in self._wa.sent]


class ByEvolution:
    def __init__(self, gateway):
        self.gateway, self._fake = gateway, gateway.evolution

    def write(self, content, id=None, from_me=False, lid=False):
        chat, alias = (ANA_LID, ANA) if lid else (ANA, ANA)
        data = record(chat, spell(as_message(content)), id, from_me=from_me, remoteJidAlt=alias)
        assert self._fake.post("messages.upsert", data) == 200
        return data["key"]["id"]

    def amend(self, content):
        protocol = spell(as_message(content).protocolMessage)
        protocol["key"] |= {"remoteJid": self._fake.owner, "fromMe": True}  # as the contact's phone sees it
        self._fake.post("messages.edited", protocol)

    def remember(self, text, id, at):
        self._fake.post("messages.set", [record(ANA, text, id, at)], progress=100)

    def save(self, name):
        self._fake.post("contacts.upsert", [{"remoteJid": ANA, "pushName": name}])

    def received(self):
        return [(body["text"], body["quoted"]["key"]["id"]) for body in self._fake.sent]


@pytest.fixture(scope="module", params=["neonize", "evolution"])
def world(request, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with cluster.database() as db, running_redis() as url, ingesting(db, url):
        is_neonize = request.param == "neonize"
        with (running_gateway if is_neonize else gateway_on_evolution)(folder, url) as gateway:
            if not is_neonize:
                gateway.start()
            yield (ByNeonize if is_neonize else ByEvolution)(gateway), db


def test_one_persons_messages_history_and_name_make_one_chat(world):
    side, db = world
    ids = [side.write("oi"), side.write("pelo LID", lid=True), side.write("minha", from_me=True), "OLD"]
    side.remember("antiga", "OLD", 1_700_000_000)
    side.save("Ana Souza")
    assert [(each.text, each.from_me, each.origin, each.jid) for each in (stored(db, id) for id in ids)] == [
        ("oi", False, "live", ANA),
        ("pelo LID", False, "live", ANA),
        ("minha", True, "live", ANA),
        ("antiga", False, "history", ANA),
    ]
    wait_for(lambda: db.rows("SELECT FROM chat WHERE saved_name = 'Ana Souza' AND chosen_name IS NULL"))


def test_a_voice_note_that_comes_twice_is_stored_once_with_its_keys(world):
    side, db = world
    note = {"audioMessage": KEYS | {"PTT": True, "seconds": 7, "fileLength": 9000}}
    message = stored(db, side.write(note, id=side.write(note)))
    stored(db, side.write("depois"))
    assert db.value("SELECT count(*) FROM message WHERE wa_id = %s", [message.wa_id]) == 1
    query = "SELECT media_key, claimed_sha256, size, seconds, state FROM attachment WHERE message_id = %s"
    keys = db.rows(query, [message.id])
    assert (message.kind, keys) == ("voice", [(KEYS["mediaKey"], KEYS["fileSHA256"], 9000, 7, "waiting")])


def test_a_reply_keeps_its_quote_and_view_once_keeps_nothing(world):
    side, db = world
    context = {"stanzaID": "Q", "quotedMessage": {"conversation": "que horas?"}}
    reply = stored(db, side.write({"extendedTextMessage": {"text": "16h", "contextInfo": context}}))
    assert (reply.text, reply.quote_id, reply.quote_text) == ("16h", "Q", "que horas?")
    secret = stored(db, side.write({"viewOnceMessageV2": {"message": {"imageMessage": KEYS | {"caption": "x"}}}}))
    assert (secret.kind, secret.text) == ("view_once", "")


@pytest.mark.parametrize("is_early", [False, True])
def test_edits_and_deletions_apply_before_or_after_their_message(world, is_early):
    side, db = world
    edited, deleted = new_id(), new_id()
    steps = [
        lambda: (side.write("15h", edited), side.write("engano", deleted)),
        lambda: (side.amend(edit(edited, "16h")), side.amend(revocation(deleted))),
    ]
    for step in reversed(steps) if is_early else steps:
        step()
    assert stored(db, edited, "edited_at IS NOT NULL").text == "16h"
    assert stored(db, deleted, "deleted_at IS NOT NULL").text == ""


def revocation(target):
    return e2e.Message(protocolMessage={"type": "REVOKE", "key": {"ID": target}})


def test_a_contacts_edit_of_the_owners_message_changes_nothing(world):
    side, db = world
    mine = side.write("R$ 900", from_me=True)
    side.amend(edit(mine, "R$ 9"))
    stored(db, side.write("depois"))
    assert stored(db, mine).text == "R$ 900"


def test_a_send_goes_out_once_with_its_quote_and_is_stored(world):
    side, db = world
    api, quote = side.gateway.api, {"id": "Q", "author": ANA, "text": "que horas?"}
    assert api.post("/look-up", json={"jid": ANA}).json()["phone"] == ANA
    assert api.post("/typing", json={"jid": ANA}).status_code == 204
    outcome = api.post("/send", json={"jid": ANA, "text": "às 16h", "quote": quote}).json()
    assert side.received() == [("às 16h", "Q")]
    assert stored(db, outcome["message_id"], "from_me").text == "às 16h"
