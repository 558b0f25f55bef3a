"""Find the speech in audio, and cut it at pauses into pieces that each fit one window of the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from recado_speech.audio import RATE, Samples

FRAME = 512  # samples that the voice detector judges at a time
FRAMES_PER_SECOND = RATE / FRAME
CLEARLY_VOICE, SURELY_VOICE, MAYBE_VOICE = 0.85, 0.5, 0.2
MIN_VOICE_SECONDS = 0.09
MARGIN_SECONDS = 0.4  # kept around speech: the detector is late for soft first sounds and early for last ones
SKIPPED_PAUSE_SECONDS = 3.0
KEPT_PAUSE_SECONDS = 0.7
QUIET = 0.01  # of the power of the speech around it
MIN_PAUSE_SECONDS = 0.15  # anything shorter may lie inside a word
SHORTEST_SECONDS = 4.0
LONGEST_SECONDS = 27.0
BRIEF_SECONDS = 2.0  # of speech: too little to tell its language by
LEVEL, LEVEL_SECONDS, MAX_GAIN = 0.15, 0.5, 30.0  # quiet peaks are raised towards LEVEL


@dataclass(frozen=True)
class Piece:
    start: float  # seconds into the audio that was cut
    samples: Samples
    voice: NDArray[np.float32]  # for each frame, the chance that someone speaks

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def voiced_seconds(self) -> float:
        return float((self.voice >= SURELY_VOICE).sum() / FRAMES_PER_SECOND)

    @property
    def is_faint(self) -> bool:
        """Perhaps a word, perhaps a crowd or a cough."""
        return bool(self.voice.max() < CLEARLY_VOICE) and self.voiced_seconds < BRIEF_SECONDS

    def longest_speech_between(self, moments: Sequence[float]) -> float:
        """The most seconds of speech with none of these moments in them."""
        voiced = np.flatnonzero(self.voice >= SURELY_VOICE) / FRAMES_PER_SECOND
        before = np.searchsorted(voiced, sorted(moments))
        return float(np.diff(before, prepend=0, append=len(voiced)).max() / FRAMES_PER_SECOND)

    def part(self, first: int, end: int) -> "Piece":
        samples = self.samples[first * FRAME : end * FRAME]
        return Piece(self.start + first / FRAMES_PER_SECOND, samples, self.voice[first:end])


def find_pieces(samples: Samples, preferred_seconds: float) -> list[Piece]:
    if not samples.any():
        return []
    # Both the detector and the model pass over a quiet voice next to a loud one, so quiet stretches are turned up.
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    gains = _gains(np.abs(frames).max(axis=1))
    voice = get_vad_model()((frames * gains[:, None]).ravel()).ravel()
    voiced = np.flatnonzero(voice >= SURELY_VOICE)
    if not len(voiced):
        return []
    # For the model a pause takes the gain of the speech around it, so that its noise stays low.
    gains = np.minimum(gains, np.interp(np.arange(len(gains)), voiced, gains[voiced]), dtype=np.float32)
    return cut(Piece(0.0, (frames * gains[:, None]).ravel()[: len(samples)], voice), preferred_seconds)


def _gains(peaks: Samples) -> Samples:
    def around(values: Samples, seconds: float) -> Samples:
        reach = _frames(seconds)
        return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

    loudest = around(peaks, LEVEL_SECONDS).max(axis=1)
    gains = LEVEL / np.clip(loudest, LEVEL / MAX_GAIN, LEVEL)
    return np.asarray(around(gains, LEVEL_SECONDS / 2).mean(axis=1), np.float32)


def cut(whole: Piece, preferred_seconds: float) -> list[Piece]:
    pieces = []
    for first, end in _spoken_spans(whole.voice):
        rest = whole.part(first, end)
        while at := _next_cut(rest, preferred_seconds):
            pieces.append(rest.part(0, at))
            rest = rest.part(at, len(rest.voice))
        pieces.append(rest)
    return [piece for piece in pieces if piece.voice.max() >= MAYBE_VOICE]


def tightened(piece: Piece) -> Piece:
    """The piece less the middle of its long, quiet pauses, which cost the model as much as speech."""
    loudness = _loudness(piece)
    quiet = (piece.voice < MAYBE_VOICE) & (loudness < QUIET * np.average(loudness, weights=piece.voice))
    margin = _frames(KEPT_PAUSE_SECONDS / 2)
    kept = np.ones(len(piece.voice), bool)
    for first, end in _runs(quiet):
        kept[first + margin : max(0, end - margin)] = False
    return Piece(piece.start, piece.samples[np.repeat(kept, FRAME)[: len(piece.samples)]], piece.voice[kept])


def halves(piece: Piece) -> list[Piece]:
    """Both sides of the clearest pause near the middle, or nothing for a piece too short to cut."""
    if piece.seconds < SHORTEST_SECONDS:
        return []
    first = len(piece.voice) // 4
    reach = piece.part(first, 3 * first)
    at = first + (_longest_pause(reach, first) or _quietest(reach))
    return [part for part in (piece.part(0, at), piece.part(at, len(piece.voice))) if part.voiced_seconds]


def _frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def _runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _spoken_spans(voice: NDArray[np.float32]) -> list[tuple[int, int]]:
    """Stretches with sure speech in them, doubtful sounds nearby included, less the long pauses."""
    heard = np.flatnonzero(voice >= MAYBE_VOICE)
    breaks = np.flatnonzero(np.diff(heard) > _frames(SKIPPED_PAUSE_SECONDS)) + 1
    margin = _frames(MARGIN_SECONDS)
    return [
        (max(0, int(heard[first]) - margin), int(heard[end - 1]) + 1 + margin)
        for first, end in pairwise([0, *breaks, len(heard)])
        if (voice[heard[first:end]] >= SURELY_VOICE).sum() >= _frames(MIN_VOICE_SECONDS)
    ]


def _next_cut(piece: Piece, preferred_seconds: float) -> int | None:
    """Unbroken speech is cut only when it must be."""
    first = _frames(SHORTEST_SECONDS)
    for seconds in (preferred_seconds, LONGEST_SECONDS):
        if piece.seconds <= seconds:
            return None
        reach = piece.part(first, min(_frames(seconds), len(piece.voice) - first))
        if at := _longest_pause(reach, first):
            return first + at
    half = len(reach.voice) // 2
    return first + half + _quietest(reach.part(half, len(reach.voice)))


def _longest_pause(reach: Piece, offset: int) -> int | None:
    """Its middle. Later pauses count for more: fewer pieces cost less and keep more context."""
    pauses = [run for run in _runs(reach.voice < SURELY_VOICE) if run[1] - run[0] >= _frames(MIN_PAUSE_SECONDS)]
    return sum(max(pauses, key=lambda run: (run[1] - run[0]) * (offset + run[0]))) // 2 if pauses else None


def _quietest(reach: Piece) -> int:
    return int(np.convolve(_loudness(reach), np.ones(3), "valid").argmin()) + 1


def _loudness(piece: Piece) -> Samples:
    samples = np.pad(piece.samples, (0, -len(piece.samples) % FRAME))
    return np.asarray(np.square(samples).reshape(-1, FRAME).sum(axis=1))
