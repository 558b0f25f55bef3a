"""Importing other bridges' databases, built here after their schemas. All samples are invented."""

import hashlib
import sqlite3
import zipfile
from io import BytesIO

import pytest

from recado_cli.packing import packed
from recado_core.config.stored_preferences import choose_preferences
from recado_core.i18n import use_locale
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP, message

AT = 1_743_958_865  # 2025-04-06 14:01:05-03:00
SOUND, KEY = b"OggS a voice", bytes(range(32))
HASH = hashlib.sha256(SOUND).digest()
SECRET = "a-noise-key-that-must-stay"


@pytest.fixture
def database(archive_services):
    """Left open, as by a running bridge, so that the rows are only in the -wal file."""
    opened = []

    def make(name, **tables):
        path = archive_services.write(name, b"")
        opened.append(connection := sqlite3.connect(path))
        connection.execute("PRAGMA journal_mode = WAL")
        for table, (columns, *rows) in tables.items():
            connection.execute(f"CREATE TABLE {table} ({columns})")
            for row in rows:
                padded = [*row, *[None] * (len(columns.split()) - len(row))]
                connection.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(padded))})", padded)
        connection.commit()
        return path

    yield make
    for connection in opened:
        connection.close()


def session_store(database, name):
    return database(
        name,
        whatsmeow_device=["noise_key", [SECRET]],
        whatsmeow_lid_map=["lid, pn", [ANA_LID[:15], ANA[:13]], [BRUNO_LID[:15], BRUNO[:13]]],
        whatsmeow_contacts=["our_jid, their_jid, full_name, push_name, business_name", [SECRET, ANA, "Ana Souza"]],
    )


def protobuf(fields):
    return b"".join(bytes([number << 3 | 2, len(value)]) + value for number, value in fields.items())


@pytest.fixture
def reader_folder(archive_services, database):
    archive_services.write("reader/midia/a.ogg", SOUND)
    archive_services.write("reader/.env", SECRET)
    archive_services.write("outside.txt", SECRET)
    archive_services.write("reader/nao-contatar.txt", "# lista\n5541990000002 · pediu\n99000-0003\nninguém\n")
    archive_services.write("reader/vocabulario.txt", "\ufeffBatel: bate el\n")
    archive_services.write("reader/vocabulario.d/imoveis.txt", "# pacote: imóveis\nITBI\n")
    session_store(database, "reader/sessao.db")
    keys = protobuf({7: KEY, 3: HASH, 8: KEY, 9: b"/v/a.enc"})
    return database(
        "reader/mensagens.db",
        conversas=["jid, nome, ultima_em", [GROUP, "Obra"], [CARLA, "Marina"]],
        mensagens=[
            "id, conversa, remetente, de_mim, texto, midia, em",
            ["A", ANA_LID, ANA_LID, 0, "oi\0", "", AT],
            ["B", ANA, "", 1, "olá", "", AT + 1],
            ["C", ANA, ANA, 0, "", "áudio", AT + 2],
            ["D", GROUP, BRUNO.replace("@", ":12@"), 0, "planta.pdf", "documento", AT + 3],
            ["E", ANA, ANA, 0, "uma vez", "imagem", AT + 4],
            ["F", "status@broadcast", ANA, 0, "status", "", AT],
            ["G", ANA, ANA, 0, "sem hora", "", "ontem"],
            ["H", CARLA, "", 1, "bom dia", "", AT + 5],
        ],
        midias=[
            "mensagem, conversa, tipo, mime, segundos, voz, tamanho, sha256, anexo, estado, arquivo",
            ["C", ANA, "audio", "audio/ogg", 7, 1, 12, HASH.hex(), keys, "baixada", "midia/a.ogg"],
            ["D", GROUP, "documento", "", 0, 0, 1, "", b"\xff", "baixada", "../outside.txt"],
            ["E", ANA, "imagem", "", 0, 0, 0, "", None, "ignorada"],
        ],
        transcricoes=[
            "mensagem, conversa, estado, texto, bruto, idioma, motor, modelo",
            ["C", ANA, "feita", "fica no bate el", "fica no bate el", "pt", "local", "small"],
        ],
    ).parent


def test_whatsapp_readers_folder_comes_whole_and_once(archive_services, db, reader_folder):
    db.store(message(ANA, "olá", id="B", from_me=True, at=AT + 1))
    printed = archive_services.run("import", reader_folder)
    assert "Imported 5 new messages, of 6" in printed and "could not be read: 1" in printed and "ninguém" in printed
    assert db.rows("SELECT name, kind, text FROM message JOIN chat ON chat.id = chat_id ORDER BY at") == [
        ("Ana Souza", "text", "oi"),
        ("Ana Souza", "text", "olá"),
        ("Ana Souza", "voice", ""),
        ("Obra", "document", ""),
        ("Ana Souza", "view_once", ""),
        (None, "text", "bom dia"),
    ]
    voice = "SELECT text, on_disk, media_key, direct_path FROM attachment JOIN file USING (sha256)"
    assert db.rows(voice) == [("fica no Batel", True, KEY, "/v/a.enc")]
    assert db.value("SELECT count(*) FROM job WHERE kind = 'transcribe'") == 0
    assert {row.jid for row in db.rows("SELECT jid FROM blocked_address")} == {BRUNO, CARLA}
    assert db.value("SELECT count(*) FROM vocabulary") == 2
    assert "Imported 0 new" in archive_services.run("import", reader_folder / "mensagens.db")
    assert archive_services.transfers() == []


def test_keys_and_unrelated_files_are_never_sent(archive_services, reader_folder):
    with packed(reader_folder) as chunks:
        sent = b"".join(chunks)
    assert SECRET.encode() not in sent and "midia/a.ogg" in zipfile.ZipFile(BytesIO(sent)).namelist()
    assert "pair afresh" in archive_services.refusal("import", reader_folder / "sessao.db")


def test_whatsapp_mcp_and_its_forks(archive_services, db, database):
    session_store(database, "mcp/whatsapp-bridge/store/whatsapp.db")
    database(
        "mcp/whatsapp-bridge/store/notes.db", media_notes=["sha256, key, value", [HASH.hex(), "transcript", "alô"]]
    )
    archive_services.write(f"mcp/whatsapp-bridge/store/{ANA}/audio_1.ogg", SOUND)
    url, time = "https://mmg.whatsapp.net/v/a.enc?ccb=1", "2025-04-06 17:02:00+00:00"
    path = database(
        "mcp/whatsapp-bridge/store/messages.db",
        chats=["jid, name", [CARLA, CARLA[:13]], [GROUP, "Obra"]],
        messages=[
            "id, chat_jid, sender, content, timestamp, is_from_me, media_type, filename, url, media_key, file_sha256, "
            "deleted_at, view_once",
            ["A", CARLA, CARLA[:13], "um", "2025-04-06 14:01:05.123456789-03:00", 0],
            ["B", GROUP, BRUNO_LID[:15], "dois", "2025-04-06 14:01:05 -0300 -03 m=+0.1", 0],
            ["C", GROUP, GROUP[:18], "três", "2025-04-06T17:01:05Z", 0],
            ["D", GROUP, "100000000000009", "quatro", "2025-04-06 17:01:05", 0],
            ["E", ANA, "", "", time, 0, "audio", "audio_1.ogg", url, KEY, HASH],
            ["F", ANA, "", "", time, 0, "audio", "audio_1.ogg", url, KEY, KEY],
            ["G", ANA, "", "apagado", time, 0, "", "", "", None, None, time],
            ["H", ANA, "", "uma vez", time, 0, "image", "", url, KEY, KEY, None, 1],
            ["I", CARLA, "", "👍", time, 1, "reaction", "A"],
        ],
    )
    db.store(message(GROUP, "quatro", id="D", sender=CARLA, at=AT))
    assert "Imported 7 new messages, of 8" in archive_services.run("import", path.parents[2])
    db.store(message(GROUP, "três", id="C", sender=ANA, at=AT, origin="history"))
    senders = (
        "SELECT text, jid FROM message JOIN chat ON chat.id = sender_id WHERE at = to_timestamp(%s) ORDER BY wa_id"
    )
    assert db.rows(senders, [AT]) == [("um", CARLA), ("dois", BRUNO), ("três", ANA), ("quatro", CARLA)]
    assert db.rows("SELECT text, on_disk FROM media ORDER BY message_id") == [("alô", True), (None, False)]
    assert db.rows("SELECT DISTINCT direct_path FROM attachment") == [("/v/a.enc?ccb=1",)]
    assert archive_services.tables_holding("apagado") == archive_services.tables_holding("uma vez") == []
    assert db.rows("SELECT target, emoji FROM reaction") == [("A", "👍")]
    assert db.value("SELECT name FROM chat WHERE jid = %s", [CARLA]) is None


def test_wacli(archive_services, db, database):
    archive_services.write("wacli/media/x/a.ogg", SOUND)
    path = database(
        "wacli/wacli.db",
        contacts=["jid, full_name", [ANA, "Ana Souza"]],
        messages=[
            "chat_jid, msg_id, ts, from_me, text, media_type, local_path, revoked",
            [ANA, "A", AT, 1, "oi"],
            [ANA, "B", AT, 0, "[Audio]", "audio", "/home/someone/.wacli/media/x/a.ogg"],
            [ANA, "C", AT, 0, "apagado", "", "", 1],
        ],
    )
    assert "will now be transcribed: 1" in archive_services.run("import", path)
    assert archive_services.texts() == ["oi", "", ""]
    assert db.value("SELECT saved_name FROM chat WHERE jid = %s", [ANA]) == "Ana Souza"


def test_other_and_damaged_databases_are_refused(archive_services, database):
    assert "is not WhatsApp's" in archive_services.refusal("import", database("other.db", things=["name", ["x"]]))
    damaged = b"SQLite format 3\0" + bytes(range(256)) * 20
    assert "cannot be read" in archive_services.refusal("import", archive_services.write("messages.db", damaged))
    assert "damaged" in archive_services.refusal(
        "import", archive_services.write("store.zip", {"messages.db": damaged})
    )
    assert archive_services.transfers() == []


def test_a_folder_with_nothing_to_import_is_refused_in_the_owners_language(archive_services, db, tmp_path):
    choose_preferences(db.admin, {"locale": "pt_BR"})
    with use_locale("en"):  # the command keeps the language that it learns
        assert "não contém o backup de um celular" in archive_services.refusal("import", tmp_path)
