"""Run Parakeet's graphs: from samples to hidden states, and from those to words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

from recado_speech.audio import RATE, Samples
from recado_speech.onnx_session import Floats, log_softmax, open_session

MEL_BANDS, WIDTH, HEADS, LAYERS, PREDICTOR_WIDTH = 128, 1024, 8, 24, 640
STEERED_LAYER = 21  # the steering vector is added to this layer's input
FFT_SIZE, WINDOW_SIZE, HOP, SUBSAMPLING = 512, 400, 160, 8
FRAME_SECONDS = HOP * SUBSAMPLING / RATE
MAX_FRAMES = 352  # 28 s, which is more than the longest piece
BLANK, MAX_DURATION = 8192, 4  # the logits after the blank's are of the durations, from 0 frames up
MAX_TOKENS_PER_FRAME = 10
WORD_START = "▁"

_SPECIAL_TOKEN = re.compile(r"<.+>")


@dataclass(frozen=True)
class PredictorState:
    prediction: Floats
    memory: Floats


@dataclass(frozen=True)
class DecodedToken:
    id: int
    text: str  # one that starts a word begins with a space
    frame: int
    log_probability: float
    state_before: PredictorState


class ParakeetModel:
    def __init__(self, folder: Path, threads: int) -> None:
        self._lower_encoder = open_session(folder / "lower_encoder.onnx", threads)
        self._upper_encoder = open_session(folder / "upper_encoder.onnx", threads)
        self._predictor = open_session(folder / "predictor.onnx", 1)
        self._joint = open_session(folder / "joint.onnx", 1)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._filters = FeatureExtractor.get_mel_filters(RATE, FFT_SIZE, MEL_BANDS).astype(np.float32)
        self._window = np.pad(np.hanning(WINDOW_SIZE), (FFT_SIZE - WINDOW_SIZE) // 2).astype(np.float32)

    def spectrogram(self, samples: Samples) -> Floats:
        samples = np.pad(samples, (0, max(0, HOP * SUBSAMPLING - len(samples))))
        emphasised = np.pad(np.append(samples[:1], samples[1:] - 0.97 * samples[:-1]), FFT_SIZE // 2)
        frames = sliding_window_view(emphasised, FFT_SIZE)[::HOP][: len(samples) // HOP]
        mel = np.log(np.abs(np.fft.rfft(frames * self._window)) ** 2 @ self._filters.T + 2**-24)
        return np.asarray((mel - mel.mean(axis=0)) / (mel.std(axis=0, ddof=1) + 1e-5), np.float32)

    def hidden_states(self, mel: Floats) -> Floats:
        """Run the encoder up to STEERED_LAYER, which is seven eighths of all the work."""
        inputs = {"mel": mel[None, None]} | _relative_positions(-(-len(mel) // SUBSAMPLING))
        return np.asarray(self._lower_encoder.run(None, inputs)[0])

    def encode(self, hidden: Floats) -> Floats:
        """Run the rest of the encoder."""
        return np.asarray(self._upper_encoder.run(None, {"hidden": hidden} | _relative_positions(len(hidden)))[0])

    def decode(self, encoded: Floats) -> list[DecodedToken]:
        """Decode greedily."""
        state = self._predict(BLANK, np.zeros((1, 4 * PREDICTOR_WIDTH), np.float32))
        tokens, frame, in_this_frame = [], 0, 0
        while frame < len(encoded):
            (logits,) = self._logits(encoded[frame], state)
            token, duration = int(logits[: BLANK + 1].argmax()), int(logits[BLANK + 1 :].argmax())
            if token != BLANK:
                text = _SPECIAL_TOKEN.sub("", self._tokenizer.id_to_token(token) or "").replace(WORD_START, " ")
                tokens.append(DecodedToken(token, text, frame, float(log_softmax(logits[: BLANK + 1])[token]), state))
                state = self._predict(token, state.memory)
                in_this_frame += 1
            if duration or token == BLANK or in_this_frame == MAX_TOKENS_PER_FRAME:
                frame, in_this_frame = frame + max(duration, 1), 0
        return tokens

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def score(self, encoded: Floats, state: PredictorState, tokens: Sequence[int]) -> float:
        """Return the log probability of the likeliest path that emits just these tokens and crosses these frames."""
        frames = len(encoded)
        reached = np.full(frames + MAX_DURATION, -np.inf)  # the best path to each frame, with the tokens so far
        reached[0] = 0
        for token in [*tokens, BLANK]:
            logits = self._logits(encoded, state)
            emitting, durations = log_softmax(logits[:, : BLANK + 1]), log_softmax(logits[:, BLANK + 1 :])
            after = np.full_like(reached, -np.inf)
            for frame in range(frames):
                ahead, moves = slice(frame, frame + MAX_DURATION + 1), reached[frame] + durations[frame]
                reached[ahead] = np.maximum(reached[ahead], moves + emitting[frame, BLANK])
                after[ahead] = np.maximum(after[ahead], moves + emitting[frame, token])
            if token != BLANK:
                reached, state = after, self._predict(token, state.memory)
        return float(reached[frames:].max())

    def _logits(self, encoded: Floats, state: PredictorState) -> Floats:
        return np.asarray(self._joint.run(None, {"sum": encoded + state.prediction})[0])

    def _predict(self, token: int, memory: Floats) -> PredictorState:
        return PredictorState(*self._predictor.run(None, {"token": np.array([token], np.int64), "state": memory}))


def text_of(tokens: Sequence[DecodedToken]) -> str:
    return " ".join("".join(token.text for token in tokens).split())


def _relative_positions(frames: int) -> dict[str, Any]:
    """Select the position keys that this many frames need, and index them by each query and key."""
    distances = frames - 1 - np.arange(frames)[:, None] + np.arange(frames)
    return {
        "first_position": np.array([MAX_FRAMES - frames]),
        "end_position": np.array([MAX_FRAMES + frames - 1]),
        "distances": np.broadcast_to(distances, (HEADS, frames, frames)).copy(),
    }
