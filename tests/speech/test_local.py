import subprocess
import sys

import numpy as np
import pytest

from recado_core.config.settings import Settings
from recado_speech import BadAudioError, ConfigurationError, activity, hardware, open_engine
from tests.speech.clips import (
    DEMO,
    GARDEN,
    GARDEN_TEXT,
    NAME,
    RATE,
    TRAIN,
    TRAIN_TEXT,
    in_a_noisy_room,
    joined,
    noises,
    silence,
    write_audio,
)

pytestmark = pytest.mark.slow

TINY = "openai/whisper-tiny"


def test_a_note_comes_back_as_text_in_its_language(engine):
    result = engine.transcribe(GARDEN)
    assert (result.text, result.language, result.engine, result.model) == (GARDEN_TEXT, "en", "local", TINY)
    assert result.seconds == pytest.approx(4.45, abs=0.05)
    assert result.resume_at is None and not result.is_uncertain


def test_clear_speech_keeps_its_language_whatever_the_chat_usually_speaks(engine):
    assert engine.transcribe(GARDEN, fallback_language="pt").text == GARDEN_TEXT
    assert engine.transcribe(DEMO / "pt-orcamento.ogg", fallback_language="en").language == "pt"


def test_a_word_or_two_takes_the_usual_language_of_the_chat(engine, tmp_path):
    note = write_audio(tmp_path / "bom-dia.ogg", joined(DEMO / "pt-orcamento.ogg")[: round(1.1 * RATE)])
    assert [engine.transcribe(note, fallback_language=usual).language for usual in ("pt_BR", "it")] == ["pt", "it"]


def test_an_unknown_language_names_the_setting(engine):
    with pytest.raises(ConfigurationError, match="RECADO_LANGUAGE"):
        engine.transcribe(GARDEN, language="klingon")


@pytest.mark.parametrize("name", noises())
def test_silence_and_noise_give_no_speech(engine, tmp_path, name):
    result = engine.transcribe(write_audio(tmp_path / "note.ogg", noises()[name]), hint="Ana Souza, Curitiba")
    assert (result.text, result.language, result.is_uncertain) == ("", "", False)


def test_speech_that_the_voice_detector_misses_is_transcribed_as_uncertain(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(activity, "voice_probabilities", lambda frames: np.zeros(len(frames), np.float32))
    result = engine.transcribe(write_audio(tmp_path / "note.ogg", joined(GARDEN, 5, TRAIN)))
    assert (result.text, result.language, result.is_uncertain) == (f"{GARDEN_TEXT} {TRAIN_TEXT}", "en", True)


@pytest.mark.parametrize("seed", range(3))
def test_speech_in_a_noisy_room_is_transcribed(engine, tmp_path, seed):
    note = write_audio(tmp_path / "note.ogg", in_a_noisy_room(joined(TRAIN), np.random.default_rng(seed)))
    assert "station" in engine.transcribe(note).text


@pytest.mark.parametrize("kind", ["reversed", "fragment"])
def test_words_made_out_of_what_is_not_speech_are_uncertain(engine, tmp_path, kind):
    samples = joined(GARDEN)[::-1].copy() if kind == "reversed" else joined(GARDEN)[RATE : RATE * 13 // 10]
    result = engine.transcribe(write_audio(tmp_path / "note.ogg", samples))
    assert result.is_uncertain or not result.text


def test_the_end_of_a_long_hint_reaches_a_name_spoken_after_fifty_seconds(engine, tmp_path):
    note = write_audio(tmp_path / "note.ogg", joined(GARDEN, 22, TRAIN, 22, NAME))
    assert "Kathryn" not in engine.transcribe(note).text
    hint = ", ".join(f"Rua {number}" for number in range(200)) + ", <|de|>, Kathryn"
    assert "Please call Kathryn about the house" in engine.transcribe(note, hint=hint).text


def test_a_quiet_voice_after_a_loud_one_is_heard(engine, tmp_path):
    note = write_audio(tmp_path / "note.wav", np.concatenate([joined(GARDEN), joined(TRAIN) / 60]), "pcm_s16le")
    text = engine.transcribe(note).text
    assert "yellow flowers" in text and "leaves the station" in text


def test_slices_add_up_to_the_whole_note_with_no_word_lost_or_doubled(engine, tmp_path):
    note = write_audio(tmp_path / "note.ogg", joined(*[GARDEN, 3, TRAIN, 3] * 5))
    results, progress = [], []
    while not results or results[-1].resume_at:
        start = results[-1].resume_at if results else 0.0
        results.append(
            engine.transcribe(note, start=start, max_seconds=32, on_progress=lambda *at: progress.append(at))
        )
    assert len(results) == 3
    assert " ".join(result.text for result in results) == " ".join([GARDEN_TEXT, TRAIN_TEXT] * 5)
    assert sum(result.seconds for result in results) == pytest.approx(74, abs=0.1)
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx((74, 74), abs=0.1)


def test_a_sentence_said_again_and_again_is_written_each_time(engine, tmp_path):
    note = write_audio(tmp_path / "note.ogg", joined(*[TRAIN] * 4))
    assert engine.transcribe(note).text.count("leaves the station") == 4


def test_a_backlog_gives_each_note_the_text_it_gets_alone(engine, tmp_path):
    broken = tmp_path / "broken.ogg"
    broken.write_text("not audio")
    long = write_audio(tmp_path / "long.ogg", joined(TRAIN, DEMO / "en-keys.ogg", 4, GARDEN))
    notes = [GARDEN, long, DEMO / "pt-proposta.ogg", write_audio(tmp_path / "quiet.ogg", silence(1)), TRAIN]
    alone = [engine.transcribe(note, hint="Ana Souza") for note in notes]
    results = list(engine.transcribe_many([*notes, broken, *notes, *notes, *notes], hint="Ana Souza"))
    assert isinstance(results.pop(len(notes)), BadAudioError)
    assert results == alone * 4


def test_a_cancelled_note_leaves_nothing_behind_for_the_next(engine):
    def cancel(*_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        engine.transcribe(GARDEN, on_progress=cancel)
    assert engine.transcribe(TRAIN).text == TRAIN_TEXT


def test_the_full_window_can_be_asked_for():
    assert open_engine(Settings(model=TINY, threads=1, short_window=False)).transcribe(TRAIN).text == TRAIN_TEXT


@pytest.mark.skipif(hardware.has_gpu(), reason="needs a machine without a GPU")
def test_an_unusable_gpu_gives_way_to_the_cpu_unless_it_was_demanded(monkeypatch):
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    engine = open_engine(Settings(model=TINY, threads=1))
    assert engine.transcribe(TRAIN).text == TRAIN_TEXT
    assert "runs on the CPU" in engine.describe()[0] and "The GPU could not be used." in engine.describe()[-1]
    with pytest.raises(ConfigurationError, match="CUDA"):
        open_engine(Settings(model=TINY, device="cuda")).prepare()


def test_no_engine_opens_while_transcription_is_off():
    with pytest.raises(ConfigurationError, match="off"):
        open_engine(Settings(transcription="off"))


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, recado_speech; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"av", "ctranslate2", "faster_whisper", "numpy", "onnxruntime"} & set(loaded)
