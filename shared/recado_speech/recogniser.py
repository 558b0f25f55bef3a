"""From pieces of speech to their text: a short window first, and slower ways when the result looks wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor

from recado_speech import checks
from recado_speech.audio import RATE
from recado_speech.network import MAX_TOKENS, Network, Request
from recado_speech.pieces import BRIEF_SECONDS, Piece, halves, tightened
from recado_speech.tokens import Tokens

FULL_WINDOW_SECONDS = 30
# The model learned that speech is followed by silence. With less of it than this, it tends to loop.
WINDOW_PADDING_SECONDS = 4
MIN_WINDOW_SECONDS = 9
MAX_TOKENS_PER_SECOND = 20  # room for scripts that take several tokens a letter
LONG_PIECE_SECONDS = 12
MORE_TEXT = 1.1  # halves are believed over the whole only when they found this much more
DOUBTFUL = -0.8  # mean log probability

SURE_OF_LANGUAGE = 0.95
MOST_PIECES_FOR_LANGUAGE = 3
# How many times likelier another language must be than the fallback, in a word or two and in a sentence.
ODDS = (200, 10)
ENGLISH_ODDS = (10, 3)  # Whisper gives English some chance whatever it hears


@dataclass(frozen=True)
class Window:
    piece: Piece  # as the network hears it
    encoded: Any


@dataclass
class Task:
    piece: Piece
    hint: str
    language: str = ""
    window: Window | None = None  # kept between detecting the language and writing


@dataclass(frozen=True)
class Attempt:
    text: str
    log_probability: float
    loops: bool
    cut_short: bool
    may_skip: bool

    @property
    def is_sound(self) -> bool:
        return not self.loops and not self.cut_short and self.log_probability > DOUBTFUL

    @property
    def merit(self) -> tuple[bool, bool, float]:
        return not self.loops, not self.cut_short, self.log_probability


class Recogniser:
    def __init__(self, network: Network, tokens: Tokens, short_window: bool) -> None:
        self._network = network
        self._tokens = tokens
        self._short_window = short_window and network.suits_short_window
        self._mel = FeatureExtractor(feature_size=network.mel_bands)
        self.batch_size = network.batch_size
        self.languages = set(tokens.languages)

    def detect_language(self, tasks: Sequence[Task], fallback: str) -> str:
        """Of one note, from as few of its pieces as settle it."""
        if not self._tokens.multilingual:
            return "en"
        votes: dict[str, float] = defaultdict(float)
        seconds = 0.0
        for task in tasks[:MOST_PIECES_FOR_LANGUAGE]:
            weight = task.piece.voiced_seconds + 0.1
            seconds += weight
            for language, chance in self._network.languages(self._window(task).encoded).items():
                votes[language] += chance * weight
            if max(votes.values()) >= SURE_OF_LANGUAGE * seconds and seconds > BRIEF_SECONDS:
                break
        if fallback in votes and max(votes.values()) < SURE_OF_LANGUAGE * seconds:
            brief, usual = ENGLISH_ODDS if fallback == "en" else ODDS
            votes[fallback] *= brief if seconds <= BRIEF_SECONDS else usual
        return max(votes, key=votes.__getitem__)

    def write(self, tasks: Sequence[Task]) -> list[str]:
        attempts = self._attempt(tasks)
        return [self._checked(task, attempt) for task, attempt in zip(tasks, attempts, strict=True)]

    def _checked(self, task: Task, best: Attempt) -> str:
        if task.piece.is_faint:
            # Trying harder would only find something to invent.
            return best.text if best.is_sound and checks.fits_faint(best.text, task.piece, task.hint) else ""
        # A long piece already had a wide window. What defeats it is a change of speaker, or words said twice.
        if task.piece.seconds < LONG_PIECE_SECONDS or not (best.loops or best.cut_short):
            best = self._second_thoughts(task, best)
        if (best.loops or best.cut_short or best.may_skip) and (parts := halves(task.piece)):
            text = " ".join(self.write([Task(part, task.hint, task.language) for part in parts])).strip()
            if best.loops or len(text) > MORE_TEXT * len(best.text) or checks.echoes(best.text, task.hint):
                return text
        return checks.without_loops(best.text, task.piece)

    def _second_thoughts(self, task: Task, best: Attempt) -> Attempt:
        """Where there is doubt, try the full window, and then without the hint."""
        echoes = checks.echoes(best.text, task.hint)
        if best.is_sound and not echoes:
            return best
        full = self._encode(task.piece, FULL_WINDOW_SECONDS)
        if self._short_window and not best.is_sound:
            best = _better(best, *self._attempt([Task(task.piece, task.hint, task.language, full)]))
            echoes = checks.echoes(best.text, task.hint)
        if task.hint and (echoes or not best.is_sound):
            (unhinted,) = self._attempt([Task(task.piece, "", task.language, full)])
            if not echoes:
                # A model that is guessing guesses from the hint.
                best = _better(unhinted, best) if best.log_probability > DOUBTFUL else unhinted
            elif best.loops or checks.is_invented(best.text, unhinted.text):
                best = unhinted
        return best

    def _attempt(self, tasks: Sequence[Task]) -> list[Attempt]:
        requests, windows = [], [self._window(task) for task in tasks]
        for task, window in zip(tasks, windows, strict=True):
            prompt = self._tokens.prompt(task.hint, task.language)
            limit = min(
                MAX_TOKENS - len(prompt), MAX_TOKENS // 2, math.ceil(task.piece.seconds + 1) * MAX_TOKENS_PER_SECOND
            )
            requests.append(Request(window.encoded, prompt, limit))
            task.window = None
        attempts = []
        for window, request, written in zip(windows, requests, self._network.write(requests), strict=True):
            text, piece = self._tokens.text(written.tokens), window.piece
            cut_short = len(written.tokens) >= request.limit or checks.is_cut_short(text, piece)
            may_skip = checks.may_skip(text, written.moments, piece)
            attempts.append(Attempt(text, written.log_probability, checks.loops(text, piece), cut_short, may_skip))
        return attempts

    def _window(self, task: Task) -> Window:
        if task.window is None:
            piece = tightened(task.piece)
            short = max(MIN_WINDOW_SECONDS, round(piece.seconds) + WINDOW_PADDING_SECONDS)
            task.window = self._encode(piece, short if self._short_window else FULL_WINDOW_SECONDS)
        return task.window

    def _encode(self, piece: Piece, seconds: int) -> Window:
        silence = min(seconds, FULL_WINDOW_SECONDS) * RATE - len(piece.samples)
        return Window(piece, self._network.encode(self._mel(np.pad(piece.samples, (0, silence)), padding=0)))


def _better(one: Attempt, other: Attempt) -> Attempt:
    return max(one, other, key=lambda attempt: attempt.merit)
