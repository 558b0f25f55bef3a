"""Uncertain transcripts, and old ones made again."""

import pytest

from recado_core.archive import files, retranscription
from recado_core.db import schema
from recado_core.db.connection import connect
from recado_core.events import Quote
from recado_core.render.lines import format_content, load_lines
from recado_core.storage.paths import file_path
from recado_worker.transcription import notes
from tests.support.media import GARDEN, TRAIN, hosted, recording, samples_of, sha256, silence
from tests.support.samples import message
from tests.support.servers import PASSWORD


def line_of(db, pipeline, note):
    return load_lines(db.admin, [pipeline.media(note).message_id])[0]


@pytest.fixture
def outdated(db, wa, pipeline):
    """Store a note as another model left it, and ask for it to be transcribed again."""

    def outdated(content):
        db.store(note := hosted(wa, content))
        pipeline.run()
        db.admin.execute("UPDATE file SET outcome = NULL, main_model = NULL WHERE sha256 = %s", [sha256(content)])
        db.admin.execute("UPDATE attachment SET state = 'waiting' WHERE sha256 = %s", [sha256(content)])
        files.store_transcript(db.admin, sha256(content), "pelican", "pelican", "en", "local", "small")
        pipeline.run_job("request_missing")
        assert db.rows("SELECT FROM job") == [] and retranscription.request(db.admin) == 1
        pipeline.run_job("request_missing")
        return note

    return outdated


def test_gibberish_is_labelled_as_uncertain_and_clear_speech_is_not(db, wa, pipeline):
    db.store(clear := hosted(wa, GARDEN), backwards := hosted(wa, recording(samples_of("en-garden")[::-1].copy())))
    pipeline.run()
    lines = [line_of(db, pipeline, note) for note in (clear, backwards)]
    assert [line.transcript_uncertain for line in lines] == [False, True]
    assert ["uncertain transcript" in format_content(line) for line in lines] == [False, True]

    db.store(*(message(note.chat, "como?", quote=Quote(id=note.id, sender=note.sender)) for note in (clear, backwards)))
    replies = load_lines(db.admin, [row.id for row in db.rows("SELECT id FROM message WHERE text = 'como?'")])
    assert [reply.quote.text for reply in replies] == [line.transcript for line in lines]
    assert ["uncertain transcript" in format_content(reply) for reply in replies] == [False, True]


def test_an_old_transcript_is_replaced_after_live_notes_and_is_not_news(db, wa, pipeline, outdated):
    old = outdated(GARDEN)
    change = db.value("SELECT change FROM message")
    db.store(live := hosted(wa, TRAIN))
    pipeline.work()
    pipeline.transcribe(limit=1)
    assert (pipeline.media(live).status, pipeline.media(old).text) == ("transcript", "pelican")
    pipeline.transcribe()
    assert "garden" in pipeline.media(old).text
    (row,) = db.rows("SELECT change, terms::text FROM message WHERE wa_id = %s", [old.id])
    assert row.change == change and "garden" in row.terms and "pelican" not in row.terms
    assert retranscription.counts(db.admin) == retranscription.RetranscriptionCounts(outdated=0, waiting=0)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_long_note_keeps_its_old_text_until_the_new_one_is_whole(db, pipeline, outdated, monkeypatch, is_stopped):
    monkeypatch.setattr(notes, "SLICE_SECONDS", 30)
    note = outdated(recording(samples_of("en-garden"), silence(30), samples_of("en-train")))
    pipeline.transcribe(limit=1)
    assert pipeline.media(note).text == "pelican"
    if is_stopped:
        retranscription.cancel(db.admin)
    pipeline.transcribe()
    text = pipeline.media(note).text
    assert text == "pelican" if is_stopped else "garden" in text and "train" in text
    assert db.rows("SELECT FROM job") == []


def test_old_words_that_the_new_model_does_not_find_stay_as_uncertain(db, pipeline, outdated):
    note = outdated(recording(silence(2)))
    pipeline.transcribe()
    line = line_of(db, pipeline, note)
    assert (line.transcript, line.transcript_uncertain) == ("pelican", True)


def test_a_transcript_outlives_audio_that_vanished_before_its_turn(db, pipeline, outdated):
    note = outdated(GARDEN)
    file_path(pipeline.settings, sha256(GARDEN)).unlink()
    pipeline.transcribe()
    assert (pipeline.media(note).text, retranscription.counts(db.admin).waiting) == ("pelican", 0)


def test_an_upgrade_reopens_what_the_first_release_called_no_speech_or_damaged(cluster, db):
    db.admin.execute("CREATE DATABASE released_audio")
    with connect(cluster.postgres.url("postgres", PASSWORD, "released_audio")) as connection:
        schema.migrate_tables(connection, 8)
        connection.execute(
            """CREATE TEMP TABLE note (id, outcome, on_disk) AS VALUES
                   (1, 'no_speech', true), (2, 'no_speech', false), (3, 'failed', true), (4, 'transcript', true);
               INSERT INTO chat (id, jid) VALUES (1, '1@lid');
               INSERT INTO message (id, at, chat_id, sender_id, from_me, origin, wa_id, kind, text)
               OVERRIDING SYSTEM VALUE SELECT id, now(), 1, 1, false, 'live', id, 'voice', '' FROM note;
               INSERT INTO attachment (message_id, media_type, size, sha256, media_key, state)
               SELECT id, 'audio', 9, int4send(id), 'key', 'done' FROM note;
               INSERT INTO file (sha256, size, on_disk, outcome, heard_until)
               SELECT int4send(id), 9, on_disk, outcome, 90 FROM note"""
        )
        schema.migrate(connection)
        connection.execute("SELECT want_media(id, 6) FROM note")
        statuses = [row.status for row in connection.execute("SELECT status FROM media ORDER BY message_id")]
        jobs = sorted(row.kind for row in connection.execute("SELECT kind FROM job WHERE priority = 6"))
        so_far = files.pending_file(connection, (1).to_bytes(4))
    db.admin.execute("DROP DATABASE released_audio WITH (FORCE)")
    assert (statuses, jobs) == (["waiting"] * 3 + ["transcript"], ["download", "transcribe", "transcribe"])
    assert so_far.heard_until == 0
