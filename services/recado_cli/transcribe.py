"""`recado transcribe`: run the worker's engine on the owner's files. It imports neither Postgres nor Celery."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from recado_cli.console import for_terminal
from recado_core.config.settings import Settings, load_settings
from recado_core.errors import Refusal
from recado_core.vocabulary.lists import Vocabulary, load_copy
from recado_speech import BadAudioError, Engine, SpeechError, Transcript, open_engine


def print_transcripts(names: Sequence[str], as_json: bool, language: str, use_vocabulary: bool) -> bool:
    """Print each file's transcript, and return whether every file could be read."""
    settings = load_settings("worker")
    vocabulary = owners_vocabulary(settings, use_vocabulary)
    all_read = True
    try:
        with paths_of(names) as paths:
            for name, result in zip(
                names, transcribe_files(open_engine(settings), paths, vocabulary, language), strict=True
            ):
                if isinstance(result, BadAudioError):
                    print(for_terminal(f"{name}: {result}"), file=sys.stderr)
                    all_read = False
                    continue
                text = vocabulary.corrections().apply(result.text)
                if as_json:
                    facts = {"language": result.language, "seconds": round(result.seconds, 2), "model": result.model}
                    texts = {"text": text, "raw_text": result.text, "uncertain": result.is_uncertain}
                    line = json.dumps({"file": name, **texts, **facts})
                else:
                    line = for_terminal(f"{f'{name}: ' if len(names) > 1 else ''}{as_line(result, text)}")
                print(line, flush=True)
    except SpeechError as error:
        raise Refusal(str(error)) from None
    return all_read


def as_line(transcript: Transcript, corrected_text: str) -> str:
    if not corrected_text:
        return "[speech that could not be made out]" if transcript.is_uncertain else "[no speech]"
    return f"[uncertain] {corrected_text}" if transcript.is_uncertain else corrected_text


def owners_vocabulary(settings: Settings, is_used: bool) -> Vocabulary:
    copy = load_copy(settings)
    locale = settings.locale or copy.locale
    return replace(copy, locale=locale) if is_used else Vocabulary(locale=locale)


@contextmanager
def paths_of(names: Sequence[str]) -> Iterator[list[Path]]:
    if "-" not in names:
        yield list(map(Path, names))
        return
    with NamedTemporaryFile() as piped:  # the engine seeks
        shutil.copyfileobj(sys.stdin.buffer, piped)
        piped.flush()
        yield [Path(piped.name if name == "-" else name) for name in names]


def transcribe_files(
    engine: Engine, paths: Sequence[Path], vocabulary: Vocabulary, language: str = ""
) -> Iterator[Transcript | BadAudioError]:
    """Transcribe the files. A terminal gets a progress bar: by files, or for a single one by seconds."""
    hint, usual = vocabulary.hint(), vocabulary.locale
    results = engine.transcribe_many(paths, hint=hint, language=language, fallback_language=usual)
    if not sys.stderr.isatty():
        yield from results
        return
    from tqdm import tqdm

    if len(paths) > 1:
        for result in tqdm(results, total=len(paths), unit="file", leave=False):
            with tqdm.external_write_mode():
                yield result
        return
    with tqdm(unit="s", leave=False) as bar:

        def show(done: float, total: float) -> None:
            bar.total = round(total)
            bar.update(round(done) - bar.n)

        try:
            result = engine.transcribe(
                paths[0], hint=hint, language=language, fallback_language=usual, on_progress=show
            )
        except BadAudioError as error:
            result = error
    yield result
