"""The speech engine against its rivals: word errors and time, on the same cores, with models loaded.

BENCH_VOICE        sets from voice_sets.py, or folders with a manifest.tsv, split by commas (default: every set)
BENCH_VOICE_WHO    any of default, whisper, fast, backlog, accurate (default: all); and with torch, transformers and
                   librosa installed, float and int8
BENCH_VOICE_MODEL  the Whisper model of the contenders that use one (default: small)

Recado detects each note's language, with Portuguese as the usual one, and takes a note at a time, as its worker does.
"""

import os
import statistics
import time
from importlib.util import find_spec

from recado_core.config.settings import Settings
from recado_speech import hardware, open_engine
from recado_speech.whisper.models import find_model
from tests.bench.voice_rivals import FOR_ACCURACY, FOR_SPEED, FasterWhisper, TransformersParakeet
from tests.bench.voice_scores import error_rate, name_counts, names_in
from tests.bench.voice_sets import SETS, load_set


class Recado:
    def __init__(self, model, cores):
        self._engine = open_engine(Settings(transcription="local", model=model, device="cpu", threads=cores))
        self._engine.prepare()
        print(*self._engine.describe())
        self.transcripts = []

    def run(self, notes, hint):
        """Return each note's text and seconds."""
        self.transcripts, seconds = [], []
        for note in notes:
            began = time.perf_counter()
            self.transcripts.append(self._engine.transcribe(note.path, hint=hint, fallback_language="pt"))
            seconds.append(time.perf_counter() - began)
        return [(transcript.text, taken) for transcript, taken in zip(self.transcripts, seconds, strict=True)]


def main():
    model, cores = os.environ.get("BENCH_VOICE_MODEL", "small"), hardware.default_threads()
    contenders = {
        "default": ("Recado's default", lambda: Recado("", cores)),
        "whisper": (f"Recado with Whisper {model}", lambda: Recado(model, cores)),
        "fast": (f"faster-whisper {model}, for speed", lambda: rival(FOR_SPEED, False)),
        "backlog": (f"faster-whisper {model}, for speed, a note on each core", lambda: rival(FOR_SPEED, True)),
        "accurate": (f"faster-whisper {model}, for accuracy, a note on each core", lambda: rival(FOR_ACCURACY, True)),
    }
    if find_spec("transformers"):
        contenders["float"] = "Parakeet under Transformers", lambda: TransformersParakeet(cores, False)
        contenders["int8"] = "Parakeet under Transformers, in int8", lambda: TransformersParakeet(cores, True)

    def rival(flags, notes_at_once):
        return FasterWhisper(find_model(model), flags, cores, notes_at_once)

    sets = {name: load_set(name) for name in os.environ.get("BENCH_VOICE", ",".join(SETS)).split(",")}
    for key in os.environ.get("BENCH_VOICE_WHO", ",".join(contenders)).split(","):
        title, load = contenders[key]
        print(f"\n{title} (cores: {cores})")
        contender = load()
        contender.run(next(iter(sets.values()))[:1], "")  # a first call is slow for everyone
        print(f"{'set':12}{'notes':>6}{'audio, s':>10}{'WER, %':>8}{'empty':>7}{'s':>8}{'CPU s':>8}{'median s':>10}")
        for name, notes in sets.items():
            print(
                f"{name[-12:]:12}{measure(contender, notes, names_in(notes) if name == 'vocabulary' else [])}",
                flush=True,
            )


def measure(contender, notes, names):
    began, cpu_began = time.perf_counter(), time.process_time()
    texts, seconds = zip(*contender.run(notes, ", ".join(names)), strict=True)
    wall, cpu = time.perf_counter() - began, time.process_time() - cpu_began
    empty = sum(not text.strip() for note, text in zip(notes, texts, strict=True) if note.reference)
    line = f"{len(notes):6}{sum(note.seconds for note in notes):10.0f}{error_rate(notes, texts):8.1f}{empty:7}"
    line += f"{wall:8.1f}{cpu:8.1f}{statistics.median(seconds):10.2f}"
    if isinstance(contender, Recado):
        pairs = list(zip(notes, contender.transcripts, strict=True))
        line += f"  {sum(note.language != result.language for note, result in pairs)} in the wrong language,"
        line += f" {sum(result.is_uncertain for _, result in pairs)} uncertain"
    if names:
        line += "  names: {} said, {} right, {} false".format(*name_counts(notes, texts, names))
    return line


if __name__ == "__main__":
    main()
