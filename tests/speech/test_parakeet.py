"""Parakeet. The tests that need its 2.5 GB checkpoint are marked `speech`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

from recado_core.config.settings import Settings
from recado_speech import activity, open_engine
from recado_speech.checks import words
from recado_speech.onnx_graph import GraphBuilder, quantise_matrix
from recado_speech.onnx_session import open_session
from recado_speech.parakeet.model import ParakeetModel
from recado_speech.parakeet.prepare import NAME as PARAKEET
from recado_speech.parakeet.text_language import OTHER, text_language
from recado_speech.parakeet.vocabulary import sound_of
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
    write_audio,
)

QUOTE = DEMO / "pt-orcamento.ogg"
slow = pytest.mark.speech


@pytest.fixture(scope="module")
def default_engine():
    engine = open_engine(Settings(model="parakeet", device="cpu", threads=1))
    engine.prepare()
    return engine


def test_an_int8_product_does_not_overflow_on_any_processor(tmp_path):
    random = np.random.default_rng(0)
    matrix, rows = (random.uniform(0.8, 1, size).astype(np.float32) for size in ((64, 256), (5, 256)))
    graph = GraphBuilder(tmp_path / "product.onnx")
    product = graph.matmul(graph.input("x", TensorProto.FLOAT, "rows", 256), *quantise_matrix(matrix))
    graph.op("Identity", product, outputs=[graph.output("y")])
    graph.save()
    (result,) = open_session(tmp_path / "product.onnx", 1).run(None, {"x": rows})
    assert result == pytest.approx(rows @ matrix.T, rel=0.01)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Oi, tudo bem? Eu queria ver o apartamento do Batel.", "pt"),
        ("Obrigado.", "pt"),
        ("Could you send me the keys tomorrow?", "en"),
        ("Hola, quería ver el departamento mañana por la tarde.", OTHER),
        ("Non posso venire oggi, sono in ufficio.", OTHER),
        ("Ik weet niet of het huis is verkocht.", ""),
        ("But these regras, esses, venez de você, isso também foi the same.", ""),
        ("Kowalski.", ""),
        ("", ""),
    ],
)
def test_a_text_shows_its_language_by_its_common_words(text, language):
    assert text_language(text) == language


@pytest.mark.parametrize(("one", "other"), [("Kátia", "Cátia"), ("Thayse", "Taíze"), ("Água Verde", "aguaverde")])
def test_spellings_of_one_name_have_one_sound(one, other):
    assert sound_of(one) == sound_of(other) != sound_of("Carla")


@slow
@pytest.mark.parametrize("usual", ["pt", "en", "es"])
def test_portuguese_and_english_go_to_parakeet_whatever_the_chat_usually_speaks(default_engine, usual):
    english, portuguese = default_engine.transcribe_many([GARDEN, QUOTE], fallback_language=usual)
    assert (english.text, english.language, english.model, english.is_uncertain) == (GARDEN_TEXT, "en", PARAKEET, False)
    assert (portuguese.language, portuguese.model) == ("pt", PARAKEET) and "orçamento" in portuguese.text


@slow
def test_another_language_goes_to_whisper(default_engine):
    result = default_engine.transcribe(QUOTE, language="es")
    assert result.text and result.model != PARAKEET


@slow
@pytest.mark.parametrize("name", noises())
def test_silence_and_noise_give_no_speech(default_engine, tmp_path, name):
    result = default_engine.transcribe(write_audio(tmp_path / "note.ogg", noises()[name]), fallback_language="pt")
    assert (result.text, result.is_uncertain) == ("", False)


@slow
def test_speech_that_the_voice_detector_misses_is_transcribed(default_engine, tmp_path, monkeypatch):
    monkeypatch.setattr(activity, "voice_probabilities", lambda frames: np.zeros(len(frames), np.float32))
    note = write_audio(tmp_path / "note.ogg", in_a_noisy_room(joined(QUOTE), np.random.default_rng(0)))
    assert "orçamento" in default_engine.transcribe(note, fallback_language="pt").text


@slow
@pytest.mark.parametrize("kind", ["reversed", "fragment"])
def test_words_made_out_of_what_is_not_speech_are_uncertain(default_engine, tmp_path, kind):
    samples = joined(QUOTE)[::-1].copy() if kind == "reversed" else joined(QUOTE)[RATE : RATE * 13 // 10]
    result = default_engine.transcribe(write_audio(tmp_path / "note.ogg", samples), fallback_language="pt")
    assert result.is_uncertain or not result.text


@slow
@pytest.mark.parametrize("fault", ["nothing", "english"])
def test_a_piece_that_parakeet_fails_on_is_transcribed_by_whisper(default_engine, monkeypatch, fault):
    decode = ParakeetModel.decode

    def faulty(model, encoded):
        tokens = decode(model, encoded)
        return [] if fault == "nothing" else [replace(token, text=" the", log_probability=-0.4) for token in tokens]

    monkeypatch.setattr(ParakeetModel, "decode", faulty)
    result = default_engine.transcribe(QUOTE, fallback_language="pt")
    assert "orçamento" in result.text and (result.language, result.is_uncertain) == ("pt", True)


@slow
def test_the_vocabulary_spells_a_name_and_adds_none_that_was_not_said(default_engine):
    def text(path, hint):
        return default_engine.transcribe(path, hint=hint, language="en").text

    assert "Kathryn" not in text(NAME, "")
    assert text(NAME, "Pix, Kathryn Moore") == "Please call Kathryn about the house."
    assert text(GARDEN, "Gordon, Arden, Flores, Hausen, Yellowstone, flour") == GARDEN_TEXT


@slow
def test_a_long_note_loses_no_sentence(default_engine, tmp_path):
    note = write_audio(tmp_path / "note.ogg", joined(*[GARDEN, TRAIN, 1] * 5))
    assert words(default_engine.transcribe(note, language="en").text) == words(f"{GARDEN_TEXT} {TRAIN_TEXT} " * 5)


@slow
def test_preparing_takes_little_memory_and_reports_progress(default_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))
    program = """
from pathlib import Path
from recado_speech.parakeet.prepare import prepare_parakeet
prepare_parakeet(lambda done, total: print(done / total))
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True)
    *shares, peak_kilobytes = map(float, done.stdout.split())
    assert shares == sorted(shares) and len(shares) > 10 and shares[-1] == 1
    assert "100% of 24 layers" in done.stderr and peak_kilobytes < 1_000_000
