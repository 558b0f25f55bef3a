"""Transcribe pieces with Parakeet, held to Portuguese where that is the language.

The model has no language input. On spontaneous Portuguese it sometimes drifts into broken English, or passes over a
sentence. Adding a fixed vector to one layer's input cures that; deploy/fit_steering.py makes it.
"""

from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from recado_speech import checks
from recado_speech.engine import Segment
from recado_speech.onnx_session import Floats
from recado_speech.parakeet.model import FRAME_SECONDS, DecodedToken, ParakeetModel, text_of
from recado_speech.parakeet.text_language import text_language
from recado_speech.parakeet.vocabulary import apply_vocabulary
from recado_speech.pieces import Piece, without_long_pauses
from recado_speech.recogniser import PieceTask

STEERING_FILE = Path(__file__).with_name("steering_pt.npy")
# The languages in which Parakeet was measured to beat Whisper, and the multiples of the vector to try in turn.
STEERING = {"pt": (1.0, 1.7), "en": (0.0,)}
# Mean log probabilities of a text's tokens.
SURE_ABOVE, UNCERTAIN_BELOW, NO_TEXT = -0.15, -0.25, -10.0
MAX_GAP_SECONDS = 2.5  # of speech without a token


@dataclass(frozen=True)
class ParakeetHypothesis:
    encoded: Floats
    tokens: list[DecodedToken]
    log_probability: float
    language: str  # as `text_language` tells it
    has_drifted: bool
    has_gap: bool

    @property
    def is_complete(self) -> bool:
        return bool(self.tokens) and not self.has_drifted and not self.has_gap

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return not self.has_drifted, not self.has_gap, self.log_probability


@dataclass
class PieceCache:
    piece: Piece  # as the encoder got it
    hidden: Floats
    hypotheses: dict[str, ParakeetHypothesis]  # by the language asked for


class ParakeetRecogniser:
    def __init__(self, model: ParakeetModel) -> None:
        self._model = model
        self._steering: Floats = np.load(STEERING_FILE)
        # Kept from detecting the language until the task is done with.
        self._caches: WeakKeyDictionary[PieceTask, PieceCache] = WeakKeyDictionary()

    def best_hypothesis(self, task: PieceTask, language: str) -> ParakeetHypothesis:
        """Decode the piece, and again with stronger steering if the result looks wrong."""
        if task not in self._caches:
            piece = without_long_pauses(task.piece)
            self._caches[task] = PieceCache(
                piece, self._model.hidden_states(self._model.spectrogram(piece.samples)), {}
            )
        cache = self._caches[task]
        if language not in cache.hypotheses:
            tried = []
            for strength in STEERING[language]:
                tried.append(last := self._decode(cache, language, strength))
                if last.is_complete and last.log_probability > UNCERTAIN_BELOW:
                    break
            cache.hypotheses[language] = max(tried, key=lambda hypothesis: hypothesis.rank)
        return cache.hypotheses[language]

    def segment(self, task: PieceTask, hypothesis: ParakeetHypothesis) -> Segment:
        text = apply_vocabulary(self._model, hypothesis.encoded, hypothesis.tokens, task.hint)
        is_fragment = task.piece.seconds < checks.FRAGMENT_SECONDS
        return Segment(text, is_fragment or not hypothesis.is_complete or hypothesis.log_probability < UNCERTAIN_BELOW)

    def _decode(self, cache: PieceCache, language: str, strength: float) -> ParakeetHypothesis:
        encoded = self._model.encode(cache.hidden + np.float32(strength) * self._steering)
        tokens = self._model.decode(encoded)
        text = text_of(tokens)
        log_probability = float(np.mean([token.log_probability for token in tokens])) if text else NO_TEXT
        written_in = text_language(text)
        # A sentence that is really in another language is decoded with confidence.
        is_foreign = written_in not in (language, "") or not checks.is_latin(text)
        has_drifted = is_foreign and log_probability < SURE_ABOVE
        gap = cache.piece.longest_gap([token.frame * FRAME_SECONDS for token in tokens])
        has_gap = gap > MAX_GAP_SECONDS or checks.is_sparse(text, cache.piece)
        return ParakeetHypothesis(encoded, tokens if text else [], log_probability, written_in, has_drifted, has_gap)
