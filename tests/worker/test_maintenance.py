import time

from recado_core import archive
from recado_core.archive import files
from recado_core.archive.attachments import VerifiedAttachment
from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Revoke
from recado_core.storage.paths import file_path
from recado_core.vocabulary import stored
from recado_core.vocabulary.lists import load_copy
from recado_worker.media import maintenance
from tests.support.media import GARDEN, NAME, TRAIN, hosted, sha256
from tests.support.samples import ANA, BRUNO, message

LAST_MONTH = int(time.time()) - 30 * 86_400


def found(db, word):
    return db.value("SELECT count(*) FROM message WHERE terms @@ %s::tsquery", [word])


def test_a_correction_reaches_old_transcripts_and_their_index_and_can_be_undone(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.run()
    heard = pipeline.media(note).text
    stored.add(db.admin, "orchard: garden")
    pipeline.work()
    assert pipeline.media(note).text == heard.replace("garden", "orchard") != heard
    assert (found(db, "orchard"), found(db, "garden"), db.value("SELECT raw_text FROM file")) == (1, 0, heard)
    assert load_copy(pipeline.settings).own == "orchard: garden"
    stored.remove(db.admin, "Orchard")
    pipeline.work()
    assert (pipeline.media(note).text, found(db, "garden")) == (heard, 1)


def test_a_file_goes_with_its_last_message_and_not_before(db, wa, pipeline):
    first, second = hosted(wa, GARDEN), hosted(wa, GARDEN, chat=BRUNO)
    db.store(first, second)
    pipeline.run()
    db.store(Revoke(chat=ANA, at=first.at, target=first.id))
    pipeline.work()
    assert "garden" in pipeline.media(second).text and len(pipeline.files()) == 1
    db.store(Revoke(chat=BRUNO, at=second.at, target=second.id))
    assert db.rows("SELECT FROM file") == []
    pipeline.work()
    assert pipeline.files() == []


def test_retention_keeps_transcript_and_key_and_any_file_that_is_still_needed(db, wa, pipeline):
    old, forwarded, unheard = (hosted(wa, content, at=LAST_MONTH) for content in (GARDEN, TRAIN, NAME))
    document = hosted(wa, b"contrato", "document", at=LAST_MONTH)
    db.store(old, forwarded, document, hosted(wa, TRAIN, chat=BRUNO))
    pipeline.run()
    db.store(unheard)
    pipeline.work()
    db.admin.execute("UPDATE file SET fetched_at = to_timestamp(%s)", [LAST_MONTH])
    pipeline.run_job("apply_retention")
    assert len(pipeline.files()) == 4
    choose_preferences(db.admin, {"media_retention_days": 7})
    pipeline.run_job("apply_retention")
    assert pipeline.files() == sorted(sha256(content).hex() for content in (TRAIN, NAME))
    pipeline.run_job("request_missing")
    assert "garden" in pipeline.media(old).text and pipeline.media(document).text is None
    pipeline.ask(document)
    pipeline.work()
    assert pipeline.media(document).text == "contrato"


def test_retention_leaves_a_file_that_a_scheduled_message_will_send(db, wa, pipeline):
    db.store(hosted(wa, b"planta", "document", at=LAST_MONTH))
    pipeline.run()
    choose_preferences(db.admin, {"media_retention_days": 7})
    db.admin.execute("UPDATE file SET fetched_at = to_timestamp(%s)", [LAST_MONTH])
    db.admin.execute(
        """INSERT INTO preview (code, kind, digest, token_name, token_digest, asked, jid, aliases, text, prepared_at,
               last_message, last_change) VALUES ('ABCD', 'document', %s, '', '', '', '', '{}', '', now(), 0, 0)""",
        [sha256(b"planta").hex()],
    )
    for state, files_left in (("scheduled", 1), ("used", 0)):
        db.admin.execute("UPDATE preview SET state = %s", [state])
        pipeline.run_job("apply_retention")
        assert len(pipeline.files()) == files_left


def test_a_note_whose_job_was_lost_gets_another(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    db.admin.execute("DELETE FROM job")
    pipeline.run_job("request_missing")
    pipeline.run()
    assert pipeline.media(note).status == "transcript"


def test_an_imported_file_is_transcribed_with_no_key(db, pipeline):
    imported = VerifiedAttachment(media_type="audio", sha256=sha256(GARDEN))
    db.store(note := message(kind="voice", attachment=imported))
    assert pipeline.media(note).status == "absent"
    with files.draft_file(pipeline.settings) as path, archive.writing(db.admin):
        path.write_bytes(GARDEN)
        files.add_file(db.admin, pipeline.settings, files.describe(path))
    pipeline.run()
    assert "garden" in pipeline.media(note).text


def test_the_sweep_removes_what_a_crash_left_once_it_is_old_and_nothing_else(db, wa, pipeline, monkeypatch):
    db.store(hosted(wa, GARDEN))
    pipeline.work()
    file_path(pipeline.settings, sha256(TRAIN)).write_bytes(TRAIN)
    for name in (f"{'0' * 32}.draft", "notes.txt"):
        (pipeline.settings.folder("media") / name).touch()
    pipeline.run_job("remove_stray_files")
    assert len(pipeline.files()) == 4
    monkeypatch.setattr(maintenance, "STRAY_AFTER_SECONDS", -1)
    pipeline.run_job("remove_stray_files")
    assert pipeline.files() == [sha256(GARDEN).hex(), "notes.txt"]
