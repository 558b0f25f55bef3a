"""faster-whisper, set up for accuracy and for speed, and Recado's own default model under Transformers.

faster-whisper is told the language, which spares it a pass.
"""

import time
from concurrent.futures import ThreadPoolExecutor

from faster_whisper import WhisperModel, decode_audio

from tests.speech.clips import RATE

PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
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


class TransformersParakeet:
    """As the model's card runs it. `quantized` gives its linear layers int8 weights, the usual tuning for a CPU."""

    def __init__(self, cores, quantized):
        import torch  # too large for the lock file
        from transformers import AutoModelForTDT, AutoProcessor

        torch.set_num_threads(cores)
        torch.set_grad_enabled(False)
        self._processor = AutoProcessor.from_pretrained(PARAKEET)
        self._model = AutoModelForTDT.from_pretrained(PARAKEET, dtype=torch.float32)
        if quantized:
            per_channel = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
            torch.ao.quantization.quantize_dynamic(self._model.encoder.layers, per_channel, inplace=True)

    def run(self, notes, hint):
        """Return each note's text and seconds. It has no use for a hint."""

        def one(note):
            began = time.perf_counter()
            inputs = self._processor([decode_audio(str(note.path))], sampling_rate=RATE)
            output = self._model.generate(**inputs, return_dict_in_generate=True)
            return self._processor.decode(output.sequences, skip_special_tokens=True)[0], time.perf_counter() - began

        return list(map(one, notes))
