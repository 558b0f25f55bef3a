"""Transcribe pieces with Whisper: in a short window first, and in slower ways when the result looks wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from recado_speech import checks
from recado_speech.audio import RATE
from recado_speech.engine import Segment, join_segments
from recado_speech.pieces import BRIEF_SECONDS, Piece, halves, without_long_pauses
from recado_speech.recogniser import PieceTask
from recado_speech.whisper.backend import MAX_TOKENS, DecodeRequest, ModelBackend
from recado_speech.whisper.tokenizer import WhisperTokenizer

FULL_WINDOW_SECONDS = 30
# The model learned that speech is followed by silence. With less of it than this, it tends to loop.
WINDOW_PADDING_SECONDS = 4
MIN_WINDOW_SECONDS = 9
MAX_TOKENS_PER_SECOND = 20  # room for scripts that take several tokens a letter
LONG_PIECE_SECONDS = 12
MORE_TEXT = 1.1  # halves are believed over the whole only when they found this much more

# Mean log probabilities of a text's tokens.
UNCERTAIN_BELOW, RETRY_BELOW, NOISE_BELOW = -0.6, -0.8, -1.25
# Whisper's own probabilities: of no speech, and of the likeliest language.
SURELY_SPEECH, SURELY_NOISE = 0.25, 0.6
CLEAR_LANGUAGE, SURE_OF_LANGUAGE = 0.8, 0.95

MOST_PIECES_FOR_LANGUAGE = 3
# How many times likelier another language must be than the fallback, in a word or two and in a sentence.
ODDS = (200, 10)
ENGLISH_ODDS = (10, 3)  # Whisper gives English some probability whatever the audio


@dataclass(frozen=True)
class EncodedWindow:
    piece: Piece  # as the encoder got it
    encoded: Any


@dataclass(frozen=True)
class WhisperHypothesis:
    text: str
    log_probability: float
    loops: bool
    is_truncated: bool
    has_gap: bool

    @property
    def passes_checks(self) -> bool:
        return not self.loops and not self.is_truncated and self.log_probability > RETRY_BELOW

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return not self.loops, not self.is_truncated, self.log_probability


class WhisperRecogniser:
    def __init__(self, name: str, backend: ModelBackend, tokenizer: WhisperTokenizer, short_window: bool) -> None:
        self._name = name
        self._backend = backend
        self._tokenizer = tokenizer
        self._short_window = short_window and backend.suits_short_window
        self._mel = FeatureExtractor(feature_size=backend.mel_bands)
        # Kept from detecting the language until decoding.
        self._windows: WeakKeyDictionary[PieceTask, EncodedWindow] = WeakKeyDictionary()
        self.batch_size = backend.batch_size

    def model_for(self, language: str) -> str | None:
        return self._name if language in self._tokenizer.languages else None

    def detect_language(self, tasks: Sequence[PieceTask], fallback: str, unless_sure: bool = False) -> str:
        """Detect the language of one note, from as few of its pieces as settle it.

        With `unless_sure`, the fallback wins whenever there is any doubt.
        """
        if not self._tokenizer.multilingual:
            return "en"
        votes: dict[str, float] = defaultdict(float)
        seconds = 0.0
        for task in sorted(tasks, key=lambda task: task.piece.may_be_noise)[:MOST_PIECES_FOR_LANGUAGE]:
            weight = task.piece.voiced_seconds + 0.1
            seconds += weight
            for language, probability in self._backend.language_probabilities(self._window(task).encoded).items():
                votes[language] += probability * weight
            if max(votes.values()) >= SURE_OF_LANGUAGE * seconds and seconds > BRIEF_SECONDS:
                break
        if fallback in votes and max(votes.values()) < SURE_OF_LANGUAGE * seconds:
            if unless_sure:
                return fallback
            strong, usual = ENGLISH_ODDS if fallback == "en" else ODDS
            votes[fallback] *= strong if seconds <= BRIEF_SECONDS else usual
        return max(votes, key=votes.__getitem__)

    def recognise(self, tasks: Sequence[PieceTask]) -> list[Segment]:
        windows = [self._window(task) for task in tasks]
        for task in tasks:
            del self._windows[task]
        return [
            Segment("") if self._is_noise(task, window, first) else self._improve(task, first)
            for task, window, first in zip(tasks, windows, self._decode(tasks, windows), strict=True)
        ]

    def _is_noise(self, task: PieceTask, window: EncodedWindow, first: WhisperHypothesis) -> bool:
        """Judge a piece that the voice detector did not vouch for. Whisper finds words in any sound."""
        if not task.piece.may_be_noise:
            return False
        no_speech = self._backend.no_speech_probability(window.encoded)
        if no_speech < SURELY_SPEECH:
            return False
        if no_speech < SURELY_NOISE and not first.loops and first.log_probability > NOISE_BELOW:
            return not checks.could_be_said(first.text, task.piece, task.hint)
        if task.piece.active_seconds < BRIEF_SECONDS or not self._tokenizer.multilingual:
            return True
        return max(self._backend.language_probabilities(window.encoded).values()) < CLEAR_LANGUAGE

    def _improve(self, task: PieceTask, best: WhisperHypothesis) -> Segment:
        # A long piece already had a wide window. What defeats it is a change of speaker, or words said twice.
        if task.piece.seconds < LONG_PIECE_SECONDS or not (best.loops or best.is_truncated):
            best = self._retry(task, best)
        if (best.loops or best.is_truncated or best.has_gap) and (parts := halves(task.piece)):
            joined = join_segments(self.recognise([PieceTask(part, task.hint, task.language) for part in parts]))
            is_wrong = best.loops or checks.echoes(best.text, task.hint)
            if (is_wrong and joined.text) or len(joined.text) > MORE_TEXT * len(best.text):
                return joined
        is_uncertain = best.loops or best.log_probability < UNCERTAIN_BELOW or checks.is_doubtful(best.text, task.piece)
        return Segment(checks.without_loops(best.text, task.piece), is_uncertain)

    def _retry(self, task: PieceTask, best: WhisperHypothesis) -> WhisperHypothesis:
        """Where there is doubt, try the full window, and then without the hint."""
        echoes = checks.echoes(best.text, task.hint)
        if best.passes_checks and not echoes:
            return best
        full = self._encode(task.piece, FULL_WINDOW_SECONDS)
        if self._short_window and not best.passes_checks:
            best = _better(best, *self._decode([task], [full]))
            echoes = checks.echoes(best.text, task.hint)
        if task.hint and (echoes or not best.passes_checks):
            (unhinted,) = self._decode([PieceTask(task.piece, "", task.language)], [full])
            if not echoes:
                # A model that is guessing guesses from the hint.
                best = _better(unhinted, best) if best.log_probability > RETRY_BELOW else unhinted
            elif best.loops or checks.is_invented(best.text, unhinted.text):
                best = unhinted
        return best

    def _decode(self, tasks: Sequence[PieceTask], windows: Sequence[EncodedWindow]) -> list[WhisperHypothesis]:
        requests = []
        for task, window in zip(tasks, windows, strict=True):
            prompt = self._tokenizer.prompt(task.hint, task.language)
            most_said = math.ceil(task.piece.seconds + 1) * MAX_TOKENS_PER_SECOND
            limit = min(MAX_TOKENS - len(prompt), MAX_TOKENS // 2, most_said)
            requests.append(DecodeRequest(window.encoded, prompt, limit))
        hypotheses = []
        for window, request, result in zip(windows, requests, self._backend.decode(requests), strict=True):
            text, piece = self._tokenizer.text(result.tokens), window.piece
            is_truncated = len(result.tokens) >= request.limit or checks.is_truncated(text, piece)
            has_gap = checks.has_gap(text, result.timestamps, piece)
            loops = checks.loops(text, piece)
            hypotheses.append(WhisperHypothesis(text, result.log_probability, loops, is_truncated, has_gap))
        return hypotheses

    def _window(self, task: PieceTask) -> EncodedWindow:
        if task not in self._windows:
            piece = without_long_pauses(task.piece)
            short = max(MIN_WINDOW_SECONDS, round(piece.seconds) + WINDOW_PADDING_SECONDS)
            self._windows[task] = self._encode(piece, short if self._short_window else FULL_WINDOW_SECONDS)
        return self._windows[task]

    def _encode(self, piece: Piece, seconds: int) -> EncodedWindow:
        silence = min(seconds, FULL_WINDOW_SECONDS) * RATE - len(piece.samples)
        return EncodedWindow(piece, self._backend.encode(self._mel(np.pad(piece.samples, (0, silence)), padding=0)))


def _better(one: WhisperHypothesis, other: WhisperHypothesis) -> WhisperHypothesis:
    return max(one, other, key=lambda hypothesis: hypothesis.rank)
