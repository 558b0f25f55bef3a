"""Who wrote what, where: addresses, names, amendments, groups and the shape of history."""

import pytest

from recado_core.events import Alias, ChatInfo, Contact, Edit, HistoryProgress, Reaction, Revoke
from recado_gateway.message_secrets import StoredSecrets
from recado_gateway.protos import history, library
from recado_gateway.spool.synthetic_events import library_jid
from tests.gateway.protobufs import NOW, convert, edit, from_history, live, of_type, only, row, sealed_edit
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, GROUP, OWNER, OWNER_LID

AT = NOW - 5
SECRET = b"s" * 32
WITH_SECRET = {"conversation": "às 15h", "messageContextInfo": {"messageSecret": SECRET}}


def test_a_message_tells_of_its_senders_two_addresses_and_name():
    alias, contact, message = live("oi", chat=ANA_LID, SenderAlt=ANA, name="Aninha")
    assert (alias, contact) == (Alias(phone=ANA, lid=ANA_LID), Contact(jid=ANA_LID, at=AT, push_name="Aninha"))
    assert (message.chat, message.from_me, message.at, message.origin) == (ANA_LID, False, AT, "live")


def test_the_owners_message_never_names_the_chat_after_the_owner():
    about = {"sender": OWNER_LID, "SenderAlt": OWNER, "IsFromMe": True, "name": "Marina"}
    alias, message = live("oi", chat=ANA_LID, RecipientAlt=ANA, **about)
    assert alias == Alias(phone=ANA, lid=ANA_LID) and message.from_me
    assert not of_type(from_history(row("oi", from_me=True, pushName="Marina")), "contact")


@pytest.mark.parametrize("chat", ["status@broadcast", "120363000000000009@newsletter"])
def test_status_updates_and_channels_stay_out(chat):
    assert live("veja", chat=chat, sender=ANA, name="Ana") == from_history(row("veja"), chat=chat) == []


def test_a_broadcast_lists_message_belongs_in_each_persons_chat():
    chat = "1700000000@broadcast"
    assert only(live("promoção", chat=chat, sender=ANA)).chat == ANA
    assert only(from_history(row("promoção", participant=ANA), chat=chat)).chat == ANA
    recipients = [{"PN": library_jid(ANA)}, {"LID": library_jid(BRUNO_LID)}]
    mine = live("novidade", chat=chat, sender=OWNER, IsFromMe=True, BroadcastRecipients=recipients)
    assert [message.chat for message in mine] == [ANA, BRUNO_LID]


def test_edits_deletions_and_reactions_name_their_own_author_whatever_their_key_claims():
    by_bruno, key = {"chat": GROUP, "sender": BRUNO}, {"ID": "T", "fromMe": True, "participant": ANA}
    assert live(edit("T", "novo"), **by_bruno) == [Edit(**by_bruno, at=AT, target="T", text="novo")]
    assert live({"protocolMessage": {"type": "REVOKE", "key": key}}, **by_bruno) == [
        Revoke(**by_bruno, at=AT, target="T")
    ]
    assert live({"reactionMessage": {"key": key, "text": "👍"}}, **by_bruno) == [
        Reaction(**by_bruno, at=AT, target="T", emoji="👍")
    ]


@pytest.mark.parametrize(("author", "editor"), [(ANA, ANA), (ANA_LID, ANA_LID), (ANA, ANA_LID)])
def test_an_encrypted_edit_is_opened_under_any_spelling_and_after_a_restart(tmp_path, author, editor):
    live(WITH_SECRET, StoredSecrets(tmp_path), id="T")
    live(
        {**WITH_SECRET, "messageContextInfo": {"messageSecret": bytes(32)}}, StoredSecrets(tmp_path), id="T", chat=BRUNO
    )
    events = live(sealed_edit("T", "às 16h", SECRET, author, editor), StoredSecrets(tmp_path), chat=ANA_LID)
    assert only(events, "edit").text == "às 16h"


def test_the_owners_encrypted_edit_of_a_message_from_history_is_opened(tmp_path):
    secrets = StoredSecrets(tmp_path)
    from_history(row("às 15h", id="T", from_me=True, messageSecret=SECRET), secrets=secrets)
    events = live(sealed_edit("T", "às 16h", SECRET, OWNER_LID, OWNER_LID), secrets, sender=OWNER, IsFromMe=True)
    assert only(events, "edit").text == "às 16h"


def test_an_edit_that_cannot_be_opened_still_marks_its_target():
    assert live(sealed_edit("T", "às 16h", SECRET, ANA, ANA)) == [Edit(chat=ANA, at=AT, target="T", text=None)]


def test_the_disappearing_timer_is_learned_from_settings_messages_and_history():
    setting = live({"protocolMessage": {"type": "EPHEMERAL_SETTING", "ephemeralExpiration": 0}})
    assert only(setting, "chat").timer == 0 and only(setting).detail == {"notice": "timer", "seconds": 0}
    context = {"expiration": 604_800, "ephemeralSettingTimestamp": NOW - 99}
    expected = ChatInfo(jid=ANA, at=NOW - 99, timer=604_800)
    assert only(live({"extendedTextMessage": {"text": "oi", "contextInfo": context}}), "chat") == expected
    assert from_history(ephemeralExpiration=604_800, ephemeralSettingTimestamp=NOW - 99) == [expected]


def test_history_comes_out_oldest_first_even_within_a_second():
    rows = [row("d", at=30), row("c", at=20), row("b", at=20), row("a", at=10)]
    assert [message.text for message in from_history(*rows)] == ["a", "b", "c", "d"]


def test_a_locked_chat_is_announced_before_its_messages():
    first, message = from_history(row("oi"), locked=True)
    assert first.locked and message.origin == "history"


def test_history_gives_a_groups_subject_admins_senders_and_reactions():
    reactions = [{"key": {"participant": BRUNO}, "text": "❤️", "senderTimestampMS": AT * 1000}]
    members = [{"userJID": ANA, "rank": "ADMIN"}, {"userJID": BRUNO}]
    first = row("oi", id="T", participant=ANA_LID, pushName="Aninha", reactions=reactions)
    info, listed, message, reaction, contact = from_history(first, chat=GROUP, name="Obra", participant=members)
    assert (info.subject, info.promoted, message.sender) == ("Obra", [ANA], ANA_LID)
    assert listed.everyone == [ANA, BRUNO]
    assert reaction == Reaction(chat=GROUP, sender=BRUNO, at=AT, target="T", emoji="❤️")
    assert contact == Contact(jid=ANA_LID, at=AT, push_name="Aninha")


def test_in_history_an_edit_stands_for_its_original_and_a_deletion_leaves_its_mark():
    message, change = from_history(row(edit("T", "novo")))
    assert (message.id, message.text, change.target) == ("T", "novo", "T")
    message, deletion = from_history(row("não devia estar aqui", id="D", messageStubType="REVOKE"))
    assert (message.id, message.text, deletion.type, deletion.target) == ("D", "", "revoke", "D")


@pytest.mark.parametrize(
    ("stub", "parameters", "expected"),
    [
        ("CIPHERTEXT", [], [("undecryptable", "", None)]),
        ("FUTUREPROOF", [], [("unknown", "", {"type": "futureproof"})]),
        ("CALL_MISSED_VIDEO", [], [("call", "", {"video": 1, "outcome": "missed"})]),
        ("GROUP_CHANGE_SUBJECT", ["Obra"], [("notice", "Obra", {"notice": "subject"})]),
        ("GROUP_PARTICIPANT_ADD", [f'{{"id":"{ANA_LID}"}}'], [("notice", "@100000000000001", {"notice": "added"})]),
        ("CHANGE_EPHEMERAL_SETTING", ["86400"], [("notice", "", {"notice": "timer", "seconds": 86_400})]),
        ("E2E_ENCRYPTED", [], []),
    ],
)
def test_history_rows_without_content_are_labelled(stub, parameters, expected):
    events = from_history(row(messageStubType=stub, messageStubParameters=parameters), chat=GROUP)
    assert [(event.kind, event.text, event.detail) for event in events] == expected


def test_a_blob_tells_of_pairs_names_calls_and_progress():
    sync = history.HistorySync(
        syncType="FULL",
        progress=40,
        phoneNumberToLidMappings=[{"pnJID": ANA, "lidJID": ANA_LID}],
        pushnames=[{"ID": ANA, "pushname": "Aninha"}, {"ID": BRUNO, "pushname": "-"}],
        inlineContacts=[{"pnJID": BRUNO, "fullName": "Bruno Lima"}],
        callLogRecords=[
            {
                "callID": "C",
                "callCreatorJID": OWNER,
                "participants": [{"userJID": ANA}],
                "duration": 61,
                "startTime": AT,
            }
        ],
    )
    *people, call, progress = convert("HistorySync", library.HistorySync(Data=sync))
    assert people == [
        Alias(phone=ANA, lid=ANA_LID),
        Contact(jid=ANA, at=0, push_name="Aninha"),
        Contact(jid=BRUNO, at=0, saved_name="Bruno Lima"),
    ]
    assert (call.chat, call.from_me, call.detail) == (ANA, True, {"outcome": "answered", "seconds": 61})
    assert progress == HistoryProgress(phase="full", percent=40)


def test_a_group_change_that_comes_twice_is_one_notice_and_leaving_ends_being_an_admin():
    change = library.GroupInfoEvent(
        JID=library_jid(GROUP), Sender=library_jid(ANA), Timestamp=AT, Leave=[library_jid(ANA)]
    )
    info, notice, members = convert("GroupInfoEvent", change)
    assert members.left == [ANA]
    assert (info.demoted, notice.detail, notice.mentions) == ([ANA], {"notice": "left"}, [ANA])
    assert only(convert("GroupInfoEvent", change)).id == notice.id
