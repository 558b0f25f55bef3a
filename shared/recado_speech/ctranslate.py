"""Whisper's network on CTranslate2, faster-whisper's own library: the faster choice on a GPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from recado_speech.network import MAX_TOKENS, Request, Written


class CTranslateNetwork:
    batch_size = 1
    suits_short_window = False  # a GPU gains too little by it to be worth the risk

    def __init__(self, folder: Path, device: str, threads: int) -> None:
        self._model = ctranslate2.models.Whisper(str(folder), device=device, compute_type="auto", intra_threads=threads)
        self.mel_bands: int = self._model.n_mels
        # CUDA's libraries load at first use, so only a run shows that the card is usable.
        self.encode(np.zeros((self.mel_bands, 100), np.float32))

    def encode(self, mel: NDArray[np.float32]) -> Any:
        return self._model.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(mel[None])))

    def languages(self, encoded: Any) -> dict[str, float]:
        return {token.strip("<|>"): chance for token, chance in self._model.detect_language(encoded)[0]}

    def write(self, requests: Sequence[Request]) -> list[Written]:
        return [self._write(request) for request in requests]

    def _write(self, request: Request) -> Written:
        # CTranslate2 writes at most half of max_length, and counts the prompt against the whole.
        length = min(MAX_TOKENS, max(2 * request.limit, len(request.prompt) + request.limit))
        (result,) = self._model.generate(
            request.encoded, [request.prompt], beam_size=1, max_length=length, return_scores=True
        )
        return Written(result.sequences_ids[0][: request.limit], result.scores[0])
