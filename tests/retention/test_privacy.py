"""Export, forgetting and expiry."""

import json
import os
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Alias, ChatInfo, Contact, Edit, Quote, Reaction, Revoke, Unreadable
from recado_worker.retention.expiry import HANDLERS
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP, attachment, message, voice_note
from tests.support.waiting import wait_for

NOW, DAY = int(time.time()) - 10, 86_400
ANA_WITHOUT_NINE = "554190000001@s.whatsapp.net"
SOUND = b"OggS hers"
HERS = [
    Contact(jid=ANA, at=0, saved_name="Ana Marcada"),
    message(ANA, "marcada um", id="A", at=NOW),
    message(ANA, "marcada dois", from_me=True, at=NOW),
    voice_note(ANA, SOUND, at=NOW),
    message(GROUP, "marcada três", sender=ANA, id="G", at=NOW),
    Edit(chat=ANA, target="absent", text="marcada quatro", at=NOW),
    Reaction(chat=GROUP, sender=ANA, target="R", emoji="👍", at=NOW),
    Unreadable(reason="DecodeError", chat=ANA, payload=b"marcada cinco"),
]
OTHERS = [
    message(BRUNO, "do Bruno", at=NOW),
    message(GROUP, "no grupo", id="R", sender=BRUNO, at=NOW, quote=Quote(id="old", sender=ANA, text="marcada seis")),
]


@pytest.fixture
def her_file(archive_services, db):
    db.store(*HERS, *OTHERS, ChatInfo(jid=GROUP, at=0, subject="Obra"))
    archive_services.record_send(ANA, "marcada sete")
    db.admin.execute("INSERT INTO do_not_contact (entry, reason) VALUES (%s, 'marcada oito')", [ANA])
    return archive_services.add_file(SOUND, "marcada nove")


def test_an_export_holds_all_on_the_person_and_nothing_of_others(archive_services, db, her_file, tmp_path):
    db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [ANA])
    db.admin.execute("UPDATE file SET is_uncertain = true")
    archive_services.run("export", "ana", "-o", tmp_path)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(path) as export:
        readable, text = export.read("messages.txt").decode(), export.read("data.json").decode()
        (voice,) = (it for it in json.loads(text)["messages"] if it["kind"] == "voice")
        assert export.read(voice["file"]) == SOUND and voice["transcript_uncertain"]
    for word in ("um", "dois", "três", "sete", "oito", "nove"):
        assert f"marcada {word}" in readable and f"marcada {word}" in text
    assert "marcada quatro" in text and "marcada seis" in text and "👍" in text and "DecodeError" in text
    assert "do Bruno" not in readable + text and "no grupo" not in readable + text


def test_forgetting_empties_every_store_and_says_what_went(archive_services, db, her_file):
    assert "--yes" in archive_services.refusal("forget", "ana") and her_file.exists()
    archive_services.finished(
        archive_services.console.api.post(
            "/imports", content="13/03/2025 14:30 - Ana Marcada: a\n13/03/2025 14:30 - B: b"
        ).json()
    )
    assert archive_services.transfers()
    printed = archive_services.run("forget", "ana", "--yes")
    assert "3 messages of the chat, 1 in groups and 1 files" in printed and "1 set-aside" in printed
    assert archive_services.tables_holding("marcada") == []
    assert archive_services.texts() == ["do Bruno", "no grupo"]
    assert not her_file.exists() and archive_services.transfers() == []
    assert db.rows("SELECT entry FROM do_not_contact") == [(ANA,)]
    assert db.value("SELECT count(*) FROM audit WHERE is_attempt") == 1
    assert db.rows("SELECT kind FROM job WHERE kind IN ('download', 'transcribe')") == []


def test_no_history_import_merge_or_number_variant_brings_them_back(archive_services, db, her_file):
    archive_services.run("forget", "ana", "--yes")
    db.store(*HERS, message(ANA_WITHOUT_NINE, "marcada", at=NOW), message(ANA_LID, "marcada", at=NOW))
    db.store(Alias(phone=ANA_WITHOUT_NINE, lid=ANA_LID))
    lines = "13/03/2025 14:30 - Ana Marcada: marcada\n13/03/2025 14:30 - Marina: {}\n"
    archive_services.run("import", archive_services.write("chat.txt", lines.format("marcada")), "--chat", ANA)
    archive_services.run("import", archive_services.write("WhatsApp Chat with Obra.txt", lines.format("minha")))
    assert archive_services.texts() == ["minha", "do Bruno", "no grupo"]
    assert archive_services.tables_holding("marcada") == []
    db.store(message(ANA, "de novo", at=int(time.time()) + 5))
    assert archive_services.texts()[-1] == "de novo"


def test_a_variant_first_learned_with_its_lid_inherits_the_tombstone(archive_services, db):
    db.store(message(ANA, "um", at=NOW), message(ANA_LID, "dois", at=NOW))
    archive_services.run("forget", ANA, "--yes")
    db.store(Alias(phone=ANA_WITHOUT_NINE, lid=ANA_LID))
    assert archive_services.texts() == []


def test_a_landline_is_not_forgotten_with_the_mobile_that_resembles_it(archive_services, db):
    db.store(message("5541933334444@s.whatsapp.net", "celular"), message("554133334444@s.whatsapp.net", "fixo"))
    archive_services.run("forget", "5541933334444", "--yes")
    assert archive_services.texts() == ["fixo"]


def test_a_large_chat_is_removed_in_many_short_transactions(archive_services, db):
    db.store(*(message(ANA, at=NOW - age) for age in range(1600)))
    db.admin.execute(
        """CREATE TABLE removals (transaction xid8); GRANT INSERT ON removals TO recado_worker;
           CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
           AS $$ BEGIN INSERT INTO removals VALUES (pg_current_xact_id()); RETURN NULL; END $$;
           CREATE TRIGGER note AFTER DELETE ON message FOR EACH ROW EXECUTE FUNCTION note()"""
    )
    archive_services.run("forget", ANA, "--yes")
    assert sorted(row.count for row in db.rows("SELECT count(*) FROM removals GROUP BY transaction")) == [
        100,
        *[500] * 3,
    ]


def test_disappearing_messages_go_when_their_time_is_up_unless_kept(archive_services, db):
    choose_preferences(db.admin, {"keep_disappearing": True})
    db.store(voice_note(ANA, SOUND, at=NOW - 100, expires_in=60), message(ANA, "ainda não", expires_in=DAY))
    path = archive_services.add_file(SOUND, "marcada")
    archive_services.run_job(HANDLERS["expire"])
    assert len(archive_services.texts()) == 2
    choose_preferences(db.admin, {"keep_disappearing": False})
    archive_services.run_job(HANDLERS["expire"])
    assert (archive_services.texts(), archive_services.tables_holding("marcada"), path.exists()) == (
        ["", "ainda não"],
        [],
        False,
    )


def test_the_retention_setting_and_leftovers(archive_services, db):
    db.store(message(ANA, "velha", at=NOW - 11 * DAY), message(ANA, "nova", at=NOW - 9 * DAY))
    db.store(Unreadable(reason="old"), Unreadable(reason="new"))
    db.admin.execute("UPDATE dead_letter SET at = now() - interval '15 days' WHERE reason = 'old'")
    folder = archive_services.settings.folder("transfers")
    folder.mkdir()
    for name, age in (("stale", 7200), ("fresh", 60)):
        (folder / name).touch()
        os.utime(folder / name, (NOW - age, NOW - age))
    archive_services.run_job(HANDLERS["expire"])
    assert archive_services.texts() == ["velha", "nova"]
    assert (db.rows("SELECT reason FROM dead_letter"), archive_services.transfers()) == ([("new",)], [folder / "fresh"])
    choose_preferences(db.admin, {"message_retention_days": 10})
    archive_services.run_job(HANDLERS["expire"])
    assert archive_services.texts() == ["nova"]


def test_edits_and_reactions_whose_message_never_came_expire_after_the_history_sync(archive_services, db):
    old = {"chat": ANA, "at": NOW - 40 * DAY}
    db.store(message(id="here", **old), Edit(target="old", text="x", **old), Revoke(target="deleted", **old))
    db.store(
        *(Reaction(target=target, emoji="👍", **old) for target in ("here", "old")),
        Edit(chat=ANA, target="new", at=NOW),
    )
    targets = "SELECT ARRAY(SELECT target FROM amendment UNION ALL SELECT target FROM reaction ORDER BY 1)"
    for waiting, kept in ((1, ["deleted", "here", "new", "old", "old"]), (0, ["deleted", "here", "new"])):
        db.admin.execute("UPDATE bridge SET history_waiting = %s", [waiting])
        archive_services.run_job(HANDLERS["expire_orphans"])
        assert db.value(targets) == kept


def test_an_export_fetches_their_files_and_counts_those_that_did_not_come(archive_services, db, tmp_path):
    videos = [message(ANA, "", kind="video", attachment=attachment(it, "video")) for it in (b"there", b"expired")]
    db.store(*videos)
    is_asked = "SELECT count(*) = 2 FROM job WHERE kind = 'download' AND priority = 0"
    with ThreadPoolExecutor() as pool:
        printed = pool.submit(archive_services.run, "export", ANA, "-o", tmp_path / "ana.zip")
        wait_for(lambda: db.value(is_asked), "the downloads", 10)
        archive_services.add_file(b"there")
        db.admin.execute("DELETE FROM job WHERE kind = 'download'")
        assert "are not in the export: 1." in printed.result()
    with zipfile.ZipFile(tmp_path / "ana.zip") as export:
        assert [export.read(name) for name in export.namelist() if name.startswith("media/")] == [b"there"]
        assert json.loads(export.read("data.json"))["files_missing"] == 1
