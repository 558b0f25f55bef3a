"""The interface of every engine. It imports nothing heavy, since an idle process loads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recado_speech.errors import BadAudioError

# Called with how much is done and the total: seconds of a note, or the work of getting a model.
Progress = Callable[[float, float], None]

# A text is uncertain once this share of it is, or this many characters.
UNCERTAIN_SHARE, UNCERTAIN_CHARACTERS = 0.2, 60


@dataclass(frozen=True)
class Segment:
    """The text of one piece of a note, or of several."""

    text: str
    is_uncertain: bool = False  # with no text: there seems to be speech, but no word was made out


@dataclass(frozen=True)
class Transcript:
    text: str  # empty: no speech
    language: str  # a Whisper code such as "pt"; empty when unknown or when there is no speech
    engine: str
    model: str
    seconds: float  # of audio covered by this call
    resume_at: float | None = None  # the `start` of the next call; None once the file is finished
    is_uncertain: bool = False  # as in Segment


class Engine(ABC):
    name: str
    model: str  # an automatic choice is only certain after `prepare`

    @abstractmethod
    def describe(self) -> list[str]:
        """Say in sentences which models run, where, and why. Call `prepare` first."""

    @abstractmethod
    def prepare(self, on_download: Progress | None = None) -> None:
        """Fetch and load whatever is needed. Optional: the first note with speech does it too."""

    @abstractmethod
    def transcribe(
        self,
        path: Path,
        *,
        hint: str = "",
        language: str = "",
        fallback_language: str = "",
        start: float = 0.0,
        max_seconds: float | None = None,
        on_progress: Progress | None = None,
    ) -> Transcript:
        """Transcribe from `start`, to the end or to a pause within `max_seconds` of it.

        `language` overrides the setting; with neither it is detected, and `fallback_language` settles a doubt.
        An exception raised by `on_progress` ends the work and passes through, which is how to cancel.
        """

    def transcribe_many(
        self, paths: Sequence[Path], *, hint: str = "", language: str = "", fallback_language: str = ""
    ) -> Iterator[Transcript | BadAudioError]:
        """Yield one result for each file, in order. A bad file yields its error and the rest go on."""
        for path in paths:
            try:
                yield self.transcribe(path, hint=hint, language=language, fallback_language=fallback_language)
            except BadAudioError as error:
                yield error


def join_segments(segments: Sequence[Segment]) -> Segment:
    text = " ".join(segment.text for segment in segments if segment.text)
    doubtful = [segment.text for segment in segments if segment.is_uncertain]
    size = sum(map(len, doubtful))
    return Segment(text, "" in doubtful or size > min(UNCERTAIN_SHARE * len(text), UNCERTAIN_CHARACTERS))


def language_code(language: str) -> str:
    """Return Whisper's code for a language or locale as people write it: pt, pt-BR, PT_br."""
    return language.strip().lower().replace("_", "-").partition("-")[0]
