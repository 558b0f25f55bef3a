"""What is particular to Evolution API, against its stand-in."""

import json
import random
import time

import pytest

from recado_core.api.outgoing import Outgoing
from recado_core.config.settings import Settings
from recado_core.events import Account
from recado_gateway.backends.evolution.baileys import fill
from recado_gateway.backends.evolution.client import EvolutionClient
from recado_gateway.backends.evolution.connection import ConnectionTracker
from recado_gateway.backends.evolution.intake import Intake
from recado_gateway.backends.evolution.ledger import Ledger
from recado_gateway.backends.evolution.webhook import MAX_BODY_BYTES
from recado_gateway.convert import Converter
from recado_gateway.inbox import Inbox
from recado_gateway.protos import e2e
from tests.gateway.archive import bytes_in, reported, stored, texts
from tests.gateway.fake_evolution import KEY, SPELLINGS, gateway_on_evolution, record, running_evolution, spell
from tests.gateway.protobufs import KEYS, SecretsInMemory
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA, GROUP, OWNER
from tests.support.waiting import wait_for


@pytest.fixture
def gateway(tmp_path, redis_url, ingest):
    with gateway_on_evolution(tmp_path, redis_url) as gateway:
        yield gateway


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_bytes_and_long_numbers_reads_the_same(spelling):
    audio = KEYS | {"mediaKey": bytes(range(224, 256)), "fileLength": 2**32 + 2**31 + 5, "PTT": True, "URL": "u"}
    message = e2e.Message(audioMessage=audio)
    assert fill(e2e.Message(), json.loads(json.dumps(spell(message, spelling)))) == message


def error(message):
    return {"response": {"message": message}}


@pytest.mark.parametrize(
    ("failure", "result", "code"),
    [
        ((400, error([{"jid": ANA, "exists": False}])), "failed", 404),
        ((400, error([["text is required"]])), "failed", None),
        ((400, error("Error: 463")), "failed", 463),
        ((401, error("Unauthorized")), "failed", None),
        ((404, error(["no such instance"])), "failed", None),
        ((503, {"code": "LICENSE_REQUIRED"}), "failed", None),
        ((400, error(["Error: Timed Out"])), "unknown", None),
        ((500, error("boom")), "unknown", None),
        (None, "unknown", None),
    ],
)
def test_a_send_is_called_failed_only_when_it_surely_did_not_go_and_is_never_repeated(failure, result, code):
    with running_evolution() as fake:
        fake.failures["message/sendText"] = failure
        client = EvolutionClient(Settings(evolution_url=fake.url, evolution_key=KEY))
        outcome = client.send(Outgoing(jid=ANA, text="oi"))
        assert (outcome.result, outcome.error_code, fake.sent) == (result, code, [])
        client.send(Outgoing(jid=ANA, text="https://link.invalid"))
        assert fake.sent == [{"number": ANA, "text": "https://link.invalid", "linkPreview": False}]


def test_the_webhook_needs_its_secret_has_limits_and_keeps_what_it_answered(gateway, db):
    gateway.start()
    fake = gateway.evolution
    assert fake.post_raw(b"{}", {"Authorization": "Bearer wrong"}) == 401
    assert [fake.post_raw(body) for body in (b"nonsense", b"[]", b"[" * 100_000)] == [400] * 3
    assert fake.post_raw(b" " * (MAX_BODY_BYTES + 1)) == 413
    assert fake.post("messages.upsert", record(ANA, "de outra instância"), instance="other") == 200

    fake.post("messages.upsert", record(ANA, {"hologramMessage": {}}, "NEW"))
    assert stored(db, "NEW").detail == {"type": "hologramMessage"}
    fake.post("messages.upsert", record(ANA, "engano", "GONE"))
    fake.post("messages.delete", {"id": "GONE", "remoteJid": ANA_LID, "fromMe": False, "status": "DELETED"})
    fake.post("messages.upsert", record(GROUP, "fica", "KEPT", participant=ANA))
    fake.post("messages.delete", {"id": "KEPT", "remoteJid": GROUP, "participant": BRUNO, "status": "DELETED"})
    assert fake.post("messages.upsert", record(ANA, "última", "LAST")) == 200
    gateway.kill()
    assert KEY.encode() not in bytes_in(gateway.settings.home)
    gateway.start()
    stored(db, "LAST")
    assert texts(db) == ["", "", "fica", "última"]


def test_what_evolution_stored_before_and_during_an_outage_is_fetched(gateway, db):
    fake, now = gateway.evolution, int(time.time())
    fake.stored = [record(ANA, "antiga", "OLD", now - 9 * 86_400)]
    gateway.start()
    assert stored(db, "OLD").origin == "history"
    gateway.stop()
    fake.stored += [record(ANA, f"perdida {n}", f"GAP{n}") for n in range(5)]
    gateway.start()
    stored(db, "GAP4")
    assert texts(db) == ["antiga", *(f"perdida {n}" for n in range(5))]


def test_pairing_and_the_connections_states_follow_evolution(gateway, db):
    fake = gateway.evolution
    fake.state, fake.owner = "close", None
    gateway.start(until="unpaired")
    wait_for(lambda: gateway.api.get("/pairing").json()["qr"] == "2@first")
    fake.post("qrcode.updated", {"qrcode": {"code": "2@second", "pairingCode": "ABCD1234"}})
    assert gateway.api.get("/pairing").json().items() >= {"qr": "2@second", "code": "ABCD1234"}.items()

    fake.state, fake.owner = "open", OWNER
    fake.post("connection.update", {"state": "open", "wuid": OWNER, "profileName": "Marina"})
    wait_for(lambda: reported(db, "connected").account_name == "Marina")
    fake.state = "close"
    fake.post("connection.update", {"state": "close", "statusReason": 403})
    reported(db, "restricted")
    fake.failures["instance/connect"] = (200, {"error": True, "message": "boom"})
    assert gateway.api.post("/pairing", json={}).status_code == 503

    fake.state, fake.owner = "open", CARLA
    fake.post("connection.update", {"state": "open"})
    reported(db, "other_account")


def test_a_moment_closed_is_no_logout_but_a_logout_is_one_even_if_the_number_was_never_told(tmp_path):
    inbox = Inbox(tmp_path)
    connection, status = ConnectionTracker(inbox), inbox.status
    connection.show({"code": "2@first"})
    connection.on_polled_state("close")
    assert (status.current.state, connection.codes().qr) == ("unpaired", "2@first")
    for finish in (
        lambda: connection.on_webhook_state("close", 401),
        lambda: (status.update(since=0), connection.on_polled_state("close")),
    ):
        connection.on_polled_state("open")
        connection.on_polled_state("close")
        assert status.current.state == "connecting"
        finish()
        assert status.current.state == "logged_out"


def test_a_wrong_key_is_named(gateway, db):
    gateway.start(until="misconfigured", RECADO_EVOLUTION_KEY="wrong")
    assert "RECADO_EVOLUTION_KEY" in reported(db, "misconfigured").detail


def spoil(value, chance):
    if chance.random() < 0.08:
        deep = {"conversation": "fundo"}
        for _ in range(120):
            deep = {"ephemeralMessage": {"message": deep}}
        return chance.choice(
            [None, True, -1, 10**30, 1e999, "", "a\0\ud800", "9" * 50, [], [[]], {}, {"low": "x"}, deep]
        )
    if isinstance(value, dict):
        return {name: spoil(item, chance) for name, item in value.items()}
    return [spoil(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(3))
def test_spoiled_events_never_fail_the_webhook_or_cost_their_neighbours(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("os.fsync", lambda _: None)
    chance, inbox = random.Random(seed), Inbox(tmp_path)
    inbox.set_account(Account(phone=OWNER))
    intake = Intake(inbox, Ledger(tmp_path))
    context = {"stanzaId": "Q", "mentionedJid": [ANA], "expiration": 9, "quotedMessage": {"conversation": "x"}}
    samples = [
        record(GROUP, spell(e2e.Message(audioMessage=KEYS), "2.2"), participant=ANA_LID, participantAlt=ANA),
        record(ANA, {"extendedTextMessage": {"text": "oi", "contextInfo": context}}) | {"status": "EDITED"},
        {"key": {"id": "T", "remoteJid": ANA}, "type": 14, "timestampMs": 5, "editedMessage": {"conversation": "x"}},
        {"id": "T", "remoteJid": GROUP, "participant": ANA, "pushName": "Ana", "name": "Obra"},
    ]
    events = ["messages.upsert", "messages.set", "messages.edited", "messages.delete", "contacts.upsert", "chats.set"]
    for n in range(100):
        spoiled = [spoil(chance.choice(samples), chance) for _ in range(3)]
        intake.take(chance.choice(events), spoiled, spoil(50, chance))
        intake.take_stored(spoiled, as_history=chance.random() < 0.5)
        intake.take(chance.choice(events[:2]), [*spoiled, record(ANA, f"good {n}")])

    converter, found = Converter(SecretsInMemory(), lambda: None), set()
    for lane in inbox.lanes.values():
        number = 0
        while entry := lane.first_after(number):
            number = entry.number
            found |= {event.text for event in converter.events_of(entry) if event.type == "message"}
    assert found >= {f"good {n}" for n in range(100)}


def update(message, status):
    return {"keyId": message["key"]["id"], "remoteJid": ANA, "fromMe": True, "status": status}


def test_a_send_that_whatsapp_refuses_is_failed_or_withdrawn_however_late_it_says_so(gateway, db):
    fake = gateway.evolution
    fake.version = "2.2.3"
    gateway.start()

    def send(text, status):
        fake.on_send = lambda sent: (
            fake.post("send.message", sent),
            fake.post("messages.update", update(sent, status)),
        )
        return gateway.api.post("/send", json={"jid": ANA, "text": text}).json()

    assert send("recusada", "ERROR")["result"] == "failed"
    late = send("recusada depois", "SERVER_ACK")
    assert late["result"] == "sent"
    stored(db, late["message_id"])
    assert texts(db) == ["recusada depois"]

    db.admin.execute(
        "INSERT INTO audit (at, event, token_name, wa_id) VALUES (now(), 'sent', '', %s)", [late["message_id"]]
    )
    for _ in range(2):
        fake.post("messages.update", update({"key": {"id": late["message_id"]}}, "ERROR"))
    stored(db, late["message_id"], "deleted_at IS NOT NULL")
    assert [each.detail["notice"] for each in db.rows("SELECT detail FROM message WHERE kind = 'notice'")] == [
        "not_sent"
    ]
    assert db.value("SELECT event FROM audit") == "failed"


def test_group_history_shows_its_authors_as_unverified(gateway, db):
    gateway.start()
    rows = [record(GROUP, "oi", f"G{n}", name=name) for n, name in enumerate(["Ana", "5541990000002", "Ana"])]
    gateway.evolution.post("messages.set", rows)
    query = "SELECT name, saved_name, jid FROM message JOIN chat ON chat.id = sender_id WHERE name <> '' ORDER BY wa_id"
    wait_for(lambda: len(db.rows(query)) == 3)
    assert [(each.name, each.saved_name) for each in db.rows(query)] == [
        ("Ana", None),
        ("5541990000002", None),
        ("Ana", None),
    ]
    assert BRUNO not in [each.jid for each in db.rows(query)]


@pytest.mark.faults
def test_a_webhook_that_never_arrives_is_reported_until_one_does(gateway, db):
    fake = gateway.evolution
    gateway.start()
    fake.stored.append(record(ANA, "sem webhook", "QUIET"))
    stored(db, "QUIET")
    wait_for(lambda: "RECADO_WEBHOOK_URL" in reported(db, "connected").detail)
    fake.post("messages.upsert", record(ANA, "com webhook"))
    wait_for(lambda: not reported(db, "connected").detail)
