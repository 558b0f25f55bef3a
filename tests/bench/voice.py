"""The speech engine against faster-whisper and whisper.cpp: same model, same cores, one run, models loaded.

BENCH_VOICE        a folder of recordings with a manifest.tsv (file, language, seconds, reference)
BENCH_VOICE_MODEL  default: small
BENCH_VOICE_TIMED  how many short notes are timed, with half as many long ones (default 6)
BENCH_VOICE_PARTS  any of plain, hinted, accuracy (default: all)
BENCH_WHISPER_CLI, BENCH_WHISPER_GGML  whisper.cpp's program, and the same model in its format

Everyone is told each note's language, which spares the others a second pass of the encoder. Recado's backlog
is timed both ways: a note at a time, as the worker takes them, and all at once, as `recado transcribe` does.
"""

import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from recado_core.config.settings import Settings
from recado_speech import hardware, open_engine
from recado_speech.whisper import models
from tests.bench import voice_rivals
from tests.bench.voice_notes import HINT, error_rate, load_notes

STOCK = "faster-whisper, stock"
WORKER, COMMAND = "Recado, a note at a time", "Recado, all at once"


class RecadoWorker:
    def __init__(self, engine):
        self._engine = engine

    def one(self, note, hint):
        return self._engine.transcribe(note.path, hint=hint, language=note.language).text


class RecadoCommand:
    def __init__(self, engine):
        self._engine = engine

    def many(self, notes, hint):
        texts = {}
        for language in {note.language for note in notes}:
            group = [note for note in notes if note.language == language]
            results = self._engine.transcribe_many([note.path for note in group], hint=hint, language=language)
            texts.update(zip(group, results, strict=True))
        return [texts[note].text for note in notes]


class Results:
    """Of each contender, by its name."""

    def __init__(self):
        self.texts, self.singles, self.backlog = defaultdict(dict), defaultdict(list), defaultdict(float)

    def add(self, name, texts, seconds, is_single):
        self.texts[name] |= texts
        self.backlog[name] += seconds
        if is_single:
            self.singles[name].append(seconds)


def main():
    model, cores = os.environ.get("BENCH_VOICE_MODEL", "small"), hardware.default_threads()
    parts = os.environ.get("BENCH_VOICE_PARTS", "plain hinted accuracy")
    most = int(os.environ.get("BENCH_VOICE_TIMED", "6"))
    engine = open_engine(Settings(transcription="local", model=model, device="cpu", threads=cores, language=""))
    engine.prepare()
    folder = models.find_model(model)
    with tempfile.TemporaryDirectory() as scratch:
        notes = load_notes(Path(scratch))
        spoken = sorted((note for note in notes if note.reference), key=lambda note: -note.seconds)
        groups = {"short": [n for n in spoken if not n.is_long], "long": [n for n in spoken if n.is_long]}
        groups = {name: group for name, group in groups.items() if group}
        counts = {"short": most, "long": max(1, most // 2)}
        samples = {name: spread(group, counts[name]) for name, group in groups.items()}
        print(f"{model} on {cores} cores; {os.environ.get('BENCH_VOICE') or 'synthetic clips'}, {len(notes)} notes")
        stock, stock_per_core, tuned = voice_rivals.load(folder, cores, Path(scratch))
        tuned |= {WORKER: RecadoWorker(engine), COMMAND: RecadoCommand(engine)}
        # Stock is the slowest faster-whisper by far, so it hears each note only once.
        contenders, stock_texts = {STOCK: stock} | tuned, {}
        race(contenders, spoken[-1:], "", [])  # a first call is slow for everyone
        if "plain" in parts:
            stock_texts = compare_speed(contenders, samples, "").texts[STOCK]
        if "hinted" in parts:
            compare_speed(tuned, samples, HINT)
        if "accuracy" in parts:
            unheard = [note for note in spoken if note not in stock_texts]
            stock_texts |= zip(unheard, stock_per_core.many(unheard, ""), strict=True)
            compare_accuracy(tuned[COMMAND], stock_texts, notes, groups)


def spread(notes, most):
    """Evenly over their lengths."""
    count = min(most, len(notes))
    return [notes[int((index + 0.5) * len(notes) / count)] for index in range(count)]


def compare_accuracy(recado, theirs, notes, groups):
    spoken = [note for group in groups.values() for note in group]
    rows = {STOCK: theirs}
    for name, used in (("Recado", ""), ("Recado, hinted", HINT)):
        rows[name] = dict(zip(notes, recado.many(notes, used), strict=True))
    columns = groups | {"all": spoken}
    print(f"\n{'word error rate, %':24}" + "".join(f"{name:>8}" for name in columns))
    for name, texts in rows.items():
        line = f"{name:24}" + "".join(f"{error_rate(group, texts):8.1f}" for group in columns.values())
        if texts is not theirs:
            extra = {note: note.errors(texts[note]) - note.errors(theirs[note]) for note in spoken}
            worst = max(extra, key=extra.get)
            silent = [note for note in notes if not note.reference]
            line += (
                f"   better on {sum(n < 0 for n in extra.values())} notes,"
                f" worse on {sum(n > 0 for n in extra.values())}"
                f" (worst: {worst.path.name}, {extra[worst]:+} words);"
                f" words in {sum(bool(texts[note]) for note in silent)} of {len(silent)} notes without speech"
            )
        print(line, flush=True)


def compare_speed(contenders, samples, hint):
    mix = Results()
    for group, notes in samples.items():
        results = Results()
        race(contenders, notes, hint, [results, mix])
        print(f"\n{describe(group, notes, hint):58}{'backlog, s':>12}{'median, s':>12}{'WER, %':>9}")
        for name in contenders:
            median = f"{statistics.median(results.singles[name]):.2f}" if name in results.singles else "-"
            print(f"{name:58}{results.backlog[name]:12.2f}{median:>12}{error_rate(notes, results.texts[name]):9.1f}")
        print(f"Against the fastest other: {ratios(results)}", flush=True)
    print(f"\nThe whole mix, {describe('timed', mix.texts[WORKER], hint)}: {ratios(mix)}", flush=True)
    return mix


def race(contenders, notes, hint, tallies):
    # In turns, so that a busy moment hits everyone.
    turns = [(name, [note]) for note in notes for name in contenders if hasattr(contenders[name], "one")]
    turns += [(name, notes) for name in contenders if hasattr(contenders[name], "many")]
    for name, given in turns:
        contender, began = contenders[name], time.perf_counter()
        is_single = hasattr(contender, "one")
        texts = [contender.one(*given, hint)] if is_single else contender.many(given, hint)
        seconds = time.perf_counter() - began
        for tally in tallies:
            tally.add(name, dict(zip(given, texts, strict=True)), seconds, is_single)


def describe(kind, notes, hint):
    return f"{len(notes)} {kind} notes, {sum(note.seconds for note in notes):.0f} s, hint of {len(hint)} characters"


def ratios(results):
    backlog = min(seconds for name, seconds in results.backlog.items() if name not in (WORKER, COMMAND))
    median = min(statistics.median(times) for name, times in results.singles.items() if name != WORKER)
    return (
        f"backlog {backlog / results.backlog[WORKER]:.1f}x a note at a time, "
        f"{backlog / results.backlog[COMMAND]:.1f}x all at once; "
        f"median note {median / statistics.median(results.singles[WORKER]):.1f}x"
    )


if __name__ == "__main__":
    main()
