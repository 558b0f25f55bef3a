import numpy as np
import pytest

from recado_core.config.stored_preferences import choose_preferences
from recado_core.events import Contact, Revoke
from recado_core.jobs.queue import Priority
from recado_core.status.speech import speech_status
from recado_core.storage.paths import file_path
from recado_core.vocabulary import stored
from recado_worker.runtime.runner import MAX_CRASHES
from recado_worker.transcription.transcriber import DEATHS_BEFORE_PAUSE, SHORTEST_PAUSE_SECONDS
from tests.support.media import GARDEN, NAME, THANKS, TRAIN, hosted, mute_video, recording, samples_of, sha256, silence
from tests.support.samples import ACCOUNT, ANA, BRUNO
from tests.support.workers import speech_service


@pytest.fixture
def calls(whisper, monkeypatch):
    """The options with which the real engine was called."""
    seen, transcribe = [], whisper.transcribe
    monkeypatch.setattr(whisper, "transcribe", lambda path, **given: seen.append(given) or transcribe(path, **given))
    return seen


@pytest.fixture
def service(pipeline):
    with speech_service() as service:
        pipeline.start_transcriber(transcription="api", transcription_url=service.url)
        yield service


def test_silence_and_noise_are_final_as_no_speech(db, wa, pipeline):
    stored.install(db.admin, "imoveis-br")
    noise = np.random.default_rng(1).normal(0, 0.1, 5 * 16_000).astype(np.float32)
    notes = [hosted(wa, recording(silence(5))), hosted(wa, recording(noise))]
    db.store(*notes)
    pipeline.run()
    assert (pipeline.statuses(*notes), db.rows("SELECT FROM job")) == (["no_speech"] * 2, [])


def test_audio_that_is_not_audio_fails_and_the_next_note_goes_on(db, wa, pipeline):
    notes = [hosted(wa, content) for content in (b"OggS and then nothing", b"plain words", GARDEN)]
    db.store(*notes)
    pipeline.run()
    assert pipeline.statuses(*notes) == ["failed", "failed", "transcript"] and pipeline.media(notes[1]).text is None
    assert speech_status(db.admin).waiting == 0


def test_the_hint_ends_with_the_owner_and_the_contact_whose_name_is_then_spelled_right(db, wa, pipeline, calls):
    db.store(ACCOUNT, Contact(jid=ANA, at=0, saved_name="Katheryn 🏠 2"), note := hosted(wa, NAME))
    choose_preferences(db.admin, {"locale": "en"})
    pipeline.run()
    assert calls[0]["hint"] == "WhatsApp, Marina, Katheryn" and "Katheryn" in pipeline.media(note).text


def test_a_doubt_about_the_language_is_settled_by_the_chat_else_by_the_locale(db, wa, pipeline, calls):
    choose_preferences(db.admin, {"locale": "pt_BR"})
    for note in (hosted(wa, GARDEN), hosted(wa, NAME), hosted(wa, THANKS, chat=BRUNO)):
        db.store(note)
        pipeline.run()
    assert [call["fallback_language"] for call in calls] == ["pt_BR", "en", "pt_BR"]


def test_a_long_note_goes_in_slices_lets_a_short_one_pass_and_is_corrected_to_its_end(db, wa, pipeline):
    stored.add(db.admin, "Katheryn: Katherine, Catherine")
    long = hosted(wa, recording(samples_of("en-garden"), silence(200), samples_of("en-name")))
    db.store(long)
    pipeline.ask(long)
    pipeline.work()
    db.store(short := hosted(wa, TRAIN))
    pipeline.work()
    pipeline.transcribe(limit=2)
    assert pipeline.statuses(long, short) == ["waiting", "transcript"] and pipeline.media(long).text is None
    pipeline.transcribe()
    text = pipeline.media(long).text
    assert text.count("garden") == 1 and "call Katheryn" in text and "train" not in text


def test_notes_go_on_demand_then_live_then_history(db, wa, pipeline):
    notes = [hosted(wa, GARDEN, origin="history"), hosted(wa, TRAIN), hosted(wa, NAME, origin="history")]
    db.store(*notes)
    pipeline.work()
    pipeline.ask(notes[2])
    priorities = {row.subject: row.priority for row in db.rows("SELECT * FROM job")}
    assert [priorities[sha256(content).hex()] for content in (NAME, TRAIN, GARDEN)] == [
        Priority.ON_DEMAND,
        Priority.LIVE,
        Priority.HISTORY,
    ]


def test_a_transcript_that_comes_after_the_deletion_brings_nothing_back(db, wa, pipeline, whisper, monkeypatch):
    db.store(note := hosted(wa, GARDEN))
    transcribe = whisper.transcribe

    def delete_meanwhile(path, **given):
        db.store(Revoke(chat=ANA, at=note.at, target=note.id))
        return transcribe(path, **given)

    monkeypatch.setattr(whisper, "transcribe", delete_meanwhile)
    pipeline.run()
    pipeline.work()
    assert (db.rows("SELECT FROM file"), db.value("SELECT terms FROM message"), pipeline.files()) == ([], "", [])


def test_a_file_that_vanished_from_disk_is_fetched_again(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.work()
    file_path(pipeline.settings, sha256(GARDEN)).unlink()
    pipeline.run()
    pipeline.run()
    assert (pipeline.media(note).status, len(wa.downloads)) == ("transcript", 2)


def test_notes_are_kept_while_transcription_is_off_and_heard_once_it_is_on(db, wa, pipeline):
    pipeline.start_transcriber(transcription="off")
    db.store(note := hosted(wa, GARDEN))
    pipeline.run()
    assert (pipeline.media(note).status, pipeline.media(note).on_disk) == ("off", True)
    pipeline.start_transcriber()
    pipeline.run()
    assert pipeline.media(note).status == "transcript"


def test_a_missing_model_pauses_says_why_and_spends_nothing(db, wa, pipeline, tmp_path):
    pipeline.start_transcriber(model=str(tmp_path))
    db.store(note := hosted(wa, GARDEN))
    pipeline.run()
    assert pipeline.media(note).status == "paused" and "model.bin" in speech_status(db.admin).sentence
    assert db.rows("SELECT attempts, crash_count FROM job") == [(0, 0)]


def test_one_death_while_loading_the_model_holds_nothing_up(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.open_loads.value = 1
    pipeline.start_transcriber()
    pipeline.run()
    assert pipeline.media(note).status == "transcript" and pipeline.open_loads.value == 0


def test_repeated_deaths_while_loading_the_model_are_not_blamed_on_a_note(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.open_loads.value = DEATHS_BEFORE_PAUSE
    pipeline.start_transcriber()
    pipeline.run()
    assert pipeline.media(note).status == "paused" and "memory" in speech_status(db.admin).sentence


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_service_that_refuses_for_long_fails_no_note_and_resumes_by_itself(db, wa, pipeline, service, status):
    service.status = status
    db.store(note := hosted(wa, GARDEN))
    for _ in range(MAX_CRASHES + 2):
        pipeline.skip_waits()
        pipeline.run()
    assert (pipeline.media(note).status, service.requests) == ("paused", MAX_CRASHES + 2)
    service.status = 200
    pipeline.skip_waits()
    pipeline.run()
    assert (pipeline.media(note).engine, speech_status(db.admin).state) == ("api", "ready")


def test_a_request_to_slow_down_holds_back_every_note(db, wa, pipeline, service):
    service.status = 429
    db.store(hosted(wa, GARDEN), hosted(wa, TRAIN))
    pipeline.run()
    assert service.requests == 1 and db.value("SELECT resume_at > now() + interval '9 minutes' FROM speech_engine")


def test_a_busy_service_that_names_no_wait_is_given_a_rest_too(db, wa, pipeline, service):
    service.status = 503
    db.store(hosted(wa, GARDEN))
    pipeline.work()
    before = db.value("SELECT now()")
    pipeline.transcribe(limit=1)
    assert (db.value("SELECT resume_at FROM speech_engine") - before).total_seconds() >= SHORTEST_PAUSE_SECONDS


@pytest.mark.parametrize(("deaths", "outcome"), [(MAX_CRASHES - 1, "transcript"), (MAX_CRASHES, "failed")])
def test_a_note_outlives_a_few_deaths_of_its_worker_but_not_many(
    db, wa, pipeline, whisper, monkeypatch, deaths, outcome
):
    db.store(note := hosted(wa, GARDEN))
    pipeline.work()
    with monkeypatch.context() as patch:
        patch.setattr(whisper, "transcribe", lambda *_, **__: exit())
        for _ in range(deaths):
            with pytest.raises(SystemExit):
                pipeline.transcribe()
            pipeline.transcriber.recover()
    pipeline.transcribe()
    assert (pipeline.media(note).status, db.rows("SELECT kind FROM job WHERE kind <> 'erase'")) == (outcome, [])


def test_a_failed_note_is_tried_again_on_demand_but_not_within_a_day(db, wa, pipeline):
    db.store(note := hosted(wa, GARDEN))
    pipeline.work()
    db.admin.execute("UPDATE job SET crash_count = %s", [MAX_CRASHES])
    pipeline.transcribe()
    pipeline.ask(note)
    assert pipeline.media(note).status == "failed"
    db.admin.execute("UPDATE file SET fetched_at = now() - interval '2 days'")
    pipeline.ask(note)
    pipeline.run()
    assert "garden" in pipeline.media(note).text


def test_a_transcriber_that_has_gone_quiet_is_reported(db, pipeline):
    db.admin.execute("UPDATE speech_engine SET beat_at = now() - interval '2 minutes'")
    assert "not running" in speech_status(db.connect("mcp")).sentence


def test_a_video_with_no_sound_track_has_no_speech(db, wa, pipeline):
    db.store(video := hosted(wa, mute_video(), "video"))
    pipeline.ask(video)
    pipeline.run()
    assert pipeline.media(video).status == "no_speech"
