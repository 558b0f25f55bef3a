"""Walk through a file of any length in bounded memory, a slice at a time, never cutting a word."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recado_speech.audio import RATE, read_audio
from recado_speech.pieces import MARGIN_SECONDS, Piece, find_pieces

LONGEST_SLICE_SECONDS = 120.0
SHORTEST_SLICE_SECONDS = 30.0  # more than a piece, so that every slice moves on


@dataclass(frozen=True)
class Slice:
    pieces: list[Piece]
    start: float
    end: float
    is_last: bool
    file_seconds: float
    container: str

    @property
    def resume_at(self) -> float | None:
        return None if self.is_last else self.end


def read_slices(path: Path, start: float, max_seconds: float | None, piece_seconds: float) -> Iterator[Slice]:
    """Yield at least one slice. Together they cover the file from `start`, or at most `max_seconds` of it."""
    left = float("inf") if max_seconds is None else max(max_seconds, SHORTEST_SLICE_SECONDS)
    while left >= SHORTEST_SLICE_SECONDS:
        chunk = read_audio(path, start, min(left, LONGEST_SLICE_SECONDS))
        pieces = find_pieces(chunk.samples, piece_seconds)
        seconds = len(chunk.samples) / RATE
        if not chunk.is_last:
            # Speech that touches the edge may go on, or be just beginning: the next slice gets it whole.
            seconds -= MARGIN_SECONDS
            if pieces and pieces[-1].start + pieces[-1].seconds > seconds:
                seconds = pieces.pop().start
        end = start + seconds
        yield Slice(pieces, start, end, chunk.is_last, max(chunk.file_seconds, end), chunk.container)
        if chunk.is_last:
            return
        start, left = end, left - seconds
