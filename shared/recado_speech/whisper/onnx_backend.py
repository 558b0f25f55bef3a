"""Run Whisper on ONNX Runtime.

On most CPUs CTranslate2 repacks every matrix for each token, and ONNX Runtime does it once. Decoding is bound by the
speed of memory, so several pieces share each pass over the weights.
"""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from recado_speech.cache import build_once, fingerprint
from recado_speech.onnx_session import Floats, log_softmax, open_session
from recado_speech.whisper.backend import DecodeRequest, DecodeResult
from recado_speech.whisper.kv_cache import EncoderOutput, KvCache
from recado_speech.whisper.tokenizer import WhisperTokenizer

GRAPH_VERSION = 8  # raise it when graphs.py changes, since its results are cached
# The width of whisper-small. Given a short window, large-v3-turbo repeats itself in many notes.
WIDEST_FOR_SHORT_WINDOW = 768
FRAME_SECONDS = 0.02


class OnnxBackend:
    def __init__(self, folder: Path, tokenizer: WhisperTokenizer, threads: int) -> None:
        def build(target: Path) -> None:
            from recado_speech.whisper.graphs import write_graphs

            write_graphs(folder / "model.bin", target)

        graphs = build_once(f"graphs-{GRAPH_VERSION}-{fingerprint(folder / 'model.bin')}", build)
        with ThreadPoolExecutor() as pool:  # each loads on one core
            self._encoder, decoder = pool.map(
                open_session, (graphs / "encoder.onnx", graphs / "decoder.onnx"), [threads] * 2
            )
        self._cache = KvCache(decoder)
        self.batch_size = self._cache.capacity
        self.suits_short_window = self._cache.width <= WIDEST_FOR_SHORT_WINDOW
        self._tokenizer = tokenizer
        config = json.loads((folder / "config.json").read_bytes())
        self._suppressed = np.array([token for token in config.get("suppress_ids") or [] if token < tokenizer.end], int)
        self._suppressed_first = np.array(config.get("suppress_ids_begin") or [], int)
        self._alignment_heads: list[tuple[int, int]] = config.get("alignment_heads") or []
        self.mel_bands: int = self._encoder.get_inputs()[0].shape[1]

    def encode(self, mel: Floats) -> EncoderOutput:
        return EncoderOutput(*self._encoder.run(["cross", "scales"], {"mel": mel[None]}))

    def language_probabilities(self, encoded: EncoderOutput) -> dict[str, float]:
        logits = self._first_logits(encoded)[list(self._tokenizer.languages.values())]
        return dict(zip(self._tokenizer.languages, np.exp(log_softmax(logits)).tolist(), strict=True))

    def no_speech_probability(self, encoded: EncoderOutput) -> float:
        return float(np.exp(log_softmax(self._first_logits(encoded))[self._tokenizer.no_speech]))

    def _first_logits(self, encoded: EncoderOutput) -> Floats:
        return np.asarray(self._cache.begin([encoded], [[self._tokenizer.start]], max_length=1).logits[0])

    def decode(self, requests: Sequence[DecodeRequest]) -> list[DecodeResult]:
        size = self.batch_size
        return [result for at in range(0, len(requests), size) for result in self._decode(requests[at : at + size])]

    def _decode(self, requests: Sequence[DecodeRequest]) -> list[DecodeResult]:
        cache = self._cache
        max_length = max(len(request.prompt) + request.limit for request in requests)
        pieces = [request.encoded for request in requests]
        logits, queries = cache.begin(pieces, [request.prompt for request in requests], max_length)
        logits[:, self._suppressed_first] = -np.inf
        texts: list[list[int]] = [[] for _ in requests]
        token_queries: list[list[Floats]] = [[] for _ in requests]
        sums = [0.0] * len(requests)
        owners = list(range(len(requests)))  # the request in each row
        while True:
            logits = logits[:, : self._tokenizer.end + 1]
            logits[:, self._suppressed] = -np.inf
            chosen, log_probabilities = logits.argmax(axis=1), log_softmax(logits)
            for row, owner in reversed(list(enumerate(owners))):
                sums[owner] += float(log_probabilities[row, chosen[row]])
                if chosen[row] != self._tokenizer.end:
                    texts[owner].append(int(chosen[row]))
                    token_queries[owner].append(queries[row])
                if chosen[row] == self._tokenizer.end or len(texts[owner]) == requests[owner].limit:
                    cache.remove(row)
                    owners[row] = owners[-1]
                    owners.pop()
            if not owners:
                break
            logits, queries = cache.step([texts[owner][-1] for owner in owners])
        timestamps = map(self._timestamps, pieces, token_queries)
        return [
            DecodeResult(text, total / (len(text) + 1), at)
            for text, total, at in zip(texts, sums, timestamps, strict=True)
        ]

    def _timestamps(self, piece: EncoderOutput, token_queries: list[Floats]) -> Sequence[float]:
        if not (token_queries and self._alignment_heads):
            return ()
        _, heads, _, head_width = piece.cross.shape
        queries = np.array(token_queries).reshape(len(token_queries), -1, heads, head_width) * head_width**-0.5
        attention = sum(
            np.exp(log_softmax(queries[:, layer, head] @ piece.cross[2 * layer, head].T.astype(np.float32)))
            for layer, head in self._alignment_heads
        )
        return list(np.argmax(attention, axis=1) * FRAME_SECONDS)
