"""What each backend makes of files, locations, cards, reactions and groups, judged on WhatsApp's side."""

import base64
import hashlib
import random

from recado_core.storage.paths import file_path
from tests.gateway.fake_evolution import gateway_on_evolution
from tests.support.samples import ANA, ANA_LID, GROUP, OWNER
from tests.support.waiting import wait_for

CONTENT = b"\0" + random.Random(1).randbytes(300_000)
PLACE = {"type": "location", "latitude": -25.4, "longitude": 0.0, "name": "Casa", "address": "Rua A, 1"}
CARD = {"name": "Zé; pintor", "phones": ["+55 41 99000-0009"], "emails": ["ze@example.com"], "organization": "Tintas"}
QUOTE = {"id": "ASKED", "author": ANA_LID, "text": "quem leva?"}


def stored_file(gateway, media_type="document", content=CONTENT, **fields):
    path = file_path(gateway.settings, digest := hashlib.sha256(CONTENT).digest())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return {"type": "file", "sha256": digest.hex(), "media_type": media_type, "mime": "x/y"} | fields


def send(gateway, jid, text="", file=None, **fields):
    if file:
        fields["attachment"] = gateway.api.post("/upload", json=file).raise_for_status().json()
    assert gateway.api.post("/send", json={"jid": jid, "text": text} | fields).json()["result"] == "sent"


def own_kinds(db, count):
    query = "SELECT kind FROM message WHERE from_me ORDER BY id"
    wait_for(lambda: len(db.rows(query)) >= count, "our own copies")
    return [row.kind for row in db.rows(query)]


def test_the_real_library_uploads_and_sends_each_kind_as_approved(db, gateway):
    wa = gateway.wa
    for media_type, caption in (("image", "a sala"), ("video", ""), ("audio", ""), ("document", "a planta")):
        name = {"file_name": "planta.pdf"} if media_type == "document" else {}
        send(gateway, ANA, caption, stored_file(gateway, media_type, **name), timer=86_400)
        content = getattr(wa.sent[-1].message, f"{media_type}Message")
        assert wa.file_of(wa.sent[-1]) == CONTENT and wa.sent[-1].own_copy == wa.sent[-1].message
        assert (getattr(content, "caption", ""), content.contextInfo.expiration) == (caption, 86_400)
    assert content.fileName == "planta.pdf" and not content.contextInfo.isForwarded
    send(gateway, ANA, attachment=PLACE)
    place = wa.sent[-1].message.locationMessage
    assert (place.degreesLatitude, place.HasField("degreesLongitude"), place.address) == (-25.4, True, "Rua A, 1")
    for count in (1, 2):
        send(gateway, ANA, attachment={"type": "contacts", "cards": [CARD] * count})
    vcard = wa.sent[-2].message.contactMessage.vcard
    assert "\nFN:Zé\\; pintor\n" in vcard and ";waid=5541990000009:+55 41 99000-0009\n" in vcard
    assert [card.vcard for card in wa.sent[-1].message.contactsArrayMessage.contacts] == [vcard] * 2
    assert own_kinds(db, 7) == ["photo", "video", "audio", "document", "location", "contact", "contact"]

    before = len(wa.uploads)
    changed = gateway.api.post("/upload", json=stored_file(gateway, content=b"other bytes"))
    assert (changed.status_code, len(wa.uploads)) == (409, before)
    wa.fail_uploads(500, times=5)
    assert gateway.api.post("/upload", json=stored_file(gateway)).status_code == 503


def test_every_member_decrypts_a_group_message_and_a_reaction_names_its_author(db, gateway):
    wa, members = gateway.wa, ["5541990000001", "5541990000002"]
    group = str(wa.group("Família", members))
    assert gateway.api.post("/group", json={"jid": group}).json() == {"size": 3, "may_write": True}
    assert gateway.api.post("/typing", json={"jid": group}).is_success
    send(gateway, group, "eu levo", quote=QUOTE)
    send(gateway, group, "👍", quote=QUOTE, is_reaction=True)
    send(gateway, group, file=stored_file(gateway))
    send(gateway, ANA, "eu levo", quote=QUOTE | {"group": group})
    reply, reaction, file, private = wa.sent
    assert {phone: read.extendedTextMessage.text for phone, read in reply.readers.items()} == dict.fromkeys(
        [wa.owner.phone, *members], "eu levo"
    )
    key = reaction.message.reactionMessage.key
    assert (key.remoteJID, key.ID, key.participant, key.fromMe) == (group, "ASKED", ANA_LID, False)
    assert reaction.stanza.attrs["type"] == "reaction" and wa.file_of(file) == CONTENT
    assert private.message.extendedTextMessage.contextInfo.remoteJID == group and private.phone == members[0]
    assert own_kinds(db, 3) == ["text", "document", "text"]
    assert db.rows("SELECT target, emoji, from_me FROM reaction") == [("ASKED", "👍", True)]

    wa.let_only_admins_write(group)
    for jid in (group, "120363999999999999@g.us"):
        assert gateway.api.post("/group", json={"jid": jid}).json()["may_write"] is False


def test_evolution_gets_each_kind_on_its_route(db, tmp_path, redis_url, ingest):
    with gateway_on_evolution(tmp_path, redis_url) as gateway:
        gateway.start()
        fake = gateway.evolution
        send(gateway, ANA, "a planta", stored_file(gateway, file_name="planta.pdf"))
        send(gateway, ANA, attachment=PLACE)
        send(gateway, ANA, attachment={"type": "contacts", "cards": [CARD]})
        send(gateway, GROUP, "👍", quote=QUOTE, is_reaction=True)
        send(gateway, ANA, "eu levo", quote=QUOTE | {"group": GROUP})
        file, place, contact, reaction, private = fake.sent
        assert (base64.b64decode(file["media"]), file["fileName"], file["caption"]) == (
            CONTENT,
            "planta.pdf",
            "a planta",
        )
        assert (place["route"], place["longitude"], contact["contact"][0]["wuid"]) == (
            "message/sendLocation",
            0,
            "5541990000009",
        )
        key = {"id": "ASKED", "remoteJid": GROUP, "fromMe": False, "participant": ANA_LID}
        assert (reaction["key"], reaction["reaction"], private["quoted"]["key"]) == (key, "👍", key)
        assert own_kinds(db, 4) == ["document", "location", "contact", "text"]

        approved = stored_file(gateway, content=b"changed since the check")
        assert gateway.api.post("/send", json={"jid": ANA, "text": "", "attachment": approved}).status_code == 409
        assert len(fake.sent) == 5

        fake.post("connection.update", {"state": "open", "wuid": OWNER})
        members = [{"id": ANA}, {"id": "1@lid", "phoneNumber": OWNER, "admin": "admin"}]
        for fake.group, may_write in (
            (None, False),
            ({"participants": members[:1], "announce": True}, False),
            ({"participants": members, "announce": True}, True),
        ):
            assert gateway.api.post("/group", json={"jid": GROUP}).json()["may_write"] is may_write
