"""Whisper on this machine."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recado_core.config.settings import Settings
from recado_core.i18n import _
from recado_speech import hardware, models
from recado_speech.cpu.network import CpuNetwork
from recado_speech.cpu.weights import UnknownLayoutError
from recado_speech.ctranslate import CTranslateNetwork
from recado_speech.engine import Engine, Progress, Transcript, language_code
from recado_speech.errors import BadAudioError, ConfigurationError, SpeechError
from recado_speech.network import Network
from recado_speech.recogniser import Recogniser, Task
from recado_speech.slices import Slice, read_slices
from recado_speech.tokens import Tokens

log = logging.getLogger(__name__)

PIECE_SECONDS = 20.0  # shorter pieces are a little faster, and lose context


@dataclass
class Note:
    hint: str
    language: str
    fallback_language: str
    start: float = 0.0
    end: float = 0.0
    resume_at: float | None = None
    texts: list[str] = field(default_factory=list)
    error: BadAudioError | None = None


Waiting = list[tuple[Note, Task]]


class LocalEngine(Engine):
    name = "local"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = settings.threads or hardware.default_threads()
        self._use_gpu = settings.device != "cpu" and hardware.has_gpu()
        self._loaded: Recogniser | None = None
        self.model = settings.model.strip() or (models.LARGE if self._wants_large() else models.SMALL)

    def prepare(self, on_download: Progress | None = None) -> None:
        if self._loaded is not None:
            return
        if self._settings.device == "cuda" and not self._use_gpu:
            raise ConfigurationError(_("RECADO_DEVICE is cuda, but no GPU was found. Check its driver, or use auto."))
        try:
            self._loaded = self._load(on_download)
        except SpeechError:
            raise
        except Exception as error:  # the libraries' loaders share no narrower type
            sentence = _("The speech model {name} could not be loaded: {error}")
            raise ConfigurationError(sentence.format(name=self.model, error=error)) from error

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
                self._write_batch(waiting)
                if waiting and on_progress:
                    on_progress(part.start + waiting[0][1].piece.start, part.file_seconds)
            if on_progress:
                on_progress(part.end, part.file_seconds)
        return self._transcript(note)

    def transcribe_many(
        self, paths: Sequence[Path], *, hint: str = "", language: str = "", fallback_language: str = ""
    ) -> Iterator[Transcript | BadAudioError]:
        waiting: Waiting = []
        notes: list[Note] = []
        for number, path in enumerate(paths, 1):
            notes.append(note := self._note(hint, language, fallback_language))
            try:
                for part in read_slices(path, 0.0, None, PIECE_SECONDS):
                    waiting += self._tasks(note, part)
                    while waiting and len(waiting) >= self._recogniser.batch_size:
                        self._write_batch(waiting)
            except BadAudioError as error:
                note.error = error
            while waiting and number == len(paths):
                self._write_batch(waiting)
            while notes and not (waiting and waiting[0][0] is notes[0]):
                finished = notes.pop(0)
                yield finished.error or self._transcript(finished)

    def _note(self, hint: str, language: str, fallback_language: str, start: float = 0.0) -> Note:
        return Note(hint, language_code(language or self._settings.language), language_code(fallback_language), start)

    def _tasks(self, note: Note, part: Slice) -> Waiting:
        note.end, note.resume_at = part.end, part.resume_at
        tasks = [Task(piece, note.hint) for piece in part.pieces]
        if tasks:
            note.language = note.language or self._recogniser.detect_language(tasks, note.fallback_language)
            if note.language not in self._recogniser.languages:
                sentence = _(
                    "The speech model knows no language called {language!r}. "
                    "Set RECADO_LANGUAGE to a code such as pt or en, or leave it empty."
                )
                raise ConfigurationError(sentence.format(language=note.language))
        for task in tasks:
            task.language = note.language
        return [(note, task) for task in tasks]

    def _write_batch(self, waiting: Waiting) -> None:
        batch = waiting[: self._recogniser.batch_size]
        del waiting[: len(batch)]
        for (note, _task), text in zip(batch, self._recogniser.write([task for _note, task in batch]), strict=True):
            note.texts.append(text)

    def _transcript(self, note: Note) -> Transcript:
        text = " ".join(filter(None, note.texts))
        language = note.language if text else ""
        return Transcript(text, language, self.name, self.model, note.end - note.start, note.resume_at)

    @property
    def _recogniser(self) -> Recogniser:
        self.prepare()
        assert self._loaded is not None
        return self._loaded

    def _wants_large(self) -> bool:
        return self._use_gpu or hardware.keeps_up_with_large_model(self._threads)

    def _load(self, on_download: Progress | None) -> Recogniser:
        if name := self._settings.model.strip():
            folder = models.find_model(name, on_download)
        else:
            self.model, folder = models.automatic_model(self._wants_large(), on_download)
        tokens = Tokens(models.find_tokenizer(folder))
        network: Network
        if self._use_gpu:
            try:
                network = CTranslateNetwork(folder, "cuda", self._threads)
            except RuntimeError as error:
                if self._settings.device == "cuda":
                    raise
                log.warning("The GPU cannot be used, so the CPU is: %s", error)
                self._use_gpu = False
                return self._load(on_download)  # an automatic model may now be a smaller one
        else:
            try:
                network = CpuNetwork(folder, tokens, self._threads)
            except (UnknownLayoutError, OSError) as error:
                log.warning("The model runs on CTranslate2, which is slower on a CPU: %r", error)
                network = CTranslateNetwork(folder, "cpu", self._threads)
        self.device = "cuda" if self._use_gpu else "cpu"
        return Recogniser(network, tokens, self._settings.short_window)
