"""Give each note to the model that is best at its language, and a piece that Parakeet fails on to Whisper."""

from collections.abc import Callable, Sequence
from functools import cached_property

from recado_speech.engine import Segment
from recado_speech.parakeet.prepare import NAME
from recado_speech.parakeet.recogniser import STEERING, UNCERTAIN_BELOW, ParakeetRecogniser
from recado_speech.recogniser import PieceTask
from recado_speech.whisper.recogniser import MORE_TEXT, MOST_PIECES_FOR_LANGUAGE, WhisperRecogniser

# Parakeet's mean log probability: above it for Portuguese in noise, below it for a language that it does not know.
GIBBERISH_BELOW = -0.45


class RoutingRecogniser:
    batch_size = 8  # for Whisper's sake

    def __init__(self, parakeet: ParakeetRecogniser, load_whisper: Callable[[], WhisperRecogniser]) -> None:
        self._parakeet = parakeet
        self._load_whisper = load_whisper

    @cached_property
    def _whisper(self) -> WhisperRecogniser:
        """Whisper, loaded at its first use: most notes never need its memory."""
        return self._load_whisper()

    def model_for(self, language: str) -> str | None:
        return NAME if language in STEERING else self._whisper.model_for(language)

    def detect_language(self, tasks: Sequence[PieceTask], fallback: str) -> str:
        """Read the language off Parakeet's text where that is clear, which costs nothing. Otherwise ask Whisper."""
        if fallback not in STEERING:
            return self._whisper.detect_language(tasks, fallback)
        # The piece with the most speech: a greeting may be in another language than the note.
        longest = max(tasks[:MOST_PIECES_FOR_LANGUAGE], key=lambda task: task.piece.voiced_seconds)
        best = self._parakeet.best_hypothesis(longest, fallback)
        if best.language in STEERING and not best.has_drifted and best.log_probability > UNCERTAIN_BELOW:
            return best.language
        # The drift is only ever towards English, so a doubtful Portuguese text still outweighs a doubtful Whisper.
        if best.language == "pt" and best.log_probability > GIBBERISH_BELOW:
            return self._whisper.detect_language(tasks, "pt", unless_sure=True)
        return self._whisper.detect_language(tasks, fallback)

    def recognise(self, tasks: Sequence[PieceTask]) -> list[Segment]:
        others = [task for task in tasks if task.language not in STEERING]
        by_whisper = dict(zip(others, self._whisper.recognise(others), strict=True)) if others else {}
        return [by_whisper.get(task) or self._with_parakeet(task) for task in tasks]

    def _with_parakeet(self, task: PieceTask) -> Segment:
        best = self._parakeet.best_hypothesis(task, task.language)
        first = self._parakeet.segment(task, best)
        if best.is_complete:
            return first
        (second,) = self._whisper.recognise([task])
        if not first.text and task.piece.may_be_noise and not second.text:
            return second
        if best.has_drifted or len(second.text) > MORE_TEXT * len(first.text):
            return Segment(second.text, is_uncertain=True)  # what one model fails on, the other cannot be trusted with
        return first
