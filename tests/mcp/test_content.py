"""From WhatsApp's protobufs to what an agent reads and finds."""

import itertools
import json
import time
from datetime import datetime

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from recado_core import archive
from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Alias, ChatInfo, Revoke
from recado_gateway.protos import e2e, history, library
from recado_gateway.spool.synthetic_events import library_jid
from tests.fake_whatsapp.crypto import hkdf
from tests.gateway.protobufs import KEYS, NOW, SecretsInMemory, as_message, convert, from_history, live, row, wrapped
from tests.support.reading import hide, said
from tests.support.samples import ANA, BRUNO, BRUNO_LID, GROUP, OWNER, message

SECRET = {"messageContextInfo": {"messageSecret": b"s" * 32}}
BY_ME = {"sender": OWNER, "IsFromMe": True}
DAY = 86_400


def read(mcp_service, chat=ANA, **arguments):
    return said(mcp_service.text("read_messages", chat=chat, **arguments))


def finds(mcp_service, query):
    return len(mcp_service.json("search_messages", query=query)["messages"])


def text(words, **context):
    return {"extendedTextMessage": {"text": words, "contextInfo": context}}


def flow(name, parameters, **fields):
    button = {"name": name, "buttonParamsJSON": json.dumps(parameters)}
    return {"interactiveMessage": {"nativeFlowMessage": {"buttons": [button]}, **fields}}


def sealed(field, label, plain, author, sender, key="targetMessageKey", associated=None, **fields):
    aes = AESGCM(hkdf(b"s" * 32, 32, f"T{author}{sender}{label}".encode()))
    payload = aes.encrypt(bytes(12), plain.SerializeToString(), associated)
    return {field: {key: {"ID": "T"}, "encIV": bytes(12), "encPayload": payload, **fields}}


def test_a_pix_key_and_a_charge_are_read_and_found_whatever_wraps_them(mcp_service, db):
    pix = {
        "type": "pix_static_code",
        "pix_static_code": {"merchant_name": "Ana", "key": "a@x.example", "key_type": "EMAIL"},
    }
    nothing, total = {"value": 0, "offset": 100}, {"value": 150_050, "offset": 100}
    common = {"currency": "BRL", "reference_id": "R1", "type": "physical-goods", "payment_settings": [pix]}
    key = common | {"total_amount": nothing, "order": {"status": "pending"}}
    charge = common | {"total_amount": total, "order": {"items": [{"name": "Aluguel", "amount": total, "quantity": 1}]}}
    db.store(*live(wrapped(flow("payment_info", key), "viewOnceMessage")), *live(flow("review_and_pay", charge)))
    assert read(mcp_service) == [
        r"Ana Souza: [payment] \[Pix Ana a@x.example EMAIL]",
        r"Ana Souza: [payment] \[R1 Pix Ana a@x.example EMAIL total BRL 1500.50 Aluguel BRL 1500.50 ×1]",
    ]
    assert (finds(mcp_service, "pix"), finds(mcp_service, "aluguel 1500")) == (2, 1)


def test_a_menu_marked_view_once_is_read_but_its_view_once_picture_is_not_kept(mcp_service, db):
    rows = {"title": "Opções", "sections": [{"title": "Contas", "rows": [{"title": "2ª via", "id": "r1"}]}]}
    header = {"imageMessage": KEYS | {"viewOnce": True}}
    event = library.Message(Info={"MessageSource": {"Chat": library_jid(ANA)}, "ID": "M"}, IsViewOnce=True)
    event.Message.CopyFrom(as_message(flow("single_select", rows, body={"text": "Escolha"}, header=header)))
    db.store(*convert("Message", event))
    assert read(mcp_service) == [r"Ana Souza: [business message] Escolha ⏎ \[Opções Contas 2ª via]"]
    assert db.value("SELECT count(*) FROM attachment") == 0


def test_a_filled_in_form_shows_its_answers_and_a_catalogue_says_where_it_is(mcp_service, db):
    answers = json.dumps({"flow_token": "t0ken", "bairro": "Batel", "quartos": 2})
    db.store(
        *live({"interactiveResponseMessage": {"nativeFlowResponseMessage": {"paramsJSON": answers}}}),
        *live({"interactiveMessage": {"shopStorefrontMessage": {"ID": "1"}}}),
    )
    assert read(mcp_service) == [
        "Ana Souza: bairro: Batel ⏎ quartos: 2",
        "Ana Souza: [business message · more on the phone]",
    ]


def test_a_lead_keeps_its_ad_through_an_edit_and_loses_it_with_a_deletion(mcp_service, db):
    ad = {"title": "Apto no Batel]", "body": "2 quartos", "sourceURL": "https://x.example/1"}
    db.store(*live(text("quero saber mais", externalAdReply=ad), id="T"))
    label = r'[from the ad "Apto no Batel\] ⏎ 2 quartos ⏎ https://x.example/1"]'
    assert read(mcp_service) == [f"Ana Souza: {label} quero saber mais"]
    change = {"type": "MESSAGE_EDIT", "key": {"ID": "T"}, "editedMessage": {"conversation": "aceita pet?"}}
    db.store(*live({"protocolMessage": change}, at=NOW))
    assert (read(mcp_service), finds(mcp_service, "batel pet")) == ([f"Ana Souza: {label} aceita pet? (edited)"], 1)
    db.store(Revoke(chat=ANA, target="T", at=NOW))
    assert (read(mcp_service), finds(mcp_service, "batel")) == (["Ana Souza: [deleted message]"], 0)


def test_a_communitys_encrypted_comments_and_reactions_are_opened(mcp_service, db):
    secrets, by_bruno = SecretsInMemory(), {"chat": GROUP, "sender": BRUNO_LID, "SenderAlt": BRUNO}
    announcement = row({"conversation": "sem água"} | SECRET, id="T", participant=ANA, at=NOW - 9 * DAY)
    db.store(*from_history(announcement, secrets=secrets, chat=GROUP))
    comment = sealed("encCommentMessage", "Enc Comment", as_message("até quando?"), ANA, BRUNO_LID)
    reaction = sealed("encReactionMessage", "Enc Reaction", e2e.ReactionMessage(text="😮"), ANA, BRUNO_LID)
    db.store(*live(comment, secrets, **by_bruno), *live(reaction, secrets, **by_bruno), *live(comment, **by_bruno))
    assert read(mcp_service, GROUP) == [
        "Ana Souza: sem água [reactions: 😮 Bruno Lima]",
        'Bruno Lima: [reply to #1 Ana Souza · "sem água"] até quando?',
        'Bruno Lima: [reply to #1 Ana Souza · "sem água"] [message that could not be decrypted · see it on the phone]',
    ]


@pytest.mark.parametrize("is_bare", [False, True])
def test_an_event_is_in_the_owners_zone_and_follows_its_edits(mcp_service, db, is_bare):
    def change(at, **event):
        plain = e2e.EventMessage(**event) if is_bare else as_message({"eventMessage": event})
        db.store(
            *live(sealed("secretEncryptedMessage", "Event Edit", plain, ANA, ANA, secretEncType=1), secrets, at=at)
        )
        return read(mcp_service)[0]

    secrets, start = SecretsInMemory(), int(datetime.fromisoformat("2027-01-06 22:00-03:00").timestamp())
    db.store(
        *live(
            {"eventMessage": {"name": "Reunião", "startTime": start, "endTime": start + 3600}} | SECRET, secrets, id="T"
        )
    )
    assert read(mcp_service) == ["Ana Souza: [event · 2027-01-06 22:00 → 23:00] Reunião"]
    assert (
        change(NOW, name="Reunião", startTime=start + DAY) == "Ana Souza: [event · 2027-01-07 22:00] Reunião (edited)"
    )
    assert change(NOW + 1, isCanceled=True) == "Ana Souza: [event · cancelled · 2027-01-07 22:00] Reunião (edited)"


def test_a_poll_is_edited_and_an_event_answered(mcp_service, db):
    def poll(name):
        return {"pollCreationMessageV3": {"name": name, "options": [{"optionName": "sim"}]}}

    secrets, going = SecretsInMemory(), e2e.EventResponseMessage(response="GOING")
    db.store(*live(poll("Sábado?") | SECRET, secrets, id="T"))
    change = sealed("secretEncryptedMessage", "Poll Edit", as_message(poll("Domingo?")), ANA, ANA, secretEncType=4)
    about = {"key": "eventCreationMessageKey", "associated": f"T\0{ANA}".encode()}
    reply = sealed("encEventResponseMessage", "Event Response", going, ANA, ANA, **about)
    db.store(*live(change, secrets), *live(reply, secrets))
    first, second = read(mcp_service)
    assert first == "Ana Souza: [poll] Domingo? ⏎ sim (edited)" and second.endswith("[is going]")


def private_reply():
    quote = {"stanzaID": "G", "participant": ANA, "remoteJID": GROUP, "quotedMessage": {"conversation": "biópsia"}}
    return live(text("sinto muito", **quote), **BY_ME)


@pytest.mark.parametrize("order", ["original first", "reply first", "no original"])
def test_a_private_reply_shows_the_groups_text_only_to_those_who_see_the_group(mcp_service, db, order):
    original = [] if order == "no original" else [message(GROUP, "biópsia", sender=ANA, id="G", at=NOW - 9)]
    for events in (private_reply(), original)[:: 1 if order == "reply first" else -1]:
        db.store(*events)
    assert "biópsia" in read(mcp_service)[0]
    assert "biópsia" not in str(mcp_service.json("read_messages", token=mcp_service.new_token(reads=[ANA])))
    hide(db, GROUP)
    assert read(mcp_service) == ["me: [reply to Ana Souza, as the replier quotes it] sinto muito"]
    assert "biópsia" not in str(mcp_service.json("read_messages", chat=ANA))


@pytest.mark.parametrize("has_original", [False, True])
@pytest.mark.parametrize("is_before", [False, True])
@pytest.mark.parametrize("end", ["deletion", "timer", "forgetting"])
def test_a_private_replys_copy_does_not_outlive_its_original(db, has_original, is_before, end):
    def original():
        timer = {"expires_in": 60} if end == "timer" else {}
        db.store(*[message(GROUP, "biópsia", sender=ANA, id="G", at=NOW - 9, **timer)][:has_original])
        if end == "deletion":
            db.store(Revoke(chat=GROUP, sender=ANA, target="G", at=NOW))
        elif end == "timer":
            db.store(ChatInfo(jid=GROUP, at=NOW, timer=60))
        else:
            archive.forget(db.admin, db.value("SELECT id FROM chat WHERE is_group"))

    for step in (original, lambda: db.store(*private_reply()))[:: 1 if is_before else -1]:
        step()
    assert db.rows("SELECT text FROM message WHERE message::text LIKE '%%biópsia%%'") == []


def test_a_slow_clock_changes_no_time_and_erases_nothing(mcp_service, db):
    now = int(time.time())  # months after the arrival that the converter is told of
    db.store(*live("pode?", at=now - 60, **BY_ME), *live(text("pode", expiration=DAY), at=now - 30))
    assert read(mcp_service, after="1h") == ["me: pode?", "Ana Souza: pode"]


def test_a_history_row_with_an_impossible_time_takes_its_neighbours():
    def times(*claimed, **conversation):
        return [(it.text, it.at) for it in from_history(*(row(str(at), at=at) for at in claimed), **conversation)]

    future, old = NOW + 20 * 365 * DAY, NOW - 200 * DAY
    assert times(future, old + 9, 0, old) == [
        (str(old), old),
        ("0", old),
        (str(old + 9), old + 9),
        (str(future), old + 9),
    ]
    assert times(old, future) == [(str(future), old), (str(old), old)]
    assert times(future, conversationTimestamp=old) == [(str(future), old)]
    assert times(old * 1000, NOW + 2 * DAY) == [(str(old * 1000), old), (str(NOW + 2 * DAY), NOW + 2 * DAY)]


def ringing(call_id, at):
    meta = {"callCreator": library_jid(ANA), "callID": call_id, "timestamp": at}
    return convert("CallOffer", library.CallOffer(basicCallMeta=meta))


def logged(call_id, start, result, seconds=0):
    record = {"callID": call_id, "callCreatorJID": ANA, "isIncoming": True, "callResult": result, "duration": seconds}
    sync = history.HistorySync(syncType="NON_BLOCKING_DATA", callLogRecords=[record | {"startTime": start}])
    return convert("HistorySync", library.HistorySync(Data=sync))


@pytest.mark.parametrize("unit", [1, 1000, 10**6])
def test_a_logged_call_keeps_its_day_in_any_unit(unit):
    assert logged("C", (NOW - 200 * DAY) * unit, "MISSED")[0].at == NOW - 200 * DAY


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_call_reported_three_ways_is_one_answered_call(mcp_service, db, order):
    start, in_chat = NOW - 900, {"callLogMesssage": {"callOutcome": "CONNECTED", "durationSecs": 600}}
    reports = [
        ringing("C", start),
        logged("C", start * 1000, "CONNECTED", 600),
        from_history(row(in_chat, at=start + 2)),
    ]
    for index in order * 2:
        db.store(*reports[index])
    assert read(mcp_service) == ["Ana Souza: [call 10:00 · answered]"]
    assert mcp_service.json("list_follow_ups", who="waiting_for_me", days=3650)["follow_ups"] == []


def test_two_calls_in_one_minute_stay_two(mcp_service, db):
    rows = from_history(*(row(messageStubType="CALL_MISSED_VOICE", at=NOW - ago) for ago in (60, 90)))
    db.store(*rows, *logged("C", NOW - 91, "MISSED"), *logged("D", NOW - 61, "MISSED"))
    assert read(mcp_service) == ["Ana Souza: [call · missed]"] * 2


def test_a_merge_keeps_the_report_that_knows_how_a_call_ended(mcp_service, db):
    for chat, outcome in ((BRUNO_LID, "incoming"), (BRUNO, "answered")):
        db.store(message(chat, "", id="C", kind="call", detail={"outcome": outcome}))
    db.store(Alias(phone=BRUNO, lid=BRUNO_LID))
    assert read(mcp_service, BRUNO) == ["Bruno Lima: [call · answered]"]


def test_the_repeated_hour_is_told_apart_and_a_period_in_it_takes_both_passes(mcp_service, db):
    def times(**period):
        return [
            line[12:].split("]")[0]
            for line in mcp_service.text("read_messages", chat=ANA, **period).splitlines()
            if line[0] == "["
        ]

    choose_preferences(db.admin, {"timezone": "America/New_York"})
    moments = ["00:30-04:00", "01:10-04:00", "01:50-04:00", "01:10-05:00", "02:00-05:00"]
    db.store(*(message(at=int(datetime.fromisoformat(f"2026-11-01 {each}").timestamp())) for each in moments))
    assert times() == ["00:30", *moments[1:4], "02:00"]
    assert times(after="2026-11-01 01:05", before="2026-11-01 01:15") == moments[1:4]
    assert times(after="2026-11-01 01:05-05:00", before="2026-11-01 01:15-05:00") == ["01:10-05:00"]


def test_a_message_that_comes_after_its_timer_still_counts_in_follow_ups(mcp_service, db):
    bot = "551140040000@s.whatsapp.net"
    menu = {"buttonsMessage": {"contentText": "menu", "contextInfo": {"expiration": 1}}}
    db.store(*live("oi", at=NOW - DAY, **BY_ME), *live(text("orçamento?", expiration=1)), *live(menu, chat=bot))
    assert (read(mcp_service), finds(mcp_service, "orçamento")) == (["me: oi", "Ana Souza: [disappeared]"], 0)
    listed = {
        who: [each["chat"]["jid"] for each in mcp_service.json("list_follow_ups", who=who, days=3650)["follow_ups"]]
        for who in ("waiting_for_me", "gone_quiet")
    }
    assert listed == {"waiting_for_me": [ANA], "gone_quiet": []}


def keep(kind, at):
    return live({"keepInChatMessage": {"key": {"ID": "T"}, "keepType": kind}}, at=at, **BY_ME)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_latest_keep_wins_in_any_order(mcp_service, db, order):
    steps = [
        live(text("senha 42", expiration=9), id="T"),
        keep("UNDO_KEEP_FOR_ALL", NOW - 1),
        keep("KEEP_FOR_ALL", NOW),
    ]
    for index in order:
        db.store(*steps[index])
    assert (read(mcp_service), finds(mcp_service, "senha")) == (["Ana Souza: senha 42"], 1)


def test_history_says_what_is_kept_and_brings_back_what_had_disappeared(mcp_service, db):
    def synced(kind):
        return from_history(row("senha 42", id="T", ephemeralDuration=9, keepInChat={"keepType": kind}))

    db.store(*synced("UNDO_KEEP_FOR_ALL"))
    db.admin.execute("DELETE FROM expired_content")
    assert read(mcp_service) == ["Ana Souza: [disappeared]"]
    db.store(*synced("KEEP_FOR_ALL"))
    assert read(mcp_service) == ["Ana Souza: senha 42"]
