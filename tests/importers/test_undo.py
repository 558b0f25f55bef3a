"""Undoing imports, and the questions that keep a wrong one from happening. All samples are invented."""

import hashlib
import json
import re

import pytest

from recado_core import archive
from recado_core.archive import files, import_log
from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import (
    Alias,
    ChatFlags,
    ChatInfo,
    Contact,
    Edit,
    Members,
    Quote,
    Reaction,
    Revoke,
    Vote,
    option_digest,
)
from recado_worker.importers import undo
from tests.importers.test_import_chat import (
    ANDROID,
    NAME,
    NUMBER,
    PTT,
    SOUND,
    TEXTS,
    as_whatsapp_tells_it,
    at,
    import_ana,
)
from tests.support.archive_fixture import running_archive_services
from tests.support.console import Visitor, words_on
from tests.support.forms import open_page
from tests.support.samples import ANA, ANA_LID, BRUNO, GROUP, message, voice_note
from tests.support.waiting import wait_for


def listed(services):
    return json.loads(services.run("imports", "--json"))


def undo_last(services):
    return services.run("imports", "undo", str(listed(services)[0]["id"]), "--yes")


def state(services):
    tables = (
        "chat",
        "address",
        "message",
        "attachment",
        "file",
        "reaction",
        "amendment",
        "import_run",
        "import_change",
    )
    rows = {
        name: services.db.rows(f"SELECT (to_jsonb(it) - 'change')::text FROM {name} it ORDER BY 1") for name in tables
    }
    return rows, sorted(services.settings.folder("media").glob("*"))


def record(db, *events):
    """Store events as an importer that has WhatsApp's ids does."""
    connection = db.connect("worker")
    with archive.writing(connection):
        import_log.record_as(connection, import_log.start(connection, "upload", "wacli", "wacli.db"))
        archive.store(connection, events)


def test_an_import_is_listed_and_its_undo_leaves_no_trace(archive_services):
    before = state(archive_services)
    assert "recado imports undo 1" in import_ana(archive_services)
    (summary,) = listed(archive_services)
    assert summary.items() >= {"id": 1, "chat": ANA, "messages": 4, "files": 1, "state": "done"}.items()
    assert f"1  {NAME}.zip" in archive_services.run("imports")
    assert "--yes" in archive_services.refusal("imports", "undo", "1")
    assert "Messages removed: 4. Files removed: 1." in undo_last(archive_services)
    assert state(archive_services) == before
    assert "no such import" in archive_services.refusal("imports", "undo", "1", "--yes")
    assert "Imported 4 new" in import_ana(archive_services)


@pytest.mark.parametrize("live", [as_whatsapp_tells_it(), as_whatsapp_tells_it()[:2]])
def test_what_was_there_before_stays_as_it_was(archive_services, db, live):
    db.store(*live, Contact(jid=ANA, at=5, push_name="Aninha"))
    before = state(archive_services)
    import_ana(archive_services)
    archive_services.add_file(SOUND, "passo amanhã")
    undo_last(archive_services)
    assert state(archive_services) == before


def test_undoing_a_later_export_takes_back_its_file_and_its_edit(archive_services):
    lines = "13/03/2025 14:30 - Ana Souza: {}\n13/03/2025 14:32 - Ana Souza: {}\n"
    import_ana(archive_services, lines.format("às 15h", "<Mídia oculta>"), files=False)
    before = state(archive_services)
    import_ana(archive_services, lines.format("às 16h <Mensagem editada>", f"{PTT} (arquivo anexado)"))
    assert archive_services.texts() == ["às 16h", ""]
    undo_last(archive_services)
    assert state(archive_services) == before


def test_names_reactions_edits_and_quotations_in_live_rows_are_put_back(archive_services, db):
    db.store(
        message(ANA, "às 15h", id="A"),
        message(ANA, "sim", quote=Quote(id="OLD", text="pode ser?")),
        message(ANA, "", id="U", kind="undecryptable"),
        ChatInfo(jid=GROUP, at=1, subject="Obra"),
    )
    before, later = state(archive_services), at("14:30") + 10**7
    record(
        db,
        message(ANA, "pode ser?", id="OLD", origin="import"),
        message(ANA, "legível", id="U", origin="import"),
        voice_note(GROUP, SOUND, sender=BRUNO, origin="import"),
        Edit(chat=ANA, target="A", text="às 16h", at=later),
        Edit(chat=ANA, target="absent", text="x", at=later),
        Reaction(chat=ANA, target="A", emoji="👍", at=later),
        Contact(jid=ANA, at=0, saved_name="Ana Souza"),
        ChatInfo(jid=GROUP, at=9, subject="Obra 2", promoted=[BRUNO]),
    )
    assert {"às 16h", "legível"} <= set(archive_services.texts())
    undo_last(archive_services)
    assert state(archive_services) == before


def test_what_changed_again_or_was_deleted_since_is_not_put_back(archive_services, db):
    db.store(message(ANA, "primeira", id="A"), message(ANA, "segredo", id="B"))
    record(db, *(Edit(chat=ANA, target=target, text="segunda", at=at("15:00")) for target in "AB"))
    db.store(Edit(chat=ANA, target="A", text="terceira", at=at("16:00")), Revoke(chat=ANA, target="B", at=at("16:00")))
    assert archive_services.tables_holding("segredo") == []
    undo_last(archive_services)
    assert archive_services.texts() == ["terceira", ""]


@pytest.mark.parametrize("address", [ANA, ANA_LID])
def test_what_whatsapp_delivered_after_the_import_stays(archive_services, db, address):
    import_ana(archive_services)
    db.store(*as_whatsapp_tells_it(address)[2:], Contact(jid=ANA, at=0, saved_name="Ana Souza"))
    db.store(Alias(phone=ANA, lid=ANA_LID))
    assert db.value("SELECT on_disk FROM media")
    assert "Messages removed: 2." in undo_last(archive_services)
    assert archive_services.texts() == TEXTS[2:]
    assert db.value("SELECT saved_name FROM chat WHERE jid = %s", [ANA]) == "Ana Souza"
    assert db.value("SELECT on_disk FROM media") == (address == ANA)  # under the LID it can be fetched anew


@pytest.mark.parametrize("address", [ANA, ANA_LID])
def test_another_bridges_message_stays_once_whatsapp_delivers_it_too(archive_services, db, address):
    record(db, *(message(ANA, text, id=text, origin="import") for text in ("um", "dois")))
    db.store(message(address, "um", id="um"))
    db.store(Alias(phone=ANA, lid=ANA_LID))
    undo_last(archive_services)
    assert archive_services.texts() == ["um"]


def test_forgetting_removes_the_record_too(archive_services):
    import_ana(archive_services)
    archive_services.run("forget", ANA, "--yes")
    assert listed(archive_services) == [] and archive_services.tables_holding("Souza") == []


@pytest.mark.parametrize(
    ("name", "options", "warning"),
    [
        (f"{NAME}.txt", ["--chat", "Bruno Lima"], "names Ana Souza"),
        ("chat.txt", ["--chat", "Bruno Lima", "--me", "Marina"], "names Ana Souza"),
        (f"{NAME}.txt", ["--chat", "Obra", "--me", "Marina"], "names Ana Souza"),
        ("WhatsApp Chat with Obra.txt", ["--chat", NUMBER], "names Obra"),
        (f"{NAME}.txt", ["--me", "Ana Souza"], "Ana Souza is one of your contacts"),
    ],
)
def test_an_export_that_looks_like_anothers_is_a_question(archive_services, db, name, options, warning):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=BRUNO, at=0, saved_name="Bruno Lima"))
    db.store(ChatInfo(jid=GROUP, at=0, subject="Obra"))
    before, path = state(archive_services), archive_services.write(name, ANDROID)
    refusal = archive_services.refusal("import", path, *options)
    assert warning in refusal and "--yes" in refusal and state(archive_services) == before
    assert "Imported 4 new" in archive_services.run("import", path, *options, "--yes")
    undo_last(archive_services)
    assert state(archive_services) == before
    assert "Imported 4 new" in import_ana(archive_services)


def test_before_pairing_the_zone_is_asked_for(db):
    with running_archive_services(db, paired=False) as services:
        arguments = ["import", services.write(f"{NAME}.txt", ANDROID), "--chat", NUMBER, "--yes"]
        assert "--timezone America/Sao_Paulo" in services.refusal(*arguments)
        assert "Marte is not a time zone" in services.refusal(*arguments, "--timezone", "Marte")
        services.run(*arguments, "--timezone", "america/sao paulo")
        assert db.value("SELECT extract(epoch FROM min(at)) FROM message") == at("14:30")


@pytest.mark.parametrize(
    "text",
    [
        ANDROID,
        "13/03/2025 14:30 - Ana Souza: ok\n",
        "13/03/2025 14:30 - Ana Souza: <Mídia oculta>\n" * 3,
        "13/01/2025 14:30 - Ana Souza: ok\n13/07/2025 14:30 - Ana Souza: ok\n",
    ],
    ids=["usual", "one word", "no words", "across summer time"],
)
def test_the_same_export_never_doubles_whatever_the_zone(archive_services, text):
    import_ana(archive_services, text, "--timezone", "Europe/Lisbon")
    for options in ([], ["--timezone", "Asia/Kolkata"]):
        assert "Imported 0 new" in import_ana(archive_services, text, *options)


@pytest.mark.parametrize("address", [ANA, ANA_LID])
def test_history_moves_an_export_that_was_read_in_the_wrong_zone(archive_services, db, address):
    text = "12/03/2025 09:00 - Ana Souza: antes\n" + ANDROID
    import_ana(archive_services, text, "--timezone", "UTC")
    db.store(*as_whatsapp_tells_it(address))
    db.store(Alias(phone=ANA, lid=ANA_LID))
    assert "Imported 0 new" in import_ana(archive_services, text, "--timezone", "UTC")
    assert archive_services.texts() == ["antes", *TEXTS]
    assert db.value("SELECT extract(epoch FROM first_at) FROM chat WHERE jid = %s", [ANA]) == at("09:00") - 86_400


def test_the_console_asks_warns_and_undoes_in_the_owners_language(archive_services, db):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=BRUNO, at=0, saved_name="Bruno Lima"))
    choose_preferences(db.admin, {"locale": "pt_BR"})
    owner = Visitor(archive_services.console.settings.inner_url("console")).sign_in()

    def finished(response):
        wait_for(lambda: "data-stage" not in owner.get(response.url).text, "the job", 20)
        return open_page(owner, response.url)

    fields = {"csrf": owner.csrf, "chat": "Bruno Lima"}
    question = finished(owner.post("/import", data=fields, files={"file": (f"{NAME}.txt", ANDROID.encode())}))
    report = finished(question.press("Continuar", choice="yes").response)
    assert "Importar mesmo assim?" in words_on(question.response) and archive_services.texts() == TEXTS
    assert not re.search(r"--\w|`|Imported", words_on(question.response) + words_on(report.response))
    undone = finished(open_page(owner, "/import").press("Desfazer").press("Desfazer a importação").response)
    assert "Mensagens removidas: 4." in words_on(undone.response) and archive_services.texts() == []
    owner.close()


def test_an_undo_counts_a_file_that_another_job_erased_first(archive_services, db, monkeypatch):
    def erase_first(job, run):
        with archive.writing(db.admin):
            files.erase_if_unused(db.admin, job.settings, hashlib.sha256(SOUND).digest())
        assert list(job.settings.folder("media").iterdir()) == []
        return []

    import_ana(archive_services)
    monkeypatch.setattr(undo, "_revert_changes", erase_first)
    assert "Messages removed: 4. Files removed: 1." in undo_last(archive_services)


def test_an_undo_takes_back_votes_members_and_what_was_said_of_a_group(archive_services, db):
    db.store(message(GROUP, "Dia?\nHoje", kind="poll", id="P", sender=ANA))
    before = state(archive_services)
    record(
        db,
        Vote(chat=GROUP, sender=ANA, target="P", at=1, choices=[option_digest("Hoje")]),
        Members(jid=GROUP, at=1, everyone=[ANA, BRUNO]),
        ChatInfo(jid=GROUP, at=1, description="Avisos"),
        ChatFlags(jid=GROUP, at=1, archived=True),
    )
    assert db.value("SELECT (SELECT count(*) FROM vote) + (SELECT count(*) FROM member)") == 3
    undo_last(archive_services)
    assert db.value("SELECT (SELECT count(*) FROM vote) + (SELECT count(*) FROM member)") == 0
    assert state(archive_services)[0]["chat"] == before[0]["chat"]
