"""The real gateway and library, connected to the loopback WhatsApp. These tests share one of each."""

import subprocess
import time

import pytest

from tests.fake_whatsapp import Jid, node
from tests.gateway.archive import ANA, BRUNO, bytes_in, ingesting, reported, stored
from tests.gateway.protobufs import as_message, blob, row, sealed_edit
from tests.support.gateway import COMMAND, running_gateway
from tests.support.samples import OWNER
from tests.support.servers import running_redis
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def db(cluster):
    with cluster.database() as database:
        yield database


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, db):
    with running_redis() as url, ingesting(db, url), running_gateway(tmp_path_factory.mktemp("home"), url) as gateway:
        yield gateway


@pytest.fixture
def wa(gateway):
    return gateway.wa


def send(gateway, jid, text, **fields):
    return gateway.api.post("/send", json={"jid": jid, "text": text, **fields})


def chat(db, jid, condition):
    query = f"SELECT chat.* FROM chat JOIN address ON chat_id = chat.id WHERE address.jid = %s AND {condition}"
    return wait_for(lambda: db.rows(query, [jid]), f"a chat where {condition}")[0]


def test_live_messages_under_either_address_and_history_land_in_one_chat(wa, db):
    wa.person(ANA, "Aninha")
    ids = [wa.deliver(ANA, "oi"), wa.deliver(ANA, wa.voice_note(b"OggS", 7), lid=True)]
    ids += [wa.deliver(ANA, "do telefone", from_me=True, lid=True), "OLD"]
    wa.history(blob(row("faz tempo", id="OLD")).Data)
    messages = [stored(db, each) for each in ids]
    assert [(each.kind, each.text, each.from_me, each.origin) for each in messages] == [
        ("text", "oi", False, "live"),
        ("voice", "", False, "live"),
        ("text", "do telefone", True, "live"),
        ("text", "faz tempo", False, "history"),
    ]
    assert {each.chat_id for each in messages} == {chat(db, wa.person(ANA).lid_jid, "chosen_name = 'Aninha'").id}
    assert reported(db, "connected").account_phone == OWNER


def test_the_phone_is_left_undisturbed(wa, db):
    stored(db, wa.deliver(ANA, "não leia"))
    wa.wait_for(lambda: wa.heard("presence", type="unavailable"))
    assert not wa.heard("presence", type="available") and not wa.heard("receipt", type="read")
    assert not wa.refused_hosts


def test_a_receipt_that_the_library_does_not_know_ends_nothing(wa, db, gateway):
    sessions = gateway.sessions()
    wa.push(node("receipt", from_=wa.person(ANA).phone_jid, id="R", type="server-error", t=int(time.time())))
    stored(db, wa.deliver(ANA, "depois"))
    assert gateway.sessions() == sessions


def test_placeholders_stand_for_what_could_not_be_read_until_it_comes(wa, db):
    assert stored(db, wa.deliver(BRUNO, "perdida", id="BAD", garbled=True)).kind == "undecryptable"
    wa.deliver(BRUNO, "achada", id="BAD")
    assert stored(db, "BAD", "kind = 'text'").text == "achada"
    assert stored(db, wa.deliver(BRUNO, None)).kind == "view_once"


@pytest.mark.parametrize(
    "action",
    [
        lambda key: {"protocolMessage": {"type": "MESSAGE_EDIT", "key": key, "editedMessage": {"conversation": "16h"}}},
        lambda key: {"protocolMessage": {"type": "REVOKE", "key": key}},
        lambda key: {"reactionMessage": {"key": key, "text": "👍"}},
        lambda key: {"keepInChatMessage": {"key": key, "keepType": "KEEP_FOR_ALL"}},
        lambda key: {"pollUpdateMessage": {"pollCreationMessageKey": key}},
        lambda key: {
            "imageMessage": {"caption": "15h"},
            "messageContextInfo": {
                "messageAssociation": {"associationType": "HD_IMAGE_DUAL_UPLOAD", "parentMessageKey": key}
            },
        },
    ],
    ids=["edit", "deletion", "reaction", "keep", "vote", "second quality"],
)
def test_a_placeholder_goes_when_what_is_sent_again_has_no_line_of_its_own(wa, db, action):
    target = wa.deliver(BRUNO, "15h")
    unread = wa.deliver(BRUNO, "perdida", garbled=True)
    assert stored(db, unread).kind == "undecryptable"
    wa.deliver(BRUNO, as_message(action({"ID": target, "fromMe": True})), id=unread)
    wait_for(lambda: not db.value("SELECT count(*) FROM message WHERE wa_id = %s", [unread]), "the placeholder to go")
    assert stored(db, target)


def test_a_placeholder_outlasts_a_sender_key_and_anyone_elses_use_of_its_id(wa, db):
    group = wa.group("Obra", [ANA, BRUNO])
    readable, unread = wa.deliver(BRUNO, "15h", group=group), wa.deliver(BRUNO, "perdida", group=group, garbled=True)
    reaction = as_message({"reactionMessage": {"key": {"ID": readable}, "text": "👍"}})
    wa.deliver(BRUNO, as_message({"senderKeyDistributionMessage": {"groupID": group}}), group=group, id=unread)
    wa.deliver(ANA, reaction, group=group, id=unread)
    wa.deliver(BRUNO, reaction, group=group, id=readable)
    stored(db, wa.deliver(BRUNO, "depois", group=group))
    assert (stored(db, unread).kind, stored(db, readable).text) == ("undecryptable", "15h")


def test_an_encrypted_edit_changes_its_message(wa, db):
    secret, lid = b"s" * 32, wa.person(ANA).lid_jid
    target = wa.deliver(ANA, as_message({"conversation": "15h", "messageContextInfo": {"messageSecret": secret}}))
    wa.deliver(ANA, sealed_edit(target, "16h", secret, lid, lid), lid=True)
    assert stored(db, target, "edited_at IS NOT NULL").text == "16h"


def test_view_once_content_soon_leaves_the_gateways_disk_and_never_enters_its_log(wa, db, gateway):
    stored(db, wa.deliver(ANA, wa.media("image", b"jpeg", viewOnce=True, caption="marcador-secreto")))
    wait_for(lambda: b"marcador-secreto" not in bytes_in(gateway.settings.home / "gateway"), "the trim", 10)
    assert "marcador" not in gateway.log.read_text()


def test_names_follow_the_address_book(wa, db):
    for name in ("Bruno Lima", "Bruno Pintor"):
        wa.save_contacts({BRUNO: name})
        chat(db, wa.person(BRUNO).phone_jid, f"saved_name = '{name}'")
    wa.save_contacts({BRUNO: ""})
    chat(db, wa.person(BRUNO).phone_jid, "saved_name IS NULL")


def test_a_group_gets_its_subject_and_shows_its_changes_and_calls(wa, db):
    group, ana, bruno = wa.group("Obra", [ANA, BRUNO]), wa.person(ANA), wa.person(BRUNO)
    stored(db, wa.deliver(ANA, "bom dia", group=group, lid=True))
    chat_id = chat(db, group, "chosen_name = 'Obra'").id

    now = int(time.time())
    changes = [
        node("subject", subject="Obra nova", s_t=now, s_o=ana.lid_jid),
        node("promote", node("participant", jid=bruno.lid_jid)),
        node("remove", node("participant", jid=bruno.lid_jid)),
        node("ephemeral", expiration=86_400),
    ]
    for n, change in enumerate(changes):
        wa.push(node("notification", change, from_=group, id=f"G{n}", type="w:gp2", participant=ana.lid_jid, t=now + n))
    call = {"call-id": "GROUP-CALL", "call-creator": ana.lid_jid, "group-jid": group}
    wa.push(node("call", node("offer_notice", media="video", type="group", **call), from_=ana.lid_jid, id="C", t=now))

    assert stored(db, "GROUP-CALL", f"chat_id = {chat_id}").detail == {
        "video": 1,
        "outcome": "incoming",
        "has_call_id": 1,
    }
    notices = db.rows("SELECT detail FROM message WHERE chat_id = %s AND kind = 'notice' ORDER BY at", [chat_id])
    assert [each.detail["notice"] for each in notices] == ["subject", "promoted", "removed", "timer"]
    assert chat(db, group, "timer = 86400").chosen_name == "Obra nova"


def test_being_added_to_a_group_and_being_called_are_shown(wa, db):
    ana, now = wa.person(ANA), int(time.time())
    members = (node("participant", jid=each.lid_jid, phone_number=each.phone_jid) for each in (ana, wa.owner))
    created = node("create", node("group", *members, id="120363000000000077", subject="Vizinhos", creation=now))
    group = Jid("120363000000000077@g.us")
    wa.push(node("notification", created, from_=group, id="J", type="w:gp2", participant=ana.lid_jid, t=now))
    offer = node("offer", **{"call-id": "CALL", "call-creator": ana.phone_jid})
    wa.push(node("call", offer, from_=ana.phone_jid, id="C2", t=now))

    assert stored(db, "CALL").detail == {"outcome": "incoming", "has_call_id": 1}
    chat_id = chat(db, group, "chosen_name = 'Vizinhos'").id
    assert db.value("SELECT detail FROM message WHERE chat_id = %s", [chat_id]) == {"notice": "added"}


def test_a_send_is_exactly_its_text_and_is_stored_by_the_mark_it_names(wa, db, gateway):
    jid, text = wa.person("5541990000007").phone_jid, "fale com @5541990000002 em https://link.invalid/x"
    assert gateway.api.post("/typing", json={"jid": jid}).status_code == 204
    outcome = send(gateway, jid, text).json()
    sent = wa.sent[-1]
    assert (outcome["result"], outcome["message_id"], sent.phone) == ("sent", sent.id, "5541990000007")
    assert sent.message.conversation == text and not sent.message.HasField("extendedTextMessage")
    assert not sent.stanza.find("bot") and not wa.refused_hosts
    assert wa.heard("chatstate", to=jid)

    position = "SELECT coalesce(max(mark), 0) FROM lane_position WHERE spool = %s AND lane = 'live'"
    wait_for(lambda: db.value(position, [outcome["head"]["spool"]]) >= outcome["head"]["mark"])
    assert db.rows("SELECT text, from_me FROM message WHERE wa_id = %s", [sent.id]) == [(text, True)]


@pytest.mark.parametrize("author", [f"{ANA}@s.whatsapp.net", None])
def test_a_send_carries_its_quote_and_the_chats_timer(wa, db, gateway, author):
    quote = {"id": "Q", "author": author, "text": "que horas?"}
    send(gateway, wa.person(ANA).phone_jid, "às 16h", quote=quote, timer=604_800, timer_set_at=1_700_000_000)
    context = wa.sent[-1].message.extendedTextMessage.contextInfo
    assert (context.stanzaID, context.participant) == ("Q", author or OWNER)
    assert (context.quotedMessage.conversation, context.expiration) == ("que horas?", 604_800)
    assert context.ephemeralSettingTimestamp == 1_700_000_000
    assert stored(db, wa.sent[-1].id).quote_id == "Q"


def test_sends_that_surely_failed_say_so(wa, gateway):
    before = len(wa.sent)
    wa.fail_next_send(463)
    refused = send(gateway, wa.person(ANA).phone_jid, "oi").json()
    assert (refused["result"], refused["error_code"]) == ("failed", 463)
    wa.not_on_whatsapp("5541990000009")
    assert send(gateway, "5541990000009@s.whatsapp.net", "oi").json()["result"] == "failed"
    for jid in ("120363000000000001@newsletter", "status@broadcast"):
        assert send(gateway, jid, "oi").status_code == 400
    assert len(wa.sent) == before


def test_a_number_is_looked_up_as_it_is_registered(wa, gateway):
    def look_up(jid):
        return gateway.api.post("/look-up", json={"jid": jid}).json()

    old = wa.person("554190000005", dialled_as=["5541990000005"])
    wa.not_on_whatsapp("5541990000006")
    expected = {"on_whatsapp": True, "phone": old.phone_jid, "lid": old.lid_jid}
    assert look_up("5541990000005@s.whatsapp.net") == look_up(old.lid_jid) == expected
    assert not look_up("5541990000006@s.whatsapp.net")["on_whatsapp"]


def test_a_second_gateway_refuses_and_names_the_first(wa, gateway):
    logins = len(wa.logins)
    second = subprocess.run(COMMAND, env=gateway.environment(), capture_output=True, text=True, timeout=30)
    assert second.returncode == 1 and f"process {gateway.process.pid} on" in second.stderr
    assert "Traceback" not in second.stderr and len(wa.logins) == logins


def test_its_files_are_private_and_it_needs_no_libmagic(gateway):
    files = [file for file in (gateway.settings.home / "gateway").rglob("*") if file.is_file()]
    assert files and not [file for file in files if file.stat().st_mode & 0o077]
    (session,) = gateway.sessions()
    assert not [each.path for each in session.memory_maps() if "libmagic" in each.path]
