"""The real network, with a fault put into chosen answers: Whisper's own failures cannot be had on demand."""

from dataclasses import replace

import numpy as np
import pytest
from faster_whisper import WhisperModel
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from recado_speech.checks import is_cut_short, may_skip, words
from recado_speech.cpu.network import CpuNetwork
from recado_speech.cpu.weights import as_float, read_weights
from recado_speech.ctranslate import CTranslateNetwork
from recado_speech.network import Request, Written
from recado_speech.pieces import Piece, find_pieces
from recado_speech.recogniser import Recogniser, Task
from recado_speech.tokens import Tokens
from tests.speech.clips import DEMO, GARDEN, GARDEN_TEXT, NAME, THANKS, TRAIN, TRAIN_TEXT, joined

HINT = "escritura, cartório, vistoria, Curitiba, Batel, Marcos Kowalski, Ana Souza"
FULL_WINDOW = 1500


@pytest.fixture(scope="module")
def tokens(tiny_folder):
    return Tokens(tiny_folder / "tokenizer.json")


@pytest.fixture(scope="module")
def network(tiny_folder, tokens):
    return CpuNetwork(tiny_folder, tokens, threads=1)


@pytest.fixture
def hear(network, tokens, tiny_folder, monkeypatch):
    tokenizer = Tokenizer.from_file(str(tiny_folder / "tokenizer.json"))
    write = network.write

    def hear(piece, wrong, when, sureness=-0.1):
        fault = Written(tokenizer.encode(wrong, add_special_tokens=False).ids, sureness)
        monkeypatch.setattr(network, "write", lambda asked: [fault if when(r) else write([r])[0] for r in asked])
        return Recogniser(network, tokens, short_window=True).write([Task(piece, HINT, "en")])[0]

    return hear


def frames(request):
    return request.encoded.audio.shape[2]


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
def test_a_short_window_that_goes_wrong_falls_back_to_the_full_one(hear, wrong, sureness):
    assert words(hear(piece_of(TRAIN), wrong, lambda r: frames(r) < FULL_WINDOW, sureness)) == words(TRAIN_TEXT)


def test_a_recited_hint_gives_way_to_what_was_said(hear):
    text = hear(piece_of(GARDEN), "Curitiba, Batel, Marcos Kowalski, Ana Souza", lambda r: len(r.prompt) > 4)
    assert words(text) == words(GARDEN_TEXT)


def test_a_note_that_only_says_what_the_hint_holds_keeps_the_spelling_of_the_hint(network, tokens):
    said = "Please call Kathryn about the house."
    (text,) = Recogniser(network, tokens, True).write([Task(piece_of(NAME), f"Kathryn, {said}", "en")])
    assert words(text) == words(said)


def test_a_piece_that_lacks_a_sentence_is_heard_in_halves(hear):
    text = hear(piece_of(GARDEN, TRAIN), GARDEN_TEXT, lambda r: r.limit > 150)  # only the whole is allowed that many
    assert words(text) == words(f"{GARDEN_TEXT} {TRAIN_TEXT}")


def test_a_sentence_passed_over_in_a_text_of_likely_length_is_found(network, tokens, monkeypatch):
    piece, write, texts = piece_of(GARDEN, TRAIN, NAME, DEMO / "en-keys.ogg"), network.write, []

    def without_the_train(asked):
        (whole,) = write(asked)
        if not texts:
            kept = [(token, at) for token, at in zip(whole.tokens, whole.moments, strict=True) if not 4.2 < at < 8.3]
            whole = replace(whole, tokens=[token for token, _ in kept], moments=[at for _, at in kept])
        texts.append(tokens.text(whole.tokens))
        return whole

    monkeypatch.setattr(network, "write", lambda asked: [without_the_train([request]) for request in asked])
    (text,) = Recogniser(network, tokens, True).write([Task(piece, "", "en")])
    assert "station" not in texts[0] and not is_cut_short(texts[0], piece) and not may_skip(texts[0], (), piece)
    assert "train leaves the station" in text and "flowers" in text and "Friday" in text


def test_a_piece_written_in_full_is_heard_only_once(network, tokens, monkeypatch):
    write, asked = network.write, []
    monkeypatch.setattr(network, "write", lambda requests: asked.extend(requests) or write(requests))
    (text,) = Recogniser(network, tokens, False).write([Task(piece_of(GARDEN, 1, TRAIN), "", "en")])
    assert (words(text), len(asked)) == (words(f"{GARDEN_TEXT} {TRAIN_TEXT}"), 1)


def test_a_loop_that_nothing_cures_is_written_once(hear):
    assert hear(piece_of(NAME), "Please call the house. " * 6, lambda _: True) == "Please call the house."


@pytest.mark.parametrize("wrong", ["Ana Souza", "Thank you very much for watching this video."])
def test_a_sound_that_is_barely_a_voice_gets_no_invented_words(hear, wrong):
    real = piece_of(GARDEN)
    voice = np.where(np.arange(len(real.voice)) < 8, 0.6, 0.2).astype(np.float32)
    assert hear(Piece(0, real.samples, voice), wrong, lambda _: True) == ""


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
def test_the_usual_language_settles_doubt_but_does_not_overrule(network, tokens, monkeypatch, chances, usual, expected):
    monkeypatch.setattr(network, "languages", lambda _: chances)
    assert Recogniser(network, tokens, True).detect_language([Task(piece_of(THANKS), "")], usual) == expected


def test_both_libraries_compute_what_faster_whisper_does(network, tokens, tiny_folder):
    mel = FeatureExtractor()(joined(GARDEN, 30))[:, :3000]
    theirs = np.array(WhisperModel(str(tiny_folder), "cpu", cpu_threads=1).encode(mel))[0]
    weights, at = read_weights(tiny_folder / "model.bin"), "decoder/layer_0/attention/linear_1"
    expected = theirs @ as_float(weights, f"{at}/weight").T + as_float(weights, f"{at}/bias")
    audio, steps = network.encode(mel)
    keys_and_values = audio[:2].transpose(2, 0, 1, 3).reshape(FULL_WINDOW, -1) * steps[:2].ravel()
    assert np.corrcoef(keys_and_values.ravel(), expected.ravel())[0, 1] > 0.99
    scores = []
    for each in (network, CTranslateNetwork(tiny_folder, "cpu", 1)):
        encoded = each.encode(mel[:, :900])
        whole, capped = each.write([Request(encoded, tokens.prompt(HINT, "en"), limit) for limit in (50, 3)])
        assert (words(tokens.text(whole.tokens)), capped.tokens) == (words(GARDEN_TEXT), whole.tokens[:3])
        assert each.languages(encoded)["en"] > 0.9
        scores.append(whole.log_probability)
    assert scores[0] == pytest.approx(scores[1], abs=0.1)
