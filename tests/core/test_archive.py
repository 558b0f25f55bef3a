import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recado_core import archive
from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Alias, ChatInfo, Contact, Edit, Quote, Reaction, Revoke, Unreadable
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, GROUP, attachment, message, voice_note

NOW = int(time.time())
SAME_ANA = Alias(phone=ANA, lid=ANA_LID)


def texts(db):
    return [row.text for row in db.rows("SELECT text FROM message ORDER BY at, id")]


def forget(db, jid):
    worker = db.connect("worker")
    with archive.writing(worker):
        return archive.forget(worker, db.value("SELECT chat_id FROM address WHERE jid = %s", [jid]))


def test_a_message_that_comes_again_is_stored_once(db):
    hello = message()
    assert (db.store(hello, hello), db.store(hello)) == (1, 0)
    assert db.value("SELECT message_count FROM chat") == 1


def test_a_nul_is_dropped_and_its_batch_commits(db):
    db.store(
        message(text="a\0b", kind="document", detail={"k\0": "v\0"}, attachment=attachment(file_name="c\0d")),
        Contact(jid=ANA, at=NOW, push_name="e\0f"),
    )
    assert db.rows("SELECT text, detail, file_name, name FROM message, attachment, chat") == [
        ("ab", {"k": "v"}, "cd", "ef")
    ]


def test_the_real_message_replaces_its_placeholder_under_the_same_number(db):
    db.store(message(id="X", kind="undecryptable", text=""))
    before = db.rows("SELECT id, change FROM message")[0]
    db.store(voice_note(id="X"))
    db.store(message(id="X", kind="undecryptable", text=""))
    (after,) = db.rows("SELECT id, change, kind, state FROM message JOIN attachment ON message_id = id")
    assert (after.id, after.kind, after.state) == (before.id, "voice", "waiting") and after.change > before.change


def test_view_once_keeps_no_key_and_no_text(db):
    db.store(message(kind="view_once", text="caption", attachment=attachment()))
    assert texts(db) == [""] and not db.rows("SELECT * FROM attachment")


def test_a_deletion_takes_the_text_the_key_and_every_quotation(db):
    db.store(message(id="R1", text="reply", from_me=True, quote=Quote(id="X", sender=ANA, text="secret")))
    db.store(message(id="X", text="secret", kind="photo", attachment=attachment(media_type="image")))
    db.store(Revoke(chat=ANA, target="X", at=NOW))
    db.store(message(id="R2", text="late reply", quote=Quote(id="X", text="secret")))
    db.store(Edit(chat=ANA, target="X", at=NOW + 1, text="secret again"))
    assert "secret" not in str(db.rows("SELECT * FROM message") + db.rows("SELECT * FROM amendment"))
    assert not db.rows("SELECT * FROM attachment")


@pytest.mark.parametrize("chat", [ANA, GROUP])
def test_nobody_changes_what_another_wrote(db, chat):
    db.store(message(chat, "mine", id="A", from_me=True), message(GROUP, "Bruno's", id="B", sender=BRUNO))
    for target in "AB":
        by_ana = {"chat": chat, "sender": ANA, "target": target, "at": NOW}
        db.store(Edit(**by_ana, text="forged"), Revoke(**by_ana))
    assert texts(db) == ["mine", "Bruno's"]


def test_an_admin_deletes_only_while_an_admin_and_never_edits(db):
    db.store(*(message(GROUP, name, id=name, sender=BRUNO) for name in "ABC"))
    db.store(ChatInfo(jid=GROUP, at=0, promoted=[ANA]), ChatInfo(jid=GROUP, at=NOW + 5, demoted=[ANA]))
    by_ana = {"chat": GROUP, "sender": ANA}
    db.store(Revoke(**by_ana, target="A", at=NOW), Revoke(**by_ana, target="B", at=NOW + 9))
    db.store(Edit(**by_ana, target="C", at=NOW, text="forged"))
    assert texts(db) == ["", "B", "C"]


def test_an_edit_that_cannot_be_read_marks_the_original(db):
    db.store(message(id="X", text="old"), Edit(chat=ANA, target="X", at=NOW))
    assert db.rows("SELECT text, edit_unreadable FROM message") == [("old", True)]


def test_a_late_alias_joins_two_chats_and_keeps_their_numbers(db):
    db.store(message(ANA, "a", id="A"), message(ANA_LID, "b"), message(ANA_LID, "a", id="A"))
    db.store(Contact(jid=ANA_LID, at=NOW, saved_name="Ana Souza"), ChatInfo(jid=ANA_LID, at=NOW, locked=True))
    db.store(SAME_ANA)
    assert db.rows("SELECT jid, name, hidden, message_count FROM chat") == [(ANA, "Ana Souza", True, 2)]
    assert db.rows("SELECT id, text FROM message ORDER BY id") == [(1, "a"), (2, "b")]


def test_a_late_alias_rewrites_none_of_a_busy_group_members_messages(db):
    db.store(message(ANA), *(message(GROUP, sender=ANA_LID) for _ in range(3)))
    versions = "SELECT xmin FROM message WHERE sender_id <> chat_id ORDER BY id"
    before = db.rows(versions)
    db.store(SAME_ANA)
    assert db.rows(versions) == before
    assert db.rows("SELECT DISTINCT jid FROM message JOIN chat ON chat.id = sender_id") == [(ANA,)]


def test_a_push_name_never_replaces_a_saved_name_or_a_later_one(db):
    db.store(Contact(jid=ANA, at=NOW, push_name="new"))
    db.store(Contact(jid=ANA, at=NOW - 9, push_name="old"))
    assert db.value("SELECT name FROM chat") == "new"
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=ANA, at=NOW + 1, push_name="newer"))
    assert db.value("SELECT name FROM chat") == "Ana Souza"


def test_a_notice_does_not_make_a_chat_recent(db):
    db.store(message(at=NOW - 99), message(kind="notice", at=NOW))
    assert db.value("SELECT last_at FROM chat").timestamp() == NOW - 99


def test_a_chat_unhidden_by_the_owner_stays_so(db):
    db.store(ChatInfo(jid=ANA, at=NOW, locked=True))
    db.admin.execute("UPDATE chat SET hidden = false")
    db.store(ChatInfo(jid=ANA, at=NOW + 1, locked=True))
    assert db.value("SELECT hidden FROM chat") is False


def test_nothing_brings_back_someone_forgotten(db):
    old = [message(ANA, "direct", at=NOW - 9), message(GROUP, "in a group", sender=ANA, at=NOW - 9)]
    quoting = message(GROUP, "Bruno", sender=BRUNO, at=NOW - 8, quote=Quote(id="Q", sender=ANA, text="quoted"))
    name = Contact(jid=ANA, at=0, saved_name="Ana Souza")
    db.store(*old, quoting, name, message(ANA_LID, "by LID", at=NOW - 9), Unreadable(reason="r", chat=ANA))
    assert forget(db, ANA) == 2
    db.store(*old, name, SAME_ANA, Unreadable(reason="r", chat=ANA))
    assert db.rows("SELECT text, quote_text FROM message") == [("Bruno", None)]
    assert not db.rows("SELECT * FROM chat WHERE name IS NOT NULL") + db.rows("SELECT * FROM dead_letter")
    assert db.store(message(ANA, "writes again", at=int(time.time()) + 5)) == 1


def test_what_is_older_than_the_retention_is_not_stored_again(db):
    vanished = message(at=NOW - 100, expires_in=60)
    choose_preferences(db.admin, {"keep_disappearing": True, "message_retention_days": 1})
    assert (db.store(vanished), db.store(message(at=NOW - 2 * 86400))) == (1, 0)


def test_an_event_that_postgres_refuses_is_a_dead_letter_alone(db):
    db.admin.execute("ALTER TABLE message ADD CHECK (text <> 'poison')")
    assert db.store(message(text="a"), message(text="poison"), message(text="b")) == 2
    assert db.rows("SELECT reason FROM dead_letter") == [("CheckViolation",)]


STORY = [
    SAME_ANA,
    Alias(phone=BRUNO, lid=BRUNO_LID),
    message(ANA, "one", id="1", at=NOW - 90),
    message(ANA_LID, "one", id="1", at=NOW - 90),
    Edit(chat=ANA_LID, target="1", at=NOW - 80, text="uno"),
    Edit(chat=ANA, target="1", at=NOW - 70, text="um"),
    message(ANA_LID, "two", id="2", at=NOW - 60, from_me=True),
    Reaction(chat=ANA, target="2", at=NOW - 50, emoji="👍"),
    Reaction(chat=ANA_LID, target="2", at=NOW - 40, emoji="❤"),
    message(ANA, "", id="3", at=NOW - 30, kind="undecryptable"),
    message(ANA_LID, "three", id="3", at=NOW - 30, quote=Quote(id="1", text="one")),
    message(GROUP, "four", id="4", at=NOW - 20, sender=BRUNO_LID),
    message(GROUP, "four", id="4", at=NOW - 20, sender=BRUNO),
    ChatInfo(jid=GROUP, at=0, promoted=[ANA]),
    Revoke(chat=GROUP, target="4", at=NOW - 10, sender=ANA_LID),
]


@settings(max_examples=40)
@given(st.permutations(STORY), st.lists(st.sampled_from(STORY), max_size=3), st.integers(1, 5))
def test_order_repeats_and_batch_size_make_no_difference(db, events, repeats, size):
    db.admin.execute("TRUNCATE chat, message CASCADE")
    events = events + repeats
    for start in range(0, len(events), size):
        db.store(*events[start : start + size])
    assert db.rows("SELECT wa_id, text, quote_text, deleted_at IS NOT NULL FROM message ORDER BY at") == [
        ("1", "um", None, False),
        ("2", "two", None, False),
        ("3", "three", None, False),
        ("4", "", None, True),
    ]
    assert db.rows("SELECT target, emoji FROM reaction") == [("2", "❤")]
    assert db.rows("SELECT jid, message_count FROM chat ORDER BY jid") == [(GROUP, 1), (ANA, 3), (BRUNO, 0)]
    assert not db.rows("SELECT * FROM amendment") + db.rows("SELECT * FROM dead_letter")
