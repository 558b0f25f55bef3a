"""Run the graphs. Writing is bound by the speed of memory, so several pieces share each pass over the weights."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from recado_speech.cache import made_once, version_of
from recado_speech.cpu.rows import Floats, Heard, Rows
from recado_speech.network import Request, Written
from recado_speech.tokens import Tokens

GRAPH_VERSION = 7  # raise it when graph.py changes, since its results are cached
# The width of whisper-small. Given a short window, large-v3-turbo repeats itself in many notes.
WIDEST_FOR_SHORT_WINDOW = 768
FRAME_SECONDS = 0.02


class CpuNetwork:
    def __init__(self, folder: Path, tokens: Tokens, threads: int) -> None:
        def make(target: Path) -> None:
            from recado_speech.cpu.graph import write_graphs

            write_graphs(folder / "model.bin", target)

        graphs = made_once(f"graphs-{GRAPH_VERSION}-{version_of(folder / 'model.bin')}", make)
        with ThreadPoolExecutor() as pool:  # each loads on one core
            self._encoder, decoder = pool.map(
                _session, (graphs / "encoder.onnx", graphs / "decoder.onnx"), [threads] * 2
            )
        self._rows = Rows(decoder)
        self.batch_size = self._rows.capacity
        self.suits_short_window = self._rows.width <= WIDEST_FOR_SHORT_WINDOW
        self._tokens = tokens
        config = json.loads((folder / "config.json").read_bytes())
        self._never = np.array([token for token in config.get("suppress_ids") or [] if token < tokens.end], int)
        self._never_first = np.array(config.get("suppress_ids_begin") or [], int)
        self._aligned: list[tuple[int, int]] = config.get("alignment_heads") or []  # those that follow the speech
        self.mel_bands: int = self._encoder.get_inputs()[0].shape[1]

    def encode(self, mel: Floats) -> Heard:
        return Heard(*self._encoder.run(["audio", "steps"], {"mel": mel[None]}))

    def languages(self, encoded: Heard) -> dict[str, float]:
        scores = self._rows.begin([encoded], [[self._tokens.start]], room=1).scores
        chances = np.exp(_log_softmax(scores[:, list(self._tokens.languages.values())]))
        return dict(zip(self._tokens.languages, chances[0].tolist(), strict=True))

    def write(self, requests: Sequence[Request]) -> list[Written]:
        size = self.batch_size
        return [written for at in range(0, len(requests), size) for written in self._write(requests[at : at + size])]

    def _write(self, requests: Sequence[Request]) -> list[Written]:
        rows = self._rows
        room = max(len(request.prompt) + request.limit for request in requests)
        pieces = [request.encoded for request in requests]
        scores, queries = rows.begin(pieces, [request.prompt for request in requests], room)
        scores[:, self._never_first] = -np.inf
        texts: list[list[int]] = [[] for _ in requests]
        sought: list[list[Floats]] = [[] for _ in requests]
        sums = [0.0] * len(requests)
        owners = list(range(len(requests)))  # the request in each row
        while True:
            scores = scores[:, : self._tokens.end + 1]
            scores[:, self._never] = -np.inf
            chosen, chances = scores.argmax(axis=1), _log_softmax(scores)
            for row, owner in reversed(list(enumerate(owners))):
                sums[owner] += float(chances[row, chosen[row]])
                if chosen[row] != self._tokens.end:
                    texts[owner].append(int(chosen[row]))
                    sought[owner].append(queries[row])
                if chosen[row] == self._tokens.end or len(texts[owner]) == requests[owner].limit:
                    rows.replace_with_last(row)
                    owners[row] = owners[-1]
                    owners.pop()
            if not owners:
                break
            scores, queries = rows.step([texts[owner][-1] for owner in owners])
        moments = map(self._moments, pieces, sought)
        return [
            Written(text, total / (len(text) + 1), at) for text, total, at in zip(texts, sums, moments, strict=True)
        ]

    def _moments(self, piece: Heard, sought: list[Floats]) -> Sequence[float]:
        if not (sought and self._aligned):
            return ()
        _, heads, _, head_width = piece.audio.shape
        queries = np.array(sought).reshape(len(sought), -1, heads, head_width) * head_width**-0.5
        attention = sum(
            np.exp(_log_softmax(queries[:, layer, head] @ piece.audio[2 * layer, head].T.astype(np.float32)))
            for layer, head in self._aligned
        )
        return list(np.argmax(attention, axis=1) * FRAME_SECONDS)


def _session(graph: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it is planned anew for every length, and no two notes have the same
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the other graph
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
