"""Transcribe on this machine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recado_core.config.settings import Settings
from recado_core.i18n import _
from recado_speech.engine import Engine, Progress, Segment, Transcript, join_segments, language_code
from recado_speech.errors import BadAudioError, ConfigurationError
from recado_speech.loading import LoadedModels, load_models
from recado_speech.recogniser import PieceTask, Recogniser
from recado_speech.slices import Slice, read_slices

PIECE_SECONDS = 20.0  # shorter pieces are a little faster, and lose context


@dataclass
class NoteInProgress:
    hint: str
    language: str
    fallback_language: str
    start: float = 0.0
    end: float = 0.0
    resume_at: float | None = None
    segments: list[Segment] = field(default_factory=list)
    text_language: str = ""
    error: BadAudioError | None = None


Waiting = list[tuple[NoteInProgress, PieceTask]]


class LocalEngine(Engine):
    name = "local"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: LoadedModels | None = None
        self.model = settings.model.strip()

    def describe(self) -> list[str]:
        return self._loaded.description if self._loaded else []

    def prepare(self, on_download: Progress | None = None) -> None:
        if self._loaded is None:
            self._loaded = load_models(self._settings, on_download)
            self.model = self._loaded.name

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
        note = self._note(hint, language, fallback_language, start)
        for part in read_slices(path, start, max_seconds, PIECE_SECONDS):
            waiting = self._tasks(note, part)
            while waiting:
                self._recognise_batch(waiting)
                if waiting and on_progress:
                    on_progress(part.start + waiting[0][1].piece.start, part.file_seconds)
            if on_progress:
                on_progress(part.end, part.file_seconds)
        return self._transcript(note)

    def transcribe_many(
        self, paths: Sequence[Path], *, hint: str = "", language: str = "", fallback_language: str = ""
    ) -> Iterator[Transcript | BadAudioError]:
        waiting: Waiting = []
        notes: list[NoteInProgress] = []
        for number, path in enumerate(paths, 1):
            notes.append(note := self._note(hint, language, fallback_language))
            try:
                for part in read_slices(path, 0.0, None, PIECE_SECONDS):
                    waiting += self._tasks(note, part)
                    while waiting and len(waiting) >= self._recogniser.batch_size:
                        self._recognise_batch(waiting)
            except BadAudioError as error:
                note.error = error
            while waiting and number == len(paths):
                self._recognise_batch(waiting)
            while notes and not (waiting and waiting[0][0] is notes[0]):
                finished = notes.pop(0)
                yield finished.error or self._transcript(finished)

    def _note(self, hint: str, language: str, fallback_language: str, start: float = 0.0) -> NoteInProgress:
        return NoteInProgress(
            hint, language_code(language or self._settings.language), language_code(fallback_language), start
        )

    def _tasks(self, note: NoteInProgress, part: Slice) -> Waiting:
        note.end, note.resume_at = part.end, part.resume_at
        tasks = [PieceTask(piece, note.hint) for piece in part.pieces]
        if not tasks:
            return []
        language = note.language or self._recogniser.detect_language(tasks, note.fallback_language)
        if not self._recogniser.model_for(language):
            sentence = _(
                "The speech model knows no language called {language!r}. "
                "Set RECADO_LANGUAGE to a code such as pt or en, or leave it empty."
            )
            raise ConfigurationError(sentence.format(language=language))
        if not all(piece.may_be_noise for piece in part.pieces):  # noise must not set the language for what follows
            note.language = language
        for task in tasks:
            task.language = language
        return [(note, task) for task in tasks]

    def _recognise_batch(self, waiting: Waiting) -> None:
        batch = waiting[: self._recogniser.batch_size]
        del waiting[: len(batch)]
        segments = self._recogniser.recognise([task for _note, task in batch])
        for (note, task), segment in zip(batch, segments, strict=True):
            note.segments.append(segment)
            if segment.text:
                note.text_language = note.language or task.language

    def _transcript(self, note: NoteInProgress) -> Transcript:
        joined, seconds = join_segments(note.segments), note.end - note.start
        model = (note.text_language and self._recogniser.model_for(note.text_language)) or self.model
        return Transcript(
            joined.text, note.text_language, self.name, model, seconds, note.resume_at, joined.is_uncertain
        )

    @property
    def _recogniser(self) -> Recogniser:
        self.prepare()
        assert self._loaded is not None
        return self._loaded.recogniser
