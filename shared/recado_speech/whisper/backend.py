"""The interface to whichever library runs Whisper's network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from recado_speech.onnx_session import Floats

MAX_TOKENS = 448  # Whisper's decoder holds this many, prompt included


@dataclass(frozen=True)
class DecodeRequest:
    encoded: Any  # from the same backend's `encode`
    prompt: list[int]
    limit: int  # the most tokens to generate


@dataclass(frozen=True)
class DecodeResult:
    tokens: list[int]
    log_probability: float  # mean, per token
    timestamps: Sequence[float] = ()  # the second of the audio that each token came from, if the backend can tell


class ModelBackend(Protocol):
    mel_bands: int
    suits_short_window: bool
    batch_size: int  # how many requests are worth decoding together

    def encode(self, mel: Floats) -> Any: ...

    def language_probabilities(self, encoded: Any) -> dict[str, float]: ...

    def no_speech_probability(self, encoded: Any) -> float: ...

    def decode(self, requests: Sequence[DecodeRequest]) -> list[DecodeResult]:
        """Decode each request greedily. No request has any bearing on another's result."""
