"""The interface between the local engine and a speech model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from recado_speech.engine import Segment
from recado_speech.pieces import Piece


@dataclass(eq=False)
class PieceTask:
    piece: Piece
    hint: str
    language: str = ""


class Recogniser(Protocol):
    @property
    def batch_size(self) -> int:
        """How many tasks are worth giving to `recognise` together."""

    def model_for(self, language: str) -> str | None:
        """Name the model that transcribes this language, if any knows it."""

    def detect_language(self, tasks: Sequence[PieceTask], fallback: str) -> str:
        """Detect the language of one note's pieces. `fallback` settles a doubt."""

    def recognise(self, tasks: Sequence[PieceTask]) -> list[Segment]:
        """Transcribe each piece in its task's language."""
