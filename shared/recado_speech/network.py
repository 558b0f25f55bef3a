"""What the recogniser needs from whichever library runs Whisper's network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

MAX_TOKENS = 448  # Whisper's decoder holds this many, prompt included


@dataclass(frozen=True)
class Request:
    encoded: Any  # from the same network's `encode`
    prompt: list[int]
    limit: int  # the most tokens to write


@dataclass(frozen=True)
class Written:
    tokens: list[int]
    log_probability: float  # mean, per token
    moments: Sequence[float] = ()  # the second at which each token was heard, if the network can tell


class Network(Protocol):
    mel_bands: int
    suits_short_window: bool
    batch_size: int  # how many requests are worth writing together

    def encode(self, mel: NDArray[np.float32]) -> Any: ...

    def languages(self, encoded: Any) -> dict[str, float]:
        """The chance of each language."""

    def write(self, requests: Sequence[Request]) -> list[Written]:
        """The likeliest text for each request. No request has any bearing on another's."""
