"""Importing a phone's backup, from the command to the archive. All samples are invented."""

import hashlib
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
import zipfile
from io import BytesIO
from pathlib import Path

import pytest

from recado_cli.packing import packed
from recado_core import archive, events
from recado_core.config.stored_preferences import choose_preferences
from recado_core.errors import Refusal
from recado_core.jobs.kinds import Priority
from recado_core.phone_backups import crypt15 as cipher
from recado_core.phone_backups.credentials import BackupCredentials
from recado_core.storage.foreign_sqlite import open_foreign, read_table
from recado_gateway.protos import e2e, history
from recado_worker.importers.phone_backup import importing
from recado_worker.runtime.job import Requeue
from tests.fake_whatsapp.media import Cdn
from tests.support.phone_backups import (
    APPLE_EPOCH,
    BUSINESS_DOMAIN,
    KEY,
    WHATSAPP_DOMAIN,
    ChatStorage,
    Msgstore,
    Tables,
    crypt15,
    hash_of,
    protobuf,
    varint,
    write,
    write_itunes_backup,
)
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP, OWNER, message

AT = 1_743_958_865  # 2025-04-06 14:01:05-03:00
SOUND, NOTE = b"OggS a voice", "Media/WhatsApp Voice Notes/202514/PTT-20250406-WA0001.opus"
SECRET = "not-for-the-archive"


@pytest.fixture
def run_import(archive_services, tmp_path):
    def run(path, *options, key=KEY):
        return archive_services.run(
            "import", str(path), "--yes", "--key-file", str(write(tmp_path / "k", key)), *options
        )

    return run


def stored(db, columns="kind, text"):
    rows = db.rows(f"SELECT wa_id, {columns} FROM message LEFT JOIN attachment ON message_id = id")
    return {row[0]: tuple(row[1:]) for row in rows}


def uploaded(path, secret=KEY, app=""):
    with packed(path, BackupCredentials(secret), app) as chunks, zipfile.ZipFile(BytesIO(b"".join(chunks))) as upload:
        return {name: upload.read(name) for name in upload.namelist()}


def one_chat(count=1):
    phone = Msgstore()
    for number in range(count):
        phone.message(ANA, f"M{number}", f"oi {number}", AT + number)
    return phone


def test_an_android_folder_brings_every_kind_of_content(db, run_import, tmp_path):
    phone = Msgstore()
    phone.add("jid_map", lid_row_id=phone.jid(ANA_LID), jid_row_id=phone.jid(ANA))
    phone.add("jid_map", lid_row_id=phone.jid(BRUNO_LID), jid_row_id=phone.jid(CARLA))  # never used
    phone.chat(GROUP, subject="Obra")
    first = phone.message(ANA_LID, "TEXT", "oi\0", AT)
    phone.add("message_add_on_reaction", message_add_on_row_id=phone.add_on(first, AT + 5), reaction="👍")
    phone.message(ANA, "REPLY", "olá", AT + 1, from_me=1, quoted={"key_id": "TEXT", "text_data": "oi"})
    edit = {"original_key_id": "EDITED", "edited_timestamp": (AT + 9) * 1000}
    phone.message(ANA, "NEW ID", "às 15h", AT + 2, edit_info=edit)
    phone.message(ANA, "VOICE", None, AT + 3, 2, media=phone.file(NOTE, SOUND, media_duration=7))
    heard = {"file_path": "Media/PTT-2.opus", "file_hash": hash_of(b"x"), "raw_transcription_text": "bom dia"}
    phone.message(ANA, "HEARD", None, AT + 4, 2, media=heard)
    phone.message(ANA, "PHOTO", "a sala", AT + 5, 1, media=phone.file("Media/WhatsApp Images/a.jpg", b"\xff\xd8jpeg"))
    document = phone.file("Media/WhatsApp Documents/planta.pdf", b"%PDF", media_name="planta.pdf")
    phone.message(ANA, "OTHER FILE", "planta.pdf", AT + 6, 9, media=document | {"file_hash": hash_of(b"earlier")})
    phone.message(
        ANA, "PLACE", None, AT + 7, 5, location={"latitude": -25.4, "longitude": -49.2, "place_name": "Batel"}
    )
    phone.message(
        ANA, "CARD", "Davi", AT + 8, 4, vcard={"vcard": "BEGIN:VCARD\nFN:Davi\nTEL;waid=1:+55 41 1\nEND:VCARD"}
    )
    options = [{"option_name": "Sábado"}, {"option_name": "Domingo"}]
    poll = phone.message(GROUP, "POLL", "Quando?", AT + 9, 66, BRUNO, poll_option=options)
    vote = phone.add_on(poll, AT + 10, ANA_LID)
    phone.add("message_add_on_poll_vote_selected_option", message_add_on_row_id=vote, message_poll_option_id=2)
    phone.message(GROUP, "SYSTEM", None, AT, 7)
    phone.message("status@broadcast", "STATUS", SECRET, AT)
    phone.message(ANA, "FUTURE", "?", AT * 2)
    phone.add(
        "call_log", jid_row_id=phone.jid(ANA), call_id="call:CALL", timestamp=AT * 1000, duration=65, call_result=5
    )
    contacts = Tables()
    contacts.add("wa_contacts", jid=ANA, display_name="Ana Souza")
    write(tmp_path / "WhatsApp/Backups/wa.db.crypt15", crypt15(contacts.to_bytes()))

    report = run_import(phone.write(tmp_path / "WhatsApp"))

    assert "Imported 11 new messages, of 11" in report
    assert "Rows that could not be read: 1." in report
    assert stored(db, "kind, text, detail") == {
        "TEXT": ("text", events.Message(chat=ANA, at=0, id="x", text="oi\0").text, None),
        "REPLY": ("text", "olá", None),
        "EDITED": ("text", "às 15h", None),
        "VOICE": ("voice", "", None),
        "HEARD": ("voice", "", None),
        "PHOTO": ("photo", "a sala", None),
        "OTHER FILE": ("document", "", None),
        "PLACE": ("location", "Batel", {"latitude": "-25.4", "longitude": "-49.2"}),
        "CARD": ("contact", "Davi: +55 41 1", {"count": 1}),
        "POLL": ("poll", "Quando?\nSábado\nDomingo", {"options": 2}),
        "CALL": ("call", "", {"outcome": "answered", "seconds": 65, "has_call_id": 1}),
    }
    assert db.rows("SELECT jid, name, message_count FROM chat WHERE message_count > 0 ORDER BY name") == [
        (ANA, "Ana Souza", 10),
        (GROUP, "Obra", 1),
    ]
    assert db.rows("SELECT wa_id FROM message WHERE terms @@ 'batel'::tsquery") == [("PLACE",)]
    assert not db.rows("SELECT FROM address WHERE jid = %s", [CARLA])
    assert db.rows("SELECT wa_id, quote_id FROM message WHERE quote_id > '' OR edited_at IS NOT NULL ORDER BY at") == [
        ("REPLY", "TEXT"),
        ("EDITED", None),
    ]
    assert db.rows("SELECT target, from_me, emoji FROM reaction") == [("TEXT", True, "👍")]
    assert db.rows("SELECT target, choices FROM vote") == [("POLL", [hashlib.sha256(b"Domingo").hexdigest()])]
    assert db.rows("SELECT wa_id, on_disk, media.text FROM media JOIN message ON id = message_id ORDER BY at") == [
        ("VOICE", True, None),
        ("HEARD", False, "bom dia"),
        ("PHOTO", True, None),
        ("OTHER FILE", False, None),
    ]
    jobs = db.rows("SELECT kind, priority FROM job WHERE kind IN ('transcribe', 'extract') ORDER BY position")
    assert jobs == [("extract", Priority.IDLE), ("transcribe", Priority.IDLE)]  # the newest first


def test_what_was_withdrawn_stays_out_and_a_locked_chat_is_hidden(db, archive_services, run_import, tmp_path):
    db.store(message(BRUNO, at=AT), message(ANA, SECRET, id="LIVE", at=AT))
    with archive.writing(db.admin):
        archive.forget(db.admin, db.value("SELECT id FROM chat WHERE jid = %s", [BRUNO]))
    phone, now = Msgstore(), int(time.time())

    def photo(name):
        return phone.file(f"Media/WhatsApp Images/{name}.jpg", f"{name} {SECRET}".encode())

    phone.add("jid_map", lid_row_id=phone.jid(BRUNO_LID), jid_row_id=phone.jid(BRUNO))
    phone.chat(CARLA, chat_lock=1)
    phone.message(CARLA, "LOCKED", "oi", AT)
    in_group = {"key_id": "X", "text_data": SECRET, "chat_row_id": phone.chat(GROUP, ephemeral_expiration=86_400)}
    phone.message(ANA, "PRIVATE", "vi", AT, quoted=in_group)
    phone.message(BRUNO_LID, "FORGOTTEN", SECRET, AT, 1, media=photo("forgotten"))
    phone.message(GROUP, "IN GROUP", SECRET, AT, sender=BRUNO_LID)
    phone.message(ANA, "ONCE", SECRET, AT, 42, media=photo("once"))
    phone.message(ANA, "ONCE TOO", SECRET, AT, 1, media=photo("too"), view_once_media={"state": 0})
    phone.message(ANA, "DELETION", SECRET, AT, 15, revoked={"revoked_key_id": "LIVE"})
    phone.message(ANA, "GONE", SECRET, AT, 1, media=photo("gone"), ephemeral={"duration": 86_400})
    phone.message(ANA, "REPLY", "sim", AT + 1, quoted={"key_id": "GONE", "text_data": SECRET})
    phone.message(ANA, "KEPT", "fica", AT, ephemeral={"duration": 86_400, "keep_in_chat": 1})
    phone.message(ANA, "YOUNG", "ainda", now, ephemeral={"expire_timestamp": (now + 500) * 1000})
    cleared = phone.message(OWNER, "CLEARED", SECRET, AT)
    phone.add("deleted_chat_job", chat_row_id=phone.chat(OWNER), deleted_message_row_id=cleared)

    run_import(phone.write(tmp_path / "WhatsApp"))

    assert stored(db, "kind, text, deleted_at IS NOT NULL") == {
        "LOCKED": ("text", "oi", False),
        "PRIVATE": ("text", "vi", False),
        "ONCE": ("view_once", "", False),
        "ONCE TOO": ("view_once", "", False),
        "LIVE": ("text", "", True),
        "GONE": ("disappeared", "", False),
        "REPLY": ("text", "sim", False),
        "KEPT": ("text", "fica", False),
        "YOUNG": ("text", "ainda", False),
    }
    assert stored(db, "extract(epoch FROM expires_at)")["YOUNG"] == (now + 500,)
    assert db.rows("SELECT jid FROM chat WHERE hidden") == [(CARLA,)]
    assert archive_services.tables_holding(SECRET) == archive_services.tables_holding(KEY) == []
    assert list(archive_services.settings.folder("media").glob("*")) == archive_services.transfers() == []


def test_rows_merge_with_live_ones_and_undo_takes_back_only_the_import(db, archive_services, run_import, tmp_path):
    claim = events.Attachment(media_type="audio", sha256=hashlib.sha256(SOUND).digest())
    db.store(
        message(ANA, "", id="VOICE", at=AT, kind="audio", attachment=claim),
        message(GROUP, "oi", id="SAME", at=AT, sender=BRUNO_LID),
        message(ANA, "", id="CALL", at=AT, kind="call", detail={"outcome": "incoming"}, has_call_id=True),
    )
    db.admin.execute("UPDATE attachment SET state = 'expired'")
    before, phone = stored(db, "kind, text, state, sha256"), one_chat()
    phone.message(ANA, "VOICE", None, AT, 2, media=phone.file(NOTE, SOUND))
    same = phone.message(GROUP, "SAME", "oi", AT, sender=BRUNO)  # by an address that nothing links to the other
    phone.add("message_add_on_reaction", message_add_on_row_id=phone.add_on(same, AT, ANA), reaction="🙏")
    poll = phone.message(GROUP, "POLL", "?", AT, 66, ANA, poll_option={"option_name": "Sim"})
    vote = phone.add_on(poll, AT)
    phone.add("message_add_on_poll_vote_selected_option", message_add_on_row_id=vote, message_poll_option_id=1)
    phone.add("call_log", jid_row_id=phone.jid(ANA), call_id="call:CALL", timestamp=AT * 1000, call_result=2)
    folder = phone.write(tmp_path / "WhatsApp")

    assert "Imported 2 new messages, of 5" in run_import(folder)
    assert db.value("SELECT count(*) FROM message") == 5
    assert stored(db, "state")["VOICE"] == ("waiting",)
    assert db.value("SELECT jid FROM reaction JOIN chat ON id = sender_id") == ANA
    assert db.value("SELECT subject FROM job WHERE kind = 'transcribe'") == claim.sha256.hex()
    assert "Imported 0 new messages" in run_import(folder)

    archive_services.run("imports", "undo", "1", "--yes")
    assert stored(db, "kind, text, state, sha256") == before
    assert db.value("SELECT (SELECT count(*) FROM reaction) + (SELECT count(*) FROM vote)") == 0
    assert list(archive_services.settings.folder("media").glob("*")) == []


def test_it_shows_what_the_backup_holds_and_imports_nothing_unasked(db, archive_services, tmp_path):
    phone = one_chat(3)
    phone.chat(CARLA, chat_lock=1)
    phone.message(CARLA, "V", None, AT + 86_400, 2, media=phone.file(NOTE, SOUND))
    folder, key = phone.write(tmp_path / "WhatsApp"), write(tmp_path / "key.txt", KEY)

    refusal = archive_services.refusal("import", str(folder), "--key-file", str(key))

    assert "messages: 4; chats: 2; calls: 0; files: 1" in refusal
    assert "from 2025-04-06 to 2025-04-07. Locked chats, which start hidden: 1." in refusal
    assert "--yes" in refusal
    assert archive_services.texts() == archive_services.transfers() == db.rows("TABLE import_run") == []


def test_on_a_terminal_the_key_is_asked_for_unseen_and_may_be_pasted_in_lines(archive_services, tmp_path):
    command = [Path(sys.executable).with_name("recado"), "import", one_chat().write(tmp_path / "WhatsApp")]
    screen, terminal = os.openpty()
    environment, shown = os.environ | archive_services.console.environment, b""
    lines = "".join(f"{KEY[at : at + 8]} {KEY[at + 8 : at + 16]}\n" for at in range(0, 64, 16))
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        for awaited, typed in ((b"64-digit key: ", lines), (b"Import it? [y/N]", "y\n"), (b"imports undo", "")):
            while awaited not in shown:
                shown += os.read(screen, 4096)
            os.write(screen, typed.encode())
    os.close(screen)
    assert process.returncode == 0
    assert KEY[:8].encode() not in shown
    assert archive_services.texts() == ["oi 0"]


def test_an_interrupted_import_goes_on_where_it_stopped_without_the_key(db, archive_services, tmp_path, monkeypatch):
    sizes, store_rows = [], importing.store_rows

    def store_or_stop(context, batch, *rest):
        sizes.append(len(batch))
        if len(sizes) == 3:
            raise Requeue
        store_rows(context, batch, *rest)

    monkeypatch.setattr(importing, "BATCH_EVENTS", 10)
    monkeypatch.setattr(importing, "store_rows", store_or_stop)
    folder, key = one_chat(35).write(tmp_path / "WhatsApp"), write(tmp_path / "key.txt", KEY)

    report = archive_services.run("import", str(folder), "--yes", "--key-file", str(key))

    assert sizes == [10, 10, 10, 10, 5]
    assert "This backup holds messages: 35" in report
    assert "Imported 35 new messages, of 35" in report
    assert db.rows("SELECT source, messages FROM import_run") == [("Android", 35)]


def test_increments_add_newer_messages_files_deletions_and_locks(db, run_import, tmp_path):
    phone, sync = one_chat(2), history.HistorySync(syncType=history.HistorySync.FULL, progress=100)
    chat = sync.conversations.add(ID=ANA)
    rows = [chat.messages.add(msgOrderID=number).message for number in (10, 11, 12, 13)]
    for row, name in zip(rows, ("NEWER", "VOICE", "CLAIM", "REMOVED"), strict=True):
        row.key.ID, row.messageTimestamp = name, AT + 100
    rows[0].message.conversation, rows[3].message.conversation = "novo", SECRET
    for row in rows[1:3]:
        row.message.audioMessage.CopyFrom(e2e.AudioMessage(PTT=True, **Cdn().host(SOUND, "Audio")))
    rows[2].message.audioMessage.mediaKey = bytes(32)  # it names the file's hash, and never had the file
    phone.files[NOTE] = SOUND
    with zipfile.ZipFile(increment := BytesIO(), "w") as packed_rows:
        packed_rows.writestr("messages.bin", varint(sync.ByteSize()) + sync.SerializeToString())
        packed_rows.writestr("deletedMessages_1.json", json.dumps({"deleted_ids": [2, 13]}))
        packed_rows.writestr(
            "chat_modified_1.json", json.dumps({"chat": [{"_id": 1, "jid_row_id": 1, "chat_lock": 1}]})
        )
    folder = phone.write(tmp_path / "WhatsApp")
    write(folder / "Databases/msgstore-increment-1.db.crypt15", crypt15(increment.getvalue(), checksum=False))

    run_import(folder)

    assert stored(db, "text, sha256 IS NOT NULL") == {
        "M1": ("oi 1", False),
        "NEWER": ("novo", False),
        "VOICE": ("", True),
        "CLAIM": ("", False),
    }
    assert db.rows("SELECT hidden, (SELECT history_percent FROM bridge) FROM chat WHERE jid = %s", [ANA]) == [
        (True, None)
    ]


def test_a_database_from_before_2022_is_read(db, run_import, tmp_path):
    old = Tables()
    for key_id, code, text in (("-1", "-1", None), ("A", "0", "oi"), ("B", "15", SECRET), ("C", "42", SECRET)):
        row = {"key_remote_jid": GROUP, "remote_resource": ANA, "status": 0, "timestamp": AT * 1000}
        old.add("messages", "_id", **row, key_id=key_id, media_wa_type=code, data=text, media_caption=text)
    run_import(write(tmp_path / "any name", crypt15(old.to_bytes())))
    assert stored(db) == {"A": ("text", "oi"), "B": ("text", ""), "C": ("view_once", "")}


def iphone_files():
    phone, contacts, calls = ChatStorage(), Tables(), Tables()
    phone.chat(GROUP, ZPARTNERNAME="Obra")
    phone.chat(CARLA, ZREMOVED=1)
    reactions = protobuf(
        (7, protobuf((1, protobuf((1, "R"), (2, ANA), (3, "👍"))), (2, protobuf((1, "S"), (2, "🙏")))))
    )
    phone.message(ANA_LID, "TEXT", "oi", AT, receipts=reactions)
    phone.message(ANA, "REPLY", "olá", AT + 1, from_me=1, ZMETADATA=protobuf((5, "TEXT")))
    audio = {"ZVCARDSTRING": "audio/ogg; codecs=opus", "ZVCARDNAME": hash_of(SOUND), "ZMOVIEDURATION": 7}
    phone.message(ANA, "VOICE", None, AT + 2, 3, ZMEDIALOCALPATH=f"Media/{ANA}/a/b/c.opus", **audio)
    phone.message(ANA, "PHOTO", None, AT + 3, 1, ZTITLE="a sala", ZLATITUDE=452.0)
    phone.message(ANA, "ONCE", SECRET, AT + 4, 38, ZMEDIALOCALPATH=f"Media/{ANA}/once.jpg")
    phone.message(ANA, "DELETED", SECRET, AT + 5, 14)
    phone.message(CARLA, "REMOVED", SECRET, AT)
    poll = protobuf((2, "Quando?"), (3, protobuf((1, "Sábado"))), (5, protobuf((1, 0), (4, ANA_LID))))
    phone.message(GROUP, "POLL", None, AT, 46, BRUNO, receipts=protobuf((8, poll)))
    contacts.add("ZWAADDRESSBOOKCONTACT", ZWHATSAPPID=ANA, ZFULLNAME="Ana Souza", ZLID=ANA_LID)
    calls.add("ZWAAGGREGATECALLEVENT", "Z_PK", ZINCOMING=1, ZVIDEO=1)
    calls.add("ZWACDCALLEVENT", "Z_PK", Z1CALLEVENTS=1, ZDATE=AT - APPLE_EPOCH, ZDURATION=0.0)
    calls.add("ZWACDCALLEVENTPARTICIPANT", Z1PARTICIPANTS=1, ZJIDSTRING=ANA)
    return {
        "ChatStorage.sqlite": phone.to_bytes(),
        "ContactsV2.sqlite": contacts.to_bytes(),
        "CallHistory.sqlite": calls.to_bytes(),
        f"Message/Media/{ANA}/a/b/c.opus": SOUND,
        f"Message/Media/{ANA}/once.jpg": b"once",
    }


@pytest.mark.parametrize("form", ["plain", "encrypted", "mac"])
def test_an_iphone_backup_or_the_macs_folder_brings_whatsapps_files_alone(db, run_import, tmp_path, form):
    wanted, folder = iphone_files(), tmp_path / "Backup/00008101"
    own = wanted | {"Axolotl.sqlite": SECRET.encode(), f"Message/Media/{ANA}/c.thumb": b"thumb"}
    if form == "mac":
        for path, content in own.items():
            write(folder / path, content)
    else:
        files = {(WHATSAPP_DOMAIN, path): content for path, content in own.items()}
        files["HomeDomain", "Message/Media/other.jpg"] = SECRET.encode()
        write_itunes_backup(folder, files, "sênha 1" if form == "encrypted" else None)
    assert uploaded(folder.parent, "sênha 1") == wanted

    assert "does not say which chats are locked" in run_import(folder, key="sênha 1 \r\n".encode("utf-16"))

    assert stored(db, "kind, text, quote_id, sha256 IS NOT NULL") == {
        "TEXT": ("text", "oi", None, False),
        "REPLY": ("text", "olá", "TEXT", False),
        "VOICE": ("voice", "", None, True),
        "PHOTO": ("photo", "a sala", None, False),
        "ONCE": ("view_once", "", None, False),
        "DELETED": ("text", "", None, False),
        "POLL": ("poll", "Quando?\nSábado", None, False),
        f"call:{AT}": ("call", "", None, False),
    }
    chats = db.rows("SELECT name, message_count FROM chat WHERE message_count > 0 ORDER BY name")
    assert chats == [("Ana Souza", 7), ("Obra", 1)]
    assert db.rows("SELECT from_me, emoji FROM reaction ORDER BY 1") == [(False, "👍"), (True, "🙏")]
    assert db.value("SELECT jid FROM vote JOIN chat ON id = sender_id") == ANA


@pytest.mark.parametrize("keeps", [False, True])
def test_an_iphones_messages_follow_the_timer_that_whatsapp_gave(db, run_import, tmp_path, keeps):
    choose_preferences(db.admin, {"keep_disappearing": keeps})
    db.store(events.ChatInfo(jid=ANA, at=AT, timer=86_400))
    phone = ChatStorage()
    phone.message(ANA, "BEFORE", "antes", AT - 1)
    phone.message(ANA, "AFTER", "depois", AT + 1)
    run_import(write(tmp_path / "ChatStorage.sqlite", phone.to_bytes()))
    assert stored(db) == {"BEFORE": ("text", "antes"), "AFTER": ("text", "depois") if keeps else ("disappeared", "")}


def test_an_iphone_backup_that_cannot_be_imported_says_why(tmp_path):
    chats = iphone_files()["ChatStorage.sqlite"]
    both = {(WHATSAPP_DOMAIN, "ChatStorage.sqlite"): chats, (BUSINESS_DOMAIN, "ChatStorage.sqlite"): b"business"}
    write_itunes_backup(tmp_path / "both", both, "right")
    write_itunes_backup(tmp_path / "sealed", {(WHATSAPP_DOMAIN, "ChatStorage.sqlite.enc"): chats})
    for folder, secret, cause in (
        ("both", "", "needs the password"),
        ("both", "wrong", "Encrypt local backup"),
        ("both", "right", "--app business"),
        ("sealed", "", "end-to-end encrypted backup is on"),
        (".", "", "several backups"),
    ):
        with pytest.raises(Refusal, match=cause):
            uploaded(tmp_path / folder, secret)
    assert uploaded(tmp_path / "both", "right", "business") == {"ChatStorage.sqlite": b"business"}


def test_only_the_current_backup_and_the_chats_files_leave_an_android_folder(tmp_path):
    phone = one_chat()
    phone.files[NOTE] = SOUND
    folder = phone.write(tmp_path / "com.whatsapp/WhatsApp")
    for path in (
        "Databases/msgstore-2025-04-01.1.db.crypt15",
        "Databases/msgstore.db.crypt14",
        "Media/.Statuses/a.jpg",
    ):
        write(folder / path, SECRET)
    write(folder / "Backups/wa.db.crypt15", crypt15(phone.to_bytes(), "0" * 64))
    write(folder / "whatsapp key.txt", KEY)
    (folder / "Media/link").symlink_to(write(tmp_path / "outside", SECRET))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for path in folder.rglob("*.*"):
            zipped.write(path, path.relative_to(tmp_path))

    for path in (folder, folder.parent, tmp_path / "a.zip"):
        assert uploaded(path) == {"msgstore.db": phone.to_bytes(), NOTE: SOUND}
    assert set(uploaded(folder / "Databases/msgstore.db.crypt15")) == {"msgstore.db"}


def test_a_database_that_came_as_an_attachment_is_not_taken_for_the_backup(archive_services):
    archive_services.write("export/msgstore.db", one_chat().to_bytes())
    text = archive_services.write("export/_chat.txt", "[13/03/2025, 14:30:00] Ana: exportada\n")
    archive_services.run("import", str(text.parent), "--chat", ANA, "--me", "nobody", "--yes")
    assert archive_services.texts() == ["exportada"]


@pytest.mark.parametrize(
    "given",
    [
        " ".join(KEY[at : at + 4] for at in range(0, 64, 4)).upper(),
        "\r\n".join("\xa0".join([KEY[at : at + 8], KEY[at + 8 : at + 16]]) for at in range(0, 64, 16)).encode(),
        f"\u200e{KEY[:32]}-\t{KEY[32:]}\n".encode("utf-16"),
        f"{KEY}\n".encode("utf-8-sig"),
        b"\xac\xed\x00\x05ur\x00\x02[B" + bytes.fromhex(KEY),
    ],
)
def test_the_key_is_read_however_it_was_copied(given):
    assert BackupCredentials(given).key().hex() == KEY


def test_a_backup_that_cannot_be_opened_gets_the_cause_and_the_steps(archive_services, tmp_path):
    plain = one_chat().to_bytes()
    older = protobuf((1, 0), (2, protobuf((5, bytes(16)))))
    for name, content, secret, cause in (
        ("msgstore.db.crypt15", crypt15(plain), "1" * 64, "does not open msgstore.db.crypt15"),
        ("msgstore.db.crypt15", crypt15(plain), KEY[1:], "this has 63"),
        ("msgstore.db.crypt15", crypt15(plain, protection=2), "", "protected by a password"),
        ("msgstore.db.crypt15", crypt15(plain, protection=2), "minha senha", "password"),
        ("msgstore.db.crypt15", crypt15(plain, protection=4), "", "passkey"),
        ("msgstore.db.crypt14", varint(len(older)) + older + os.urandom(99), KEY, "crypt14"),
    ):
        with pytest.raises(Refusal, match=f"{cause}.*Chat backup") as refused:
            uploaded(write(tmp_path / name, content), secret)
        assert not secret or secret not in str(refused.value)
    cut, key = write(tmp_path / "msgstore.db.crypt15", crypt15(plain)[:-40]), write(tmp_path / "key", KEY)
    assert "--key-file" in archive_services.refusal("import", str(cut))
    assert "damaged or cut short" in archive_services.refusal("import", str(cut), "--key-file", str(key))
    assert archive_services.texts() == []


def test_decryption_is_exact_however_the_file_is_cut_into_chunks_and_notices_any_change():
    rng = random.Random(1)
    for _ in range(60):
        plain = b"PK" + rng.randbytes(rng.randrange(3000))
        sealed = crypt15(plain, checksum=(has_checksum := rng.random() < 0.5))
        key, size = cipher.unlock("a", sealed, BackupCredentials(KEY)), rng.randrange(1, 70)

        def opened(data, key=key, size=size):
            return b"".join(
                cipher.decrypt(
                    "a", iter([data[:60], *(data[at : at + size] for at in range(60, len(data), size))]), key
                )
            )

        assert opened(sealed) == plain
        at = rng.randrange(50, len(sealed) - 16 * has_checksum)
        with pytest.raises(Refusal, match="damaged"):
            opened(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :])


def test_a_file_that_would_unpack_without_end_is_refused(tmp_path):
    with pytest.raises(Refusal, match="200 times"):
        uploaded(write(tmp_path / "msgstore.db.crypt15", crypt15(b"SQLite format 3\0" + bytes(80 << 20))))


def test_a_foreign_database_runs_none_of_its_own_code_and_cannot_be_changed(tmp_path):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS a FROM n"
    made = sqlite3.connect(tmp_path / "db")
    made.executescript(
        f"CREATE VIEW v AS {endless}; CREATE TABLE t (a, b AS (zeroblob(1e8))); INSERT INTO t VALUES (1)"
    )
    made.close()
    database = open_foreign(tmp_path / "db")
    assert list(read_table(database, "v", "a")) == []
    assert list(read_table(database, "t", "a b")) == [(1, None)]
    for query in (endless, "SELECT b FROM t", "DELETE FROM t"):
        with pytest.raises(sqlite3.DatabaseError):
            database.execute(query).fetchall()
    for _ in range(20):  # together they pass the limit, which is for each
        assert database.execute(endless.replace("FROM n)", "FROM n LIMIT 50000)")).fetchall() == [(50_000,)]
    database.close()


def test_any_value_in_any_column_spoils_one_row_at_most(db, run_import, tmp_path):
    rng, phone = random.Random(2), Msgstore()
    for number in range(300):
        related = {"media": {"file_path": "Media/a", "media_duration": 1, "file_hash": "", "media_name": ""}}
        related |= {
            "location": {"latitude": 1.0, "longitude": 1.0},
            "vcard": {"vcard": ""},
            "poll_option": {"option_name": ""},
        }
        related |= {"quoted": {"key_id": "Q", "text_data": ""}, "ephemeral": {"expire_timestamp": 0}}
        phone.add_on(
            phone.message(GROUP, f"M{number}", "oi", AT, rng.choice([0, 1, 2, 4, 5, 9, 66]), ANA, **related), AT
        )
    for name in phone.tables.keys() - {"jid", "chat"}:
        for row in rng.sample(phone.tables[name], 60):
            row[rng.choice(list(row))] = rng.choice([None, -1, 2**63 - 1, 1e300, "x", b"\xff", "\0" * 200])
    phone.message(ANA, "SOUND", "inteira", AT)
    run_import(phone.write(tmp_path / "WhatsApp", None))
    assert stored(db)["SOUND"] == ("text", "inteira")
    assert db.value("SELECT count(*) FROM message") > 150
