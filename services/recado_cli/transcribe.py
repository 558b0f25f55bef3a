"""The worker's engine on files of the owner's. It needs neither Postgres nor Celery, and imports neither."""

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
    """Returns whether every file could be read."""
    settings = load_settings("worker")
    vocabulary = owners_vocabulary(settings, use_vocabulary)
    is_whole = True
    try:
        with paths_of(names) as paths:
            for name, heard in zip(names, hear(open_engine(settings), paths, vocabulary, language), strict=True):
                if isinstance(heard, BadAudioError):
                    print(for_terminal(f"{name}: {heard}"), file=sys.stderr)
                    is_whole = False
                    continue
                text = vocabulary.corrections().apply(heard.text)
                if as_json:
                    facts = {"language": heard.language, "seconds": round(heard.seconds, 2), "model": heard.model}
                    line = json.dumps({"file": name, "text": text, "raw_text": heard.text, **facts})
                else:
                    line = for_terminal(f"{f'{name}: ' if len(names) > 1 else ''}{text or '[no speech]'}")
                print(line, flush=True)
    except SpeechError as error:
        raise Refusal(str(error)) from None
    return is_whole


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


def hear(
    engine: Engine, paths: Sequence[Path], vocabulary: Vocabulary, language: str = ""
) -> Iterator[Transcript | BadAudioError]:
    """With a progress bar where someone is watching: by files, or for a single one by seconds."""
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
