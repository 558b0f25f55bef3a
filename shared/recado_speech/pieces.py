"""Cut audio at pauses into pieces that each fit one window of a model, leaving out what cannot be speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from recado_speech import activity
from recado_speech.activity import FRAME, FRAMES_PER_SECOND, Mask, as_frames, frame_count
from recado_speech.audio import RATE, Samples

CLEARLY_VOICE, SURELY_VOICE, MAYBE_VOICE = 0.85, 0.5, 0.2
MIN_VOICE_SECONDS = 0.09
MIN_ACTIVE_SECONDS = 0.15  # of sound that the voice detector does not vouch for
MARGIN_SECONDS = 0.4  # kept around speech: the detector is late for soft first sounds and early for last ones
SKIPPED_PAUSE_SECONDS = 3.0
KEPT_PAUSE_SECONDS = 0.7
QUIET = 0.01  # of the power of the speech around it
MIN_PAUSE_SECONDS = 0.15  # anything shorter may lie inside a word
SHORTEST_SECONDS = 4.0
LONGEST_SECONDS = 27.0
BRIEF_SECONDS = 2.0  # of speech: too little to tell its language by


@dataclass(frozen=True)
class Piece:
    start: float  # seconds into the audio that was cut
    samples: Samples
    voice: Samples  # for each frame, the voice detector's probability
    active: Mask  # for each frame, whether it has a voice or any other sound over the background

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def voiced_seconds(self) -> float:
        """The least speech that the piece holds."""
        return float((self.voice >= SURELY_VOICE).sum() / FRAMES_PER_SECOND)

    @property
    def active_seconds(self) -> float:
        """The most speech that the piece holds."""
        return float(self.active.sum() / FRAMES_PER_SECOND)

    @property
    def may_be_noise(self) -> bool:
        """Whether the voice detector found no clear speech, so that only a model can tell."""
        return bool(self.voice.max() < CLEARLY_VOICE) and self.voiced_seconds < BRIEF_SECONDS

    def longest_gap(self, timestamps: Sequence[float]) -> float:
        """Return the most seconds of speech with none of these timestamps in them."""
        voiced = np.flatnonzero(self.voice >= SURELY_VOICE) / FRAMES_PER_SECOND
        before = np.searchsorted(voiced, sorted(timestamps))
        return float(np.diff(before, prepend=0, append=len(voiced)).max() / FRAMES_PER_SECOND)

    def part(self, first: int, end: int) -> "Piece":
        samples = self.samples[first * FRAME : end * FRAME]
        return Piece(self.start + first / FRAMES_PER_SECOND, samples, self.voice[first:end], self.active[first:end])


def find_pieces(samples: Samples, preferred_seconds: float) -> list[Piece]:
    if not samples.any():
        return []
    # Both the detector and the model pass over a quiet voice next to a loud one, so quiet stretches are turned up.
    frames = as_frames(samples)
    gains = activity.levelling_gains(frames)
    voice = activity.voice_probabilities(frames * gains[:, None])
    active = (voice >= SURELY_VOICE) | activity.above_background(frames)
    if not active.any():
        return []
    # For the model a pause takes the gain of the sound around it, so that its noise stays low.
    at = np.flatnonzero(active)
    gains = np.minimum(gains, np.interp(np.arange(len(gains)), at, gains[at]), dtype=np.float32)
    return cut(Piece(0.0, (frames * gains[:, None]).ravel()[: len(samples)], voice, active), preferred_seconds)


def cut(whole: Piece, preferred_seconds: float) -> list[Piece]:
    pieces = []
    for first, end in _active_spans(whole):
        rest = whole.part(first, end)
        while at := _next_cut(rest, preferred_seconds):
            pieces.append(rest.part(0, at))
            rest = rest.part(at, len(rest.voice))
        pieces.append(rest)
    return [piece for piece in pieces if _maybe_speech(piece).any()]


def without_long_pauses(piece: Piece) -> Piece:
    """Drop the middle of long, quiet pauses, which cost a model as much as speech."""
    power = _power(piece)
    quiet = ~_maybe_speech(piece) & (power < QUIET * np.average(power, weights=piece.voice + piece.active))
    margin = frame_count(KEPT_PAUSE_SECONDS / 2)
    kept = np.ones(len(piece.voice), bool)
    for first, end in _runs(quiet):
        kept[first + margin : max(0, end - margin)] = False
    samples = piece.samples[np.repeat(kept, FRAME)[: len(piece.samples)]]
    return Piece(piece.start, samples, piece.voice[kept], piece.active[kept])


def halves(piece: Piece) -> list[Piece]:
    """Split at the clearest pause near the middle. A piece too short to split gives nothing."""
    if piece.seconds < SHORTEST_SECONDS:
        return []
    first = len(piece.voice) // 4
    middle = piece.part(first, 3 * first)
    at = first + (_longest_pause(middle, first) or _quietest(middle))
    return [part for part in (piece.part(0, at), piece.part(at, len(piece.voice))) if part.active.any()]


def _maybe_speech(piece: Piece) -> Mask:
    return piece.active | (piece.voice >= MAYBE_VOICE)


def _runs(mask: Mask) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _active_spans(whole: Piece) -> list[tuple[int, int]]:
    """Find the stretches between long pauses that hold enough sound for a word."""
    frames = np.flatnonzero(_maybe_speech(whole))
    breaks = np.flatnonzero(np.diff(frames) > frame_count(SKIPPED_PAUSE_SECONDS)) + 1
    margin = frame_count(MARGIN_SECONDS)
    return [
        (max(0, int(frames[first]) - margin), int(frames[end - 1]) + 1 + margin)
        for first, end in pairwise([0, *breaks, len(frames)])
        if (whole.voice[frames[first:end]] >= SURELY_VOICE).sum() >= frame_count(MIN_VOICE_SECONDS)
        or whole.active[frames[first:end]].sum() >= frame_count(MIN_ACTIVE_SECONDS)
    ]


def _next_cut(piece: Piece, preferred_seconds: float) -> int | None:
    """Choose the frame to cut at. Unbroken speech is cut only when it must be."""
    first = frame_count(SHORTEST_SECONDS)
    for seconds in (preferred_seconds, LONGEST_SECONDS):
        if piece.seconds <= seconds:
            return None
        candidates = piece.part(first, min(frame_count(seconds), len(piece.voice) - first))
        if at := _longest_pause(candidates, first):
            return first + at
    half = len(candidates.voice) // 2
    return first + half + _quietest(candidates.part(half, len(candidates.voice)))


def _longest_pause(piece: Piece, offset: int) -> int | None:
    """Find the middle of the longest pause. Later ones count for more: fewer pieces cost less and keep more context."""
    pauses = [run for run in _runs(~piece.active) if run[1] - run[0] >= frame_count(MIN_PAUSE_SECONDS)]
    return sum(max(pauses, key=lambda run: (run[1] - run[0]) * (offset + run[0]))) // 2 if pauses else None


def _quietest(piece: Piece) -> int:
    return int(np.convolve(_power(piece), np.ones(3), "valid").argmin()) + 1


def _power(piece: Piece) -> Samples:
    return np.asarray(np.square(as_frames(piece.samples)).sum(axis=1))
