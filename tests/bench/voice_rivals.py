"""What people use instead. Each has `one(note, hint)` for a single note, or `many(notes, hint)` for a backlog."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio

from tests.speech.clips import write_audio

FASTEST_FLAGS = {
    "beam_size": 1,
    "temperature": 0,
    "without_timestamps": True,
    "vad_filter": True,
    "condition_on_previous_text": False,
}


class FasterWhisper:
    def __init__(self, model, flags):
        self._model, self._flags = model, flags

    def one(self, note, hint):
        segments, _ = self._model.transcribe(
            str(note.path), language=note.language, hotwords=hint or None, **self._flags
        )
        return "".join(segment.text for segment in segments)


class OnePerCore:
    def __init__(self, rival, cores):
        self._rival, self._cores = rival, cores

    def many(self, notes, hint):
        with ThreadPoolExecutor(self._cores) as pool:
            return list(pool.map(lambda note: self._rival.one(note, hint), notes))


class WhisperCpp:
    """A process for each file, as other bridges run it, though greedy, which is faster than their default."""

    def __init__(self, program, model, cores, scratch):
        self._command = [program, "-m", model, "-t", str(cores), "-bs", "1", "-bo", "1", "-nt", "-np"]
        self._wav = scratch / "whisper-cpp.wav"

    def one(self, note, hint):
        write_audio(self._wav, decode_audio(str(note.path)), "pcm_s16le")
        prompt = ["--prompt", hint, "--carry-initial-prompt"] if hint else []
        command = [*self._command, "-l", note.language, *prompt, str(self._wav)]
        return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def load(folder, cores, scratch):
    """Stock faster-whisper; the same on a note a core, for its texts alone; and the tuned rivals, by name."""
    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=cores)
    replicas = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1, num_workers=cores)
    rivals = {
        "faster-whisper, best flags": FasterWhisper(model, FASTEST_FLAGS),
        "faster-whisper, batched": FasterWhisper(BatchedInferencePipeline(model), FASTEST_FLAGS),
        "faster-whisper, batched, one per core": OnePerCore(
            FasterWhisper(BatchedInferencePipeline(replicas), FASTEST_FLAGS), cores
        ),
    }
    program = os.environ.get("BENCH_WHISPER_CLI") or shutil.which("whisper-cli")
    if program and (ggml := os.environ.get("BENCH_WHISPER_GGML")):
        rivals["whisper.cpp"] = WhisperCpp(program, ggml, cores, scratch)
    else:
        print("whisper.cpp is LEFT OUT. Set BENCH_WHISPER_CLI to whisper-cli and BENCH_WHISPER_GGML to its model.")
    return FasterWhisper(model, {}), OnePerCore(FasterWhisper(replicas, {}), cores), rivals
