"""The real backend, with a fault put into chosen answers: Whisper's own failures cannot be had on demand."""

from dataclasses import replace

import numpy as np
import pytest
from faster_whisper import WhisperModel
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from recado_speech.checks import has_gap, is_truncated, words
from recado_speech.pieces import find_pieces
from recado_speech.recogniser import PieceTask
from recado_speech.whisper.backend import DecodeRequest, DecodeResult
from recado_speech.whisper.ctranslate import CTranslateBackend
from recado_speech.whisper.onnx_backend import OnnxBackend
from recado_speech.whisper.recogniser import WhisperRecogniser
from recado_speech.whisper.tokenizer import WhisperTokenizer
from recado_speech.whisper.weights import as_float, read_weights
from tests.speech.clips import DEMO, GARDEN, GARDEN_TEXT, NAME, THANKS, TRAIN, TRAIN_TEXT, joined, noises

HINT = "escritura, cartório, vistoria, Curitiba, Batel, Marcos Kowalski, Ana Souza"
FULL_WINDOW = 1500


@pytest.fixture(scope="module")
def tokenizer(tiny_folder):
    return WhisperTokenizer(tiny_folder / "tokenizer.json")


@pytest.fixture(scope="module")
def backend(tiny_folder, tokenizer):
    return OnnxBackend(tiny_folder, tokenizer, threads=1)


@pytest.fixture
def recognise(backend, tokenizer, tiny_folder, monkeypatch):
    plain = Tokenizer.from_file(str(tiny_folder / "tokenizer.json"))
    decode = backend.decode

    def recognise(piece, wrong, when, sureness=-0.1):
        fault = DecodeResult(plain.encode(wrong, add_special_tokens=False).ids, sureness)
        monkeypatch.setattr(backend, "decode", lambda asked: [fault if when(r) else decode([r])[0] for r in asked])
        return (
            WhisperRecogniser("tiny", backend, tokenizer, short_window=True)
            .recognise([PieceTask(piece, HINT, "en")])[0]
            .text
        )

    return recognise


def frames(request):
    return request.encoded.cross.shape[2]


def piece_of(*parts):
    (piece,) = find_pieces(joined(*parts), 27)
    return piece


@pytest.mark.parametrize(
    ("wrong", "sureness"),
    [
        ("My train leaves " * 8, -0.1),
        (f"{TRAIN_TEXT} " * 2, -0.1),
        ("My train", -0.1),
        ("", -0.1),
        ("Might rain leafs this nation curly in the mourn", -1.5),
    ],
    ids=["loop", "doubled", "cut short", "empty", "doubtful"],
)
def test_a_short_window_that_goes_wrong_falls_back_to_the_full_one(recognise, wrong, sureness):
    assert words(recognise(piece_of(TRAIN), wrong, lambda r: frames(r) < FULL_WINDOW, sureness)) == words(TRAIN_TEXT)


def test_a_recited_hint_gives_way_to_what_was_said(recognise):
    text = recognise(piece_of(GARDEN), "Curitiba, Batel, Marcos Kowalski, Ana Souza", lambda r: len(r.prompt) > 4)
    assert words(text) == words(GARDEN_TEXT)


def test_a_note_that_only_says_what_the_hint_holds_keeps_the_spelling_of_the_hint(backend, tokenizer):
    said = "Please call Kathryn about the house."
    text = (
        WhisperRecogniser("tiny", backend, tokenizer, True)
        .recognise([PieceTask(piece_of(NAME), f"Kathryn, {said}", "en")])[0]
        .text
    )
    assert words(text) == words(said)


def test_a_piece_that_lacks_a_sentence_is_heard_in_halves(recognise):
    text = recognise(
        piece_of(GARDEN, TRAIN), GARDEN_TEXT, lambda r: r.limit > 150
    )  # only the whole is allowed that many
    assert words(text) == words(f"{GARDEN_TEXT} {TRAIN_TEXT}")


def test_a_sentence_passed_over_in_a_text_of_likely_length_is_found(backend, tokenizer, monkeypatch):
    piece, decode, texts = piece_of(GARDEN, TRAIN, NAME, DEMO / "en-keys.ogg"), backend.decode, []

    def without_the_train(asked):
        (whole,) = decode(asked)
        if not texts:
            kept = [(token, at) for token, at in zip(whole.tokens, whole.timestamps, strict=True) if not 4.2 < at < 8.3]
            whole = replace(whole, tokens=[token for token, _ in kept], timestamps=[at for _, at in kept])
        texts.append(tokenizer.text(whole.tokens))
        return whole

    monkeypatch.setattr(backend, "decode", lambda asked: [without_the_train([request]) for request in asked])
    text = WhisperRecogniser("tiny", backend, tokenizer, True).recognise([PieceTask(piece, "", "en")])[0].text
    assert "station" not in texts[0] and not is_truncated(texts[0], piece) and not has_gap(texts[0], (), piece)
    assert "train leaves the station" in text and "flowers" in text and "Friday" in text


def test_a_piece_written_in_full_is_heard_only_once(backend, tokenizer, monkeypatch):
    decode, asked = backend.decode, []
    monkeypatch.setattr(backend, "decode", lambda requests: asked.extend(requests) or decode(requests))
    text = (
        WhisperRecogniser("tiny", backend, tokenizer, False)
        .recognise([PieceTask(piece_of(GARDEN, 1, TRAIN), "", "en")])[0]
        .text
    )
    assert (words(text), len(asked)) == (words(f"{GARDEN_TEXT} {TRAIN_TEXT}"), 1)


def test_a_loop_that_nothing_cures_is_written_once(recognise):
    assert recognise(piece_of(NAME), "Please call the house. " * 6, lambda _: True) == "Please call the house."


@pytest.mark.parametrize("wrong", ["Ana Souza", "Thank you very much for watching this video."])
def test_a_noise_gets_no_invented_words_however_sure_the_model_is(recognise, wrong):
    (piece,) = find_pieces(noises()["knocks"], 27)
    assert recognise(piece, wrong, lambda _: True) == ""


@pytest.mark.parametrize(
    ("chances", "usual", "expected"),
    [
        ({"ru": 0.5, "pt": 0.02}, "pt", "pt"),
        ({"en": 0.93, "pt": 0.014}, "pt", "pt"),
        ({"pt": 0.98, "es": 0.01}, "es", "pt"),
        ({"pt": 0.41, "en": 0.02}, "en", "pt"),
        ({"cy": 0.5, "en": 0.2}, "en", "en"),
        ({"pt": 0.4, "pl": 0.3}, "xx", "pt"),
    ],
)
def test_the_usual_language_settles_doubt_but_does_not_overrule(
    backend, tokenizer, monkeypatch, chances, usual, expected
):
    monkeypatch.setattr(backend, "language_probabilities", lambda _: chances)
    assert (
        WhisperRecogniser("tiny", backend, tokenizer, True).detect_language([PieceTask(piece_of(THANKS), "")], usual)
        == expected
    )


@pytest.mark.parametrize(("greek", "expected"), [(0.92, "pt"), (0.99, "el")])
def test_only_certainty_overrules_a_language_that_parakeet_wrote(backend, tokenizer, monkeypatch, greek, expected):
    monkeypatch.setattr(backend, "language_probabilities", lambda _: {"el": greek, "pt": 0.0001})
    recogniser = WhisperRecogniser("tiny", backend, tokenizer, True)
    assert recogniser.detect_language([PieceTask(piece_of(GARDEN), "")], "pt", unless_sure=True) == expected


def test_both_libraries_compute_what_faster_whisper_does(backend, tokenizer, tiny_folder):
    mel = FeatureExtractor()(joined(GARDEN, 30))[:, :3000]
    theirs = np.array(WhisperModel(str(tiny_folder), "cpu", cpu_threads=1).encode(mel))[0]
    weights, at = read_weights(tiny_folder / "model.bin"), "decoder/layer_0/attention/linear_1"
    expected = theirs @ as_float(weights, f"{at}/weight").T + as_float(weights, f"{at}/bias")
    audio, scales = backend.encode(mel)
    keys_and_values = audio[:2].transpose(2, 0, 1, 3).reshape(FULL_WINDOW, -1) * scales[:2].ravel()
    assert np.corrcoef(keys_and_values.ravel(), expected.ravel())[0, 1] > 0.99
    scores, quiet = [], FeatureExtractor()(joined(9))[:, :900]
    for each in (backend, CTranslateBackend(tiny_folder, "cpu", 1)):
        encoded = each.encode(mel[:, :900])
        whole, capped = each.decode([DecodeRequest(encoded, tokenizer.prompt(HINT, "en"), limit) for limit in (50, 3)])
        assert (words(tokenizer.text(whole.tokens)), capped.tokens) == (words(GARDEN_TEXT), whole.tokens[:3])
        assert each.no_speech_probability(encoded) < 0.1 < each.no_speech_probability(each.encode(quiet))
        assert each.language_probabilities(encoded)["en"] > 0.9
        scores.append(whole.log_probability)
    assert scores[0] == pytest.approx(scores[1], abs=0.1)
