"""Backups and restores."""

import hashlib
import json
import random
import time
import zipfile

import pytest
from psycopg.conninfo import make_conninfo

from recado_console.backup.create import MANIFEST, save_before_upgrade
from recado_console.backup.tables import LEFT_ALONE
from recado_core.config.stored_preferences import choose_preferences
from recado_core.db import schema
from recado_core.db.connection import connect
from recado_core.events import (
    Alias,
    ChatInfo,
    Contact,
    Edit,
    Members,
    Quote,
    Reaction,
    Revoke,
    Unreadable,
    Vote,
    option_digest,
)
from recado_core.people import tokens
from recado_core.storage.zips import Member, stream_zip
from recado_core.vocabulary import stored as vocabulary
from tests.support.archive_fixture import running_archive_services
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP, attachment, message, voice_note
from tests.support.servers import AGENT_TOKEN
from tests.support.waiting import wait_for

NOW, SOUND = int(time.time()) - 10, b"OggS hers"
AWKWARD = "tab\there\n\\.\n\\N'; DROP TABLE chat; -- 👨\u200d👧"
SCHEMA_8_ROWS = """
    INSERT INTO chat (id, jid, saved_name, chosen_name, hidden, message_count)
    VALUES (1, '{ana}', 'Ana Souza', NULL, false, 2), (2, '{group}', NULL, 'Obra', true, 1);
    INSERT INTO address VALUES ('{ana}', 1), ('{group}', 2);
    INSERT INTO message (id, at, chat_id, sender_id, from_me, wa_id, kind, origin, text) VALUES
        (11, now(), 1, 1, false, 'A', 'text', 'live', 'oi'), (12, now(), 1, 1, false, 'B', 'voice', 'live', ''),
        (13, now(), 2, 1, false, 'C', 'text', 'history', 'bom dia');
    INSERT INTO attachment (message_id, media_type, size, sha256, media_key, state)
    VALUES (12, 'audio', 9, '\\x{hash}', '\\x{hash}', 'done');
    INSERT INTO file (sha256, size, outcome, text) VALUES ('\\x{hash}', 9, 'transcript', 'marcada');
    INSERT INTO reaction VALUES (1, 'A', true, NULL, now(), '👍');
    INSERT INTO vocabulary VALUES ('', 'Batel');
    INSERT INTO do_not_contact (entry, reason) VALUES ('5541990000008@s.whatsapp.net', 'pediu');
    SELECT setval('message_id_seq', 13), setval('chat_id_seq', 2)
"""


@pytest.fixture
def backup(archive_services, db, tmp_path):
    db.store(
        Contact(jid=ANA, at=0, saved_name="Ana Souza"),
        Alias(phone=ANA, lid=ANA_LID),
        ChatInfo(jid=GROUP, at=0, subject="Obra", promoted=[ANA]),
        voice_note(ANA, SOUND, at=NOW),
        message(BRUNO_LID, AWKWARD, at=NOW, mentions=[ANA], quote=Quote(id="x", text="citada"), expires_in=9999),
        message(CARLA, "engano", id="C", at=NOW, detail={"a": 1}),
        Reaction(chat=CARLA, target="C", emoji="👍", at=NOW),
        Vote(chat=GROUP, sender=ANA, target="P", choices=[option_digest("sim")], at=NOW),
        Members(jid=GROUP, at=NOW, everyone=[ANA]),
        Edit(chat=CARLA, target="absent", text="x", at=NOW),
        Unreadable(reason="DecodeError", payload=bytes(range(256))),
    )
    archive_services.add_file(SOUND, "marcada")
    archive_services.record_send(CARLA, "antes")
    choose_preferences(db.admin, {"transcribe_days": 3})
    db.admin.execute(
        """INSERT INTO token (name, digest) VALUES ('phone', 'phone-digest');
           INSERT INTO vocabulary VALUES ('', 'Batel');
           INSERT INTO embedding (message_id, start, bits) VALUES (1, 0, repeat('a', 48)::bytea);
           INSERT INTO embedding_queue SELECT id, at FROM message WHERE id = 2;
           INSERT INTO do_not_contact (entry) VALUES ('5541990000008@s.whatsapp.net');
           INSERT INTO outage VALUES (now(), now(), 'network_down');
           INSERT INTO page_image SELECT sha256, 1, 'jpeg' FROM file;
           INSERT INTO download_usage SELECT min(id), current_date, 9 FROM chat;
           INSERT INTO sign_in VALUES ('a-session', 'session', now());
           UPDATE preference SET pinned = '{"alert_url": "https://alerts.example/a-topic"}'"""
    )
    archive_services.run("backup", tmp_path / "backup")
    return tmp_path / "backup"


def everything(archive_services, but=()):
    tables = archive_services.db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = {
        name: archive_services.db.rows(f"SELECT it::text FROM {name} it ORDER BY 1")
        for (name,) in tables
        if name not in (*LEFT_ALONE, "embedding_state", "embedding_queue", *but)
    }
    return rows, {path.name: path.read_bytes() for path in archive_services.settings.folder("media").glob("*")}


def rewritten(backup, change):
    """With a valid seal, as if a program had made it so."""
    with zipfile.ZipFile(backup) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members[MANIFEST])
    change(manifest, members)
    members[MANIFEST] = json.dumps(manifest).encode()
    path = backup.with_name("rewritten")
    path.write_bytes(b"".join(stream_zip(Member(name, [data]) for name, data in members.items())))
    return path


def test_a_backup_is_private_and_holds_no_secrets(backup):
    assert backup.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(backup) as source:
        content = b"".join(map(source.read, source.namelist())).decode(errors="replace")
    assert "phone-digest" in content
    assert not [secret for secret in ("a-session", "a-topic", tokens.digest_of(AGENT_TOKEN)) if secret in content]


def test_a_restore_gives_back_every_row_and_file_and_numbers_only_rise(archive_services, db, backup):
    before = everything(archive_services)
    assert all(before[0][name] for name in ("message", "attachment", "file", "reaction", "amendment", "admin_change"))
    archive_services.run("restore", backup, "--yes")
    assert everything(archive_services) == before
    (seen,) = db.rows("SELECT max(id) AS id, max(change) AS change FROM message")
    db.admin.execute("DELETE FROM message; DELETE FROM amendment; DELETE FROM vocabulary")
    for path in archive_services.settings.folder("media").iterdir():
        path.unlink()
    assert "--yes" in archive_services.refusal("restore", backup)
    assert "Messages: 3." in archive_services.run("restore", backup, "--yes")
    assert everything(archive_services) == before and archive_services.transfers() == []
    db.store(message(ANA, "depois"))
    assert db.value("SELECT id > %s AND change > %s FROM message WHERE text = 'depois'", seen)


def test_what_came_after_the_backup_is_kept(archive_services, db, backup):
    db.store(
        voice_note(ANA, b"OggS later", id="L"),
        message("5541990000007@s.whatsapp.net", "novo cliente"),
        Reaction(chat=ANA, target="L", emoji="❤", at=NOW),
        Reaction(chat=CARLA, target="C", emoji="", at=NOW + 1),
        Edit(chat=CARLA, target="C", text="corrigido", at=NOW + 1),
        Contact(jid=ANA, at=0, saved_name="Ana Lima"),
        Alias(phone=BRUNO, lid=BRUNO_LID),
    )
    archive_services.add_file(b"OggS later", "mais tarde")
    vocabulary.add(db.admin, "Mercês")
    choose_preferences(db.admin, {"message_retention_days": 0})
    before = everything(archive_services)
    assert "Messages that it added: 0." in archive_services.run("restore", backup, "--yes")
    assert everything(archive_services) == before


def conversation(db):
    return sorted(
        db.rows(
            """SELECT chat.jid, coalesce(sender.jid, '') AS sender, message.text, coalesce(media.text, '') AS heard,
                   coalesce((SELECT emoji FROM reaction WHERE (chat_id, target) = (chat.id, wa_id)), '')
               FROM message JOIN chat ON chat.id = chat_id LEFT JOIN chat sender ON sender.id = sender_id
               LEFT JOIN media ON message_id = message.id"""
        )
    )


def test_a_fresh_pairings_history_joins_the_backup_with_no_duplicates(archive_services, db, cluster, tmp_path):
    note, gone = voice_note(ANA, SOUND, id="V", at=NOW), message(ANA, "apagada", id="G", at=NOW)
    line, real = (message(CARLA, "exportada", id=it, at=NOW, origin="import") for it in ("export:1", "R"))
    db.store(note, gone, line, Revoke(chat=ANA, target="G", at=NOW), message(GROUP, "antiga", sender=ANA, id="O"))
    db.store(Alias(phone=ANA, lid=ANA_LID), message(BRUNO, "esquecida", id="F", at=NOW))
    archive_services.add_file(SOUND, "marcada")
    archive_services.run("forget", BRUNO, "--yes")
    archive_services.run("backup", tmp_path / "backup")
    with cluster.database() as fresh_db, running_archive_services(fresh_db) as fresh:
        fresh_db.store(
            voice_note(GROUP, b"OggS new", id="N", sender=CARLA),
            *(it.model_copy(update={"chat": ANA_LID}) for it in (note, gone)),
            real,
            message(BRUNO, "esquecida", id="F", at=NOW),
            Reaction(chat=GROUP, sender=CARLA, target="O", emoji="👍", at=NOW),
        )
        fresh.add_file(b"OggS new", "nova")
        for _ in range(2):
            fresh.run("restore", tmp_path / "backup", "--yes")
            assert conversation(fresh_db) == sorted(
                [
                    (ANA, ANA, "", "marcada", ""),
                    (ANA, ANA, "", "", ""),
                    (CARLA, CARLA, "exportada", "", ""),
                    (GROUP, ANA, "antiga", "", "👍"),
                    (GROUP, CARLA, "", "nova", ""),
                ]
            )
        assert fresh_db.value("SELECT terms <> '' FROM message WHERE wa_id = 'V'")
        assert len(list(fresh.settings.folder("media").iterdir())) == 2 and fresh.tables_holding("apagada") == []
        assert fresh_db.value("SELECT sum(message_count) FROM chat") == 5
        assert fresh_db.value("SELECT count(DISTINCT change) FROM message") == 5


@pytest.mark.parametrize(("backed_up", "here"), [("UTC", None), (None, "UTC"), ("UTC", "America/Sao_Paulo")])
def test_an_export_in_the_wrong_zone_is_not_doubled_by_a_restore(archive_services, cluster, tmp_path, backed_up, here):
    texts, noon = ["as calhas chegaram", "ficam para amanhã", "pode ser às quatro"], 1_741_878_000  # in São Paulo

    def fill(services, zone):
        if zone:
            lines = "".join(f"13/03/2025 12:0{number} - Ana Souza: {text}\n" for number, text in enumerate(texts))
            services.run("import", services.write("a.txt", lines), "--chat", ANA, "--me", "nobody", "--timezone", zone)
        else:
            services.db.store(*(message(ANA, text, at=noon + 60 * number) for number, text in enumerate(texts)))

    with cluster.database() as old_db, running_archive_services(old_db) as old_server:
        fill(old_server, backed_up)
        old_server.run("backup", tmp_path / "backup")
    fill(archive_services, here)
    archive_services.run("restore", tmp_path / "backup", "--yes")
    assert archive_services.texts() == texts
    assert archive_services.db.value("SELECT extract(epoch FROM min(at)) FROM message") == noon


def test_a_group_message_survives_the_deletion_of_another_with_its_id(archive_services, db, tmp_path):
    db.store(message(GROUP, "da Ana", id="X", sender=ANA), message(GROUP, "do Bruno", id="X", sender=BRUNO))
    archive_services.run("backup", tmp_path / "backup")
    db.store(Revoke(chat=GROUP, sender=BRUNO, target="X", at=NOW))
    archive_services.run("restore", tmp_path / "backup", "--yes")
    assert sorted(archive_services.texts()) == ["", "da Ana"]


def test_the_first_releases_database_is_copied_before_its_upgrade_and_restores_whole(archive_services, db):
    name, settings, digest = f"{db.admin.info.dbname}_old", archive_services.settings, hashlib.sha256(SOUND).digest()
    db.admin.execute(f"CREATE DATABASE {name}")
    with connect(make_conninfo(db.admin.info.dsn, password=db.admin.info.password, dbname=name)) as old:
        schema.migrate_tables(old, 8)
        old.execute(SCHEMA_8_ROWS.format(ana=ANA, group=GROUP, hash=digest.hex()))
        copy = save_before_upgrade(old, settings)
        schema.migrate(old)
        assert save_before_upgrade(old, settings) is None
    db.admin.execute(f"DROP DATABASE {name}")
    assert copy.stat().st_mode & 0o777 == 0o600
    with_media = rewritten(copy, lambda manifest, members: members.update({f"media/{digest.hex()}": SOUND}))
    assert "Messages: 3. Chats: 2. Files: 1." in archive_services.run("restore", with_media, "--yes")
    assert conversation(db) == sorted(
        [(ANA, ANA, "oi", "", "👍"), (ANA, ANA, "", "marcada", ""), (GROUP, ANA, "bom dia", "", "")]
    )
    assert db.rows("SELECT id FROM message ORDER BY id") == [(11,), (12,), (13,)]
    assert db.rows("SELECT name, hidden FROM chat WHERE NOT is_self ORDER BY 1") == [
        ("Ana Souza", False),
        ("Obra", True),
    ]
    assert (vocabulary.load(db.admin).own, db.value("SELECT reason FROM do_not_contact")) == ("Batel", "pediu")
    archive_services.run("forget", ANA, "--yes")
    assert not copy.exists()


def test_a_backup_counts_the_files_that_it_lacks(archive_services, db, backup):
    db.store(message(ANA, "", kind="video", attachment=attachment(b"never fetched", "video")))
    assert "not in the backup: 1." in archive_services.run("backup", backup)


def test_a_fresh_install_gets_it_all_and_keeps_its_own_tokens_and_position(archive_services, db, backup, cluster):
    with cluster.database() as fresh_db, running_archive_services(fresh_db, paired=False) as fresh:
        tokens.set_main_token(fresh_db.admin, "its own")
        fresh_db.admin.execute(
            """INSERT INTO lane_position VALUES ('spool', 'live', 7);
               INSERT INTO token (name, digest) VALUES ('laptop', 'laptop-digest')"""
        )
        fresh.record_send(BRUNO, "aqui")
        fresh.run("restore", backup, "--yes")
        own = ("token", "audit", "preference", "bridge")
        assert everything(fresh, own) == everything(archive_services, own)
        assert {row.digest for row in fresh_db.rows("TABLE token")} == {
            tokens.digest_of("its own"),
            "laptop-digest",
            "phone-digest",
        }
        assert {row.text for row in fresh_db.rows("TABLE audit")} == {"antes", "aqui"}
        assert fresh_db.rows("SELECT chosen, pinned FROM preference") == [
            (db.value("SELECT chosen FROM preference"), {})
        ]
        assert fresh_db.value("SELECT account_phone FROM bridge") == db.value("SELECT account_phone FROM bridge")
        assert fresh_db.value("SELECT mark FROM lane_position") == 7
        assert fresh_db.store(message("5541990000007@s.whatsapp.net")) == 1


def test_a_restore_undoes_no_block_hiding_forgetting_revocation_deletion_or_send(archive_services, db, backup):
    archive_services.run("forget", ANA, "--yes")
    db.store(Alias(phone=BRUNO, lid=BRUNO_LID), Revoke(chat=CARLA, target="C", at=NOW))
    archive_services.record_send(CARLA, "depois")
    choose_preferences(db.admin, {"approval": "owner"})
    db.admin.execute(
        f"""UPDATE chat SET hidden = true WHERE jid = '{BRUNO}';
            UPDATE token SET revoked_at = now() WHERE name = 'phone';
            INSERT INTO do_not_contact (entry) VALUES ('{CARLA}');
            INSERT INTO preview
                (code, token_name, token_digest, asked, jid, aliases, text, prepared_at, last_message, last_change)
            VALUES ('ABCD', 'agent', '', '', '{CARLA}', '{{}}', 'oi', now(), 0, 0)"""
    )
    assert "Messages that it added: 0." in archive_services.run("restore", backup, "--yes")
    assert (
        archive_services.texts() == [AWKWARD, ""]
        and archive_services.tables_holding("Ana Souza") == archive_services.tables_holding("marcada") == []
    )
    assert list(archive_services.settings.folder("media").iterdir()) == []
    assert db.value("SELECT hidden FROM chat JOIN message ON chat_id = chat.id WHERE text = %s", [AWKWARD])
    assert db.value("SELECT count(*) FROM do_not_contact") == 3
    assert db.value("SELECT revoked_at FROM token WHERE name = 'phone'")
    assert [row.text for row in db.rows("SELECT text FROM audit ORDER BY id")] == ["antes", "depois"]
    assert db.value("SELECT state FROM preview") == "void"
    assert db.value("SELECT chosen->>'approval' FROM preference") == "owner"


def test_a_restore_allows_no_group_again_and_tells_of_a_scheduled_message_that_it_ends(archive_services, db, tmp_path):
    db.admin.execute(f"INSERT INTO allowed_group VALUES ('{GROUP}'), ('2@g.us')")
    archive_services.run("backup", tmp_path / "backup")
    db.admin.execute(
        f"""DELETE FROM allowed_group WHERE jid = '{GROUP}';
            INSERT INTO audit (at, event, token_name, code, jid, send_at) VALUES
                (now(), 'group_denied', '', '', '{GROUP}', NULL), (now(), 'scheduled', 'agent', 'ABCD', '{ANA}', now());
            INSERT INTO preview (code, state, token_name, token_digest, asked, jid, aliases, text, prepared_at,
                last_message, last_change)
            VALUES ('ABCD', 'scheduled', 'agent', '', '', '{ANA}', '{{}}', 'oi', now(), 0, 0)"""
    )
    assert db.rows("SELECT code FROM unsent_schedule") == []
    archive_services.run("restore", tmp_path / "backup", "--yes")
    assert db.rows("SELECT jid FROM allowed_group") == [("2@g.us",)]
    assert db.rows("SELECT code FROM unsent_schedule") == [("ABCD",)]


def test_a_chat_stays_hidden_when_the_backup_has_its_number_only_as_typed(archive_services, db, tmp_path):
    db.store(message(ANA, id="export:1", origin="import"))
    archive_services.run("backup", tmp_path / "backup")
    db.store(message(ANA.replace("4199", "419"), "depois"))
    db.admin.execute("UPDATE chat SET hidden = true WHERE NOT is_self")
    archive_services.run("restore", tmp_path / "backup", "--yes")
    assert db.rows("SELECT hidden, message_count FROM chat WHERE NOT is_self") == [(True, 2)]


def test_a_damaged_newer_or_crafted_file_changes_nothing(archive_services, db, backup):
    db.store(message(ANA, "depois"))
    before, whole, chance = everything(archive_services), backup.read_bytes(), random.Random(1)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in chance.sample(range(len(whole)), 10)]
    for content in (b"", b"SELECT 1", whole[:-1], whole[: len(whole) // 2], *flipped):
        assert "damaged" in archive_services.refusal("restore", archive_services.write("bad", content), "--yes")
    for change, cause in (
        (lambda manifest, members: manifest.update(schema_version=9999, columns="new"), "newer Recado"),
        (lambda manifest, members: members.pop("tables/public.chat"), "damaged"),
        (lambda manifest, members: members.update({"tables/public.vocabulary": b"DROP TABLE chat;\n"}), "damaged"),
        (lambda manifest, members: manifest["columns"]["public.chat"].append("id) FROM PROGRAM 'true' --"), "tables"),
    ):
        assert cause in archive_services.refusal("restore", rewritten(backup, change), "--yes")
    assert everything(archive_services) == before and archive_services.transfers() == []


def test_a_backup_is_of_one_moment_and_holds_off_a_restore_until_it_ends_or_is_dropped(archive_services, db, backup):
    content = random.Random(1).randbytes(20 << 20)  # more than the sockets between can hold
    db.store(voice_note(BRUNO, content))
    archive_services.add_file(content)
    db.admin.execute("INSERT INTO dead_letter VALUES ('', now(), 'large', NULL, %s)", [content[: 12 << 20]])
    with archive_services.console.api.stream("GET", "/backup") as response:
        chunks = response.iter_bytes()
        first = next(chunks)
        db.store(voice_note(BRUNO, b"OggS later"))
        archive_services.add_file(b"OggS later")
        assert "is running" in archive_services.refusal("restore", backup, "--yes")
        whole = first + b"".join(chunks)
    with archive_services.console.api.stream("GET", "/backup") as response:
        next(response.iter_bytes())
    wait_for(lambda: not db.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "its end", 10)
    assert "Messages: 5. Chats: 4. Files: 3." in archive_services.run(
        "restore", archive_services.write("whole", whole), "--yes"
    )


def test_the_time_since_an_old_backup_is_recorded_as_a_gap(archive_services, db, backup):
    old = rewritten(backup, lambda manifest, members: manifest.update(taken_at="2025-03-13T14:30:00Z"))
    for _ in range(2):
        archive_services.run("restore", old, "--yes")
    gaps = db.rows(
        """SELECT state, ended_at > to_timestamp(%s) AS spans FROM outage WHERE started_at = '2025-03-13 14:30Z'""",
        [NOW],
    )
    assert gaps == [("restored", True)]


def test_todays_backup_restores_in_a_later_release_through_its_migrations(archive_services, db, backup, monkeypatch):
    later = b"""ALTER TABLE message RENAME origin TO was_origin; ALTER TABLE message ADD origin text;
        UPDATE vocabulary SET text = upper(text);
        CREATE TABLE remark (id int GENERATED BY DEFAULT AS IDENTITY, chat_id int REFERENCES chat);
        INSERT INTO remark (chat_id) SELECT id FROM chat WHERE is_group"""
    scripts = schema.migrations() | {900: later}
    monkeypatch.setattr(schema, "migrations", lambda: scripts)
    schema.migrate(db.admin)
    upgraded = everything(archive_services)
    db.admin.execute("DELETE FROM remark; DELETE FROM vocabulary; DELETE FROM message WHERE kind = 'text'")
    archive_services.run("restore", backup, "--yes")
    assert everything(archive_services) == upgraded and db.value("SELECT text FROM vocabulary") == "BATEL"
    assert db.rows("SELECT datname FROM pg_database WHERE datname LIKE '%restoring'") == []


def test_a_restore_keeps_the_later_list_of_members_and_the_later_vote(archive_services, db, backup):
    db.store(
        Members(jid=GROUP, at=NOW + 1, everyone=[CARLA]),
        Vote(chat=GROUP, sender=ANA, target="P", choices=[], at=NOW + 1),
    )
    archive_services.run("restore", backup, "--yes")
    assert db.rows("SELECT jid FROM member JOIN chat ON id = person_id") == [(CARLA,)]
    assert db.rows("SELECT choices FROM vote") == [([],)]
