"""faster-whisper, set up for accuracy and for speed. Each rival is told the language, which spares it a pass."""

import time
from concurrent.futures import ThreadPoolExecutor

from faster_whisper import WhisperModel

# The voice filter is left off: it drops whole notes in noise, and these have little silence for it to save.
FOR_ACCURACY = {"beam_size": 5, "condition_on_previous_text": False}
FOR_SPEED = {"beam_size": 1, "temperature": 0, "without_timestamps": True, "condition_on_previous_text": False}


class FasterWhisper:
    def __init__(self, folder, flags, cores, notes_at_once):
        threads, self._workers = (1, cores) if notes_at_once else (cores, 1)
        self._model = WhisperModel(
            str(folder), "cpu", compute_type="int8", cpu_threads=threads, num_workers=self._workers
        )
        self._flags = flags

    def run(self, notes, hint):
        """Return each note's text and seconds."""

        def one(note):
            began = time.perf_counter()
            segments, _ = self._model.transcribe(
                str(note.path), language=note.language, hotwords=hint or None, **self._flags
            )
            return "".join(segment.text for segment in segments), time.perf_counter() - began

        with ThreadPoolExecutor(self._workers) as pool:
            return list(pool.map(one, notes))
