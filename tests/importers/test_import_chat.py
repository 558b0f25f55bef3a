"""Importing exported chats. All samples are invented."""

import hashlib
import os
import random
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from recado_core.events import Alias, ChatInfo, Contact, Reaction, Revoke
from recado_launcher.invocation import program
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP, attachment, message, voice_note

NAME, NUMBER = "Conversa do WhatsApp com Ana Souza", "+55 41 99000-0001"
PTT, SOUND = "PTT-20250313-WA0001.opus", b"OggS a voice"
ANDROID = f"""13/03/2025 14:29 - As mensagens e as ligações são protegidas com a criptografia de ponta a ponta.
13/03/2025 14:30 - Ana Souza: ok
13/03/2025 14:30 - Ana Souza: ok
13/03/2025 14:31 - Marina S: as calhas
ficam para amanhã
13/03/2025 14:32 - Ana Souza: \u200e{PTT} (arquivo anexado)
"""
TEXTS = ["ok", "ok", "as calhas\nficam para amanhã", ""]


def at(clock):
    return int(datetime.fromisoformat(f"2025-03-13 {clock}").replace(tzinfo=ZoneInfo("America/Sao_Paulo")).timestamp())


def as_whatsapp_tells_it(chat=ANA):
    return [
        message(chat, "ok", id="A", at=at("14:30:10"), origin="history"),
        message(chat, "ok", id="B", at=at("14:30:50"), origin="history"),
        message(chat, TEXTS[2], id="C", at=at("14:32:01"), from_me=True, origin="history"),
        voice_note(chat, SOUND, id="D", at=at("14:32:20"), origin="history"),
    ]


def import_ana(archive_services, text=ANDROID, *options, files=True):
    path = archive_services.write(f"{NAME}.zip", {f"{NAME}.txt": text} | ({PTT: SOUND} if files else {}))
    return archive_services.run("import", path, "--chat", NUMBER, *options)


def test_an_export_is_imported_once_and_its_old_voice_note_is_transcribed(archive_services, db):
    printed = import_ana(archive_services)
    assert "Imported 4 new messages" in printed and "America/Sao_Paulo" in printed
    assert archive_services.texts() == TEXTS
    rows = db.rows("SELECT from_me, kind, extract(epoch FROM at) FROM message ORDER BY id")
    assert rows[2:] == [(True, "text", at("14:31")), (False, "voice", at("14:32"))]
    assert db.value("SELECT saved_name FROM chat WHERE jid = %s", [ANA]) == "Ana Souza"
    assert db.rows("SELECT subject FROM job WHERE kind = 'transcribe'") == [(hashlib.sha256(SOUND).hexdigest(),)]

    assert "Imported 0 new" in import_ana(archive_services)
    assert "Imported 2 new" in import_ana(
        archive_services, ANDROID + "13/03/2025 14:30 - Ana Souza: ok\n14/03/2025 09:00 - Ana Souza: e aí"
    )
    assert "Imported 0 new" in import_ana(archive_services)
    assert archive_services.transfers() == []
    assert [path.name for path in archive_services.settings.folder("media").iterdir()] == [
        hashlib.sha256(SOUND).hexdigest()
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_an_export_that_windows_saved_again_reads_the_same(archive_services, encoding):
    import_ana(archive_services, ANDROID.replace("\u200e", "").replace("\n", "\r\n").encode(encoding))
    assert archive_services.texts() == TEXTS


def test_an_export_over_live_messages_adds_only_the_file(archive_services, db):
    db.store(*as_whatsapp_tells_it())
    assert "Imported 0 new" in import_ana(archive_services)
    assert db.value("SELECT status FROM media") == "waiting"
    assert db.value("SELECT count(*) FROM job WHERE kind = 'transcribe'") == 1


def test_history_after_an_import_takes_over_its_rows(archive_services, db):
    import_ana(archive_services)
    archive_services.add_file(SOUND, "passo amanhã")
    numbers = db.rows("SELECT id FROM message ORDER BY id")
    for _ in range(2):
        db.store(*as_whatsapp_tells_it(), Reaction(chat=ANA, target="C", emoji="👍", at=at("15:00")))
    assert db.rows("SELECT id FROM message ORDER BY id") == numbers
    assert db.rows("SELECT wa_id, kind FROM message ORDER BY id") == [
        *zip("ABCD", ["text"] * 3 + ["voice"], strict=True)
    ]
    assert db.value("SELECT terms::text FROM message WHERE wa_id = 'D'")
    assert db.value("SELECT text FROM media") == "passo amanhã"
    assert "Imported 0 new" in import_ana(archive_services)


def test_history_under_a_lid_that_is_linked_later_doubles_nothing(archive_services, db):
    import_ana(archive_services)
    db.store(*as_whatsapp_tells_it(ANA_LID))
    db.store(Alias(phone=ANA, lid=ANA_LID))
    assert archive_services.texts() == TEXTS
    assert db.value("SELECT message_count FROM chat WHERE jid = %s", [ANA]) == 4


@pytest.mark.parametrize("by_lid", [False, True])
def test_a_number_typed_with_the_ninth_digit_yields_to_whatsapps_spelling(archive_services, db, by_lid):
    without_nine = ANA.replace("4199", "419")
    import_ana(archive_services)
    db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [ANA])
    db.store(*as_whatsapp_tells_it(ANA_LID if by_lid else without_nine))
    db.store(Alias(phone=without_nine, lid=ANA_LID))
    assert archive_services.texts() == TEXTS
    assert db.rows("SELECT jid, name, hidden FROM chat WHERE NOT is_self") == [(without_nine, "Ana Souza", True)]


def test_two_spellings_that_whatsapp_itself_uses_stay_two_chats(archive_services, db):
    import_ana(archive_services)
    db.store(message(ANA))
    db.store(message(ANA.replace("4199", "419")))
    assert db.rows("SELECT message_count FROM chat WHERE NOT is_self ORDER BY id") == [(5,), (1,)]


def test_what_was_deleted_or_seen_once_does_not_come_back(archive_services, db):
    db.store(message(ANA, "segredo", id="A", at=at("14:30:10")), Revoke(chat=ANA, target="A", at=at("14:40")))
    db.store(message(ANA, "", kind="view_once", at=at("14:32:10")))
    import_ana(
        archive_services,
        f"13/03/2025 14:30 - Ana Souza: segredo\n13/03/2025 14:32 - Ana Souza: {PTT} (arquivo anexado)",
    )
    assert archive_services.texts() == ["", ""]
    assert db.value("SELECT count(*) FROM file") == 0


def test_a_later_export_brings_files_edits_and_deletions(archive_services, db):
    lines = "13/03/2025 14:30 - Ana Souza: {}\n13/03/2025 14:31 - Ana Souza: {}\n13/03/2025 14:32 - Ana Souza: {}"
    assert "file did not come with them: 1" in import_ana(
        archive_services, lines.format("às 15h", "engano", "<Mídia oculta>")
    )
    later = lines.format("às 16h <Mensagem editada>", "Mensagem apagada", f"{PTT} (arquivo anexado)")
    assert "Imported 0 new" in import_ana(archive_services, later)
    rows = db.rows(
        "SELECT kind, text, edited_at IS NOT NULL AS edited, deleted_at IS NOT NULL AS gone FROM message ORDER BY id"
    )
    assert rows == [("text", "às 16h", True, False), ("text", "", False, True), ("voice", "", False, False)]
    assert db.value("SELECT status FROM media") == "waiting"


def test_an_unpacked_ios_export_finds_its_chat_by_the_address_book(archive_services, db):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"))
    archive_services.write("WhatsApp Chat - Ana Souza/notes.txt", "13/03/2025 14:30 - Bruno: an attachment")
    text = """[3/13/25, 2:29:00\u202fPM] Ana Souza: \u200eMessages and calls are end-to-end encrypted.\r
\u200e[3/13/25, 2:30:05\u202fPM] Ana Souza: \u200e<attached: notes.txt>\r
[3/13/25, 2:31:00\u202fPM] Mari: she wrote:\r
[3/12/25, 1:00:00\u202fPM] Bruno: pasted\r
"""
    archive_services.run("import", archive_services.write("WhatsApp Chat - Ana Souza/_chat.txt", text).parent)
    assert db.rows("SELECT from_me, kind FROM message ORDER BY id") == [(False, "document"), (True, "text")]
    assert archive_services.texts()[1].endswith("Bruno: pasted")
    assert db.value("SELECT count(*) FROM file") == 1


def test_a_file_name_as_apples_zips_spell_it_is_found(archive_services, db):
    text = "[13/03/2025, 14:30:05] Ana Souza: \u200e<anexado: orçamento.pdf>"
    path = archive_services.write("WhatsApp Chat - Ana Souza.zip", {"_chat.txt": text, "orc..amento.pdf": b"%PDF"})
    path.write_bytes(path.read_bytes().replace(b"orc..amento", "orc\u0327amento".encode()))
    assert "Files added: 1" in archive_services.run("import", path, "--chat", NUMBER)
    assert db.value("SELECT file_name FROM attachment") == "orçamento.pdf"


def test_it_asks_for_what_it_cannot_know_and_names_the_option(archive_services, db):
    db.store(Contact(jid=BRUNO, at=1, push_name="Ana"))  # anyone can call themselves so
    path = archive_services.write("chat.txt", "03/04/2025 10:00 - Ana: oi\n03/04/2025 10:01 - Mari: olá")
    options = []
    for option, value in (("--dates", "day-first"), ("--chat", "41 99000-0001"), ("--me", "mari")):
        assert option in archive_services.refusal("import", path, *options)
        assert (archive_services.texts(), archive_services.transfers()) == ([], [])
        options += [option, value]
    assert "Nobody in this chat is called Bia" in archive_services.refusal("import", path, *options[:-1], "Bia")
    archive_services.run("import", path, *options)
    assert db.rows("SELECT from_me FROM message ORDER BY id") == [(False,), (True,)]


def test_on_a_terminal_it_asks_and_goes_on(archive_services, db):
    path = archive_services.write("chat.txt", "03/04/2025 10:00 - Ana: oi\n03/04/2025 10:01 - Mari: olá")
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as typing, os.fdopen(terminal, "rb") as stdin:
        typing.write(f"sideways\n2\n{NUMBER}\nMari\n".encode())
        environment = os.environ | archive_services.console.environment
        subprocess.run([program(), "import", path], stdin=stdin, env=environment, check=True, timeout=60)
    assert db.rows("SELECT from_me, extract(month FROM at) FROM message ORDER BY id") == [(False, 3), (True, 3)]


def test_an_answer_goes_on_with_the_same_upload(archive_services):
    api = archive_services.console.api
    job = archive_services.finished(api.post("/imports", params={"file_name": f"{NAME}.txt"}, content=ANDROID).json())
    assert job["question"]["option"] == "chat" and len(archive_services.transfers()) == 1
    done = archive_services.finished(api.post(f"/imports/{job['id']}/answer", json={"value": NUMBER}).json())
    assert done["counts"]["added"] == 4 and archive_services.transfers() == []
    assert api.post(f"/imports/{job['id']}/answer", json={"value": NUMBER}).status_code == 409


def test_a_groups_authors_are_matched_by_name_or_number_or_stand_alone(archive_services, db):
    db.store(ChatInfo(jid=GROUP, at=0, subject="Obra"), Contact(jid=ANA, at=0, saved_name="Ana Souza"))
    authors = ["Ana Souza", "\u202a+55 41 99000\u20110002\u202c", "~\u202fZé", "Marina"]
    path = archive_services.write(
        "WhatsApp Chat with Obra.txt", "".join(f"13/03/2025 14:30 - {name}: oi\n" for name in authors)
    )
    assert "not one person's" in archive_services.refusal("import", path, "--chat", NUMBER)
    archive_services.run("import", path)
    senders = "SELECT coalesce(name, jid) FROM message LEFT JOIN chat ON chat.id = sender_id ORDER BY message.id"
    assert db.rows(senders) == [("Ana Souza",), (BRUNO,), ("Zé",), (None,)]
    db.store(message(GROUP, "oi", sender="5541990000009@s.whatsapp.net", at=at("14:30:30"), origin="history"))
    assert db.rows(senders)[:3] == [("Ana Souza",), (BRUNO,), ("5541990000009@s.whatsapp.net",)]


def test_an_export_made_in_another_time_zone_is_recognised(archive_services, db):
    texts = [f"uma frase comprida {number}" for number in range(4)]
    db.store(*(message(ANA, text, at=at(f"14:3{n}:20"), from_me=n % 2 == 1) for n, text in enumerate(texts)))
    lines = [f"13/03/2025 18:3{n} - {'AB'[n % 2]}: {text}\n" for n, text in enumerate([*texts, "nova"])]
    printed = archive_services.run("import", archive_services.write("chat.txt", "".join(lines)), "--chat", NUMBER)
    assert "moved by -4 h" in printed and "those by: B" in printed
    assert "with B as you" in archive_services.refusal(
        "import", archive_services.write("chat.txt", "".join(lines)), "--chat", NUMBER, "--me", "A"
    )
    assert archive_services.texts() == [*texts, "nova"]


@pytest.mark.parametrize("seed", range(3))
def test_exports_and_history_in_any_order_give_each_message_once(archive_services, db, seed):
    chance, real, moment = random.Random(seed), [], at("00:00")
    for _ in range(700):
        moment += chance.choice([0, 1, 5, 20, 90])
        fields = {"at": moment, "from_me": chance.random() < 0.5, "origin": "history"}
        if chance.random() < 0.2:
            real.append(message(ANA, "", kind="photo", attachment=attachment(chance.randbytes(4), "image"), **fields))
        else:
            real.append(message(ANA, chance.choice(["ok", "sim", "kkk"]), **fields))

    def export(count):
        zone = ZoneInfo("America/Sao_Paulo")
        lines = (
            f"{datetime.fromtimestamp(it.at, zone):%d/%m/%Y %H:%M} - {'Marina' if it.from_me else 'Ana Souza'}: "
            f"{it.text or '<Mídia oculta>'}\n"
            for it in real[:count]
        )
        import_ana(archive_services, "".join(lines), files=False)

    steps = [lambda: export(400), lambda: export(700), lambda: db.store(*real[200:450]), lambda: db.store(*real[450:])]
    for step in chance.sample(steps, len(steps)):
        step()
    assert sorted(archive_services.texts()) == sorted(it.text for it in real)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"_chat.txt": ANDROID, "big": bytes(40 << 20)}, "200 times"),
        ({"_chat.txt": ANDROID, "../../x.opus": SOUND}, "leads out"),
        ({"a/_chat.txt": ANDROID, "b/_chat.txt": ANDROID}, "several chats"),
        (b"PK\3\4 cut short", "damaged"),
        (ANDROID + "x" * (2 << 20), "characters long"),
        (b"", "No line"),
    ],
    ids=["bomb", "path", "two chats", "cut", "endless line", "empty"],
)
def test_bad_input_is_refused_whole_and_leaves_nothing(archive_services, content, cause):
    assert cause in archive_services.refusal(
        "import", archive_services.write("bad", content), "--chat", NUMBER, "--me", "Marina"
    )
    assert (archive_services.texts(), archive_services.transfers()) == ([], [])


def test_a_zip_with_any_byte_changed_is_read_or_refused(archive_services):
    whole, chance = archive_services.write("a.zip", {f"{NAME}.txt": ANDROID, PTT: SOUND}).read_bytes(), random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= chance.randrange(1, 256)
        job = archive_services.finished(
            archive_services.console.api.post("/imports", params={"chat": NUMBER}, content=bytes(damaged)).json()
        )
        assert job["refusal"] or job["sentences"] or job["question"]
    assert archive_services.texts() == TEXTS


@pytest.mark.parametrize("copies", [1, 200])
def test_an_export_with_a_line_in_another_encoding_is_refused_and_not_garbled(archive_services, copies):
    text = (ANDROID * copies).encode() + "13/03/2025 14:40 - Ana Souza: café\n".encode("cp1252")
    refusal = archive_services.refusal("import", archive_services.write(f"{NAME}.txt", text), "--chat", NUMBER)
    assert f"line {6 * copies + 1} is in another encoding" in refusal and archive_services.texts() == []
