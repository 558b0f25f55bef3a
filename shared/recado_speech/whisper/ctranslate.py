"""Run Whisper on CTranslate2, faster-whisper's own library: the faster choice on a GPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from recado_speech.onnx_session import Floats
from recado_speech.whisper.backend import MAX_TOKENS, DecodeRequest, DecodeResult


class CTranslateBackend:
    batch_size = 1
    suits_short_window = False  # a GPU gains too little by it to be worth the risk

    def __init__(self, folder: Path, device: str, threads: int) -> None:
        self._model = ctranslate2.models.Whisper(str(folder), device=device, compute_type="auto", intra_threads=threads)
        self.mel_bands: int = self._model.n_mels
        # CUDA's libraries load at first use, so only a run shows that the card is usable.
        self.encode(np.zeros((self.mel_bands, 100), np.float32))

    def encode(self, mel: Floats) -> Any:
        return self._model.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(mel[None])))

    def language_probabilities(self, encoded: Any) -> dict[str, float]:
        return {token.strip("<|>"): probability for token, probability in self._model.detect_language(encoded)[0]}

    def no_speech_probability(self, encoded: Any) -> float:
        prompt = ["<|startoftranscript|>", "<|notimestamps|>"]
        (result,) = self._model.generate(encoded, [prompt], beam_size=1, max_length=4, return_no_speech_prob=True)
        return float(result.no_speech_prob)

    def decode(self, requests: Sequence[DecodeRequest]) -> list[DecodeResult]:
        return [self._decode(request) for request in requests]

    def _decode(self, request: DecodeRequest) -> DecodeResult:
        # CTranslate2 generates at most half of max_length, and counts the prompt against the whole.
        length = min(MAX_TOKENS, max(2 * request.limit, len(request.prompt) + request.limit))
        (result,) = self._model.generate(
            request.encoded, [request.prompt], beam_size=1, max_length=length, return_scores=True
        )
        return DecodeResult(result.sequences_ids[0][: request.limit], result.scores[0])
