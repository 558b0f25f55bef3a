"""Hold the attention keys and values of each piece in a batch, and run the decoder on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from recado_speech.onnx_session import Floats
from recado_speech.whisper.backend import MAX_TOKENS

MOST_BYTES = 500_000_000
MOST_ROWS = 8
FULL_WINDOW_FRAMES = 1500


class EncoderOutput(NamedTuple):
    """The cross-attention keys and values of each decoder layer, in turn, for one piece."""

    cross: NDArray[np.int8]  # array, head, frame, channel
    scales: Floats  # of each array's channels


class DecoderOutput(NamedTuple):
    """The decoder's prediction of each row's next token."""

    logits: Floats
    queries: Floats  # of each layer's cross-attention


class KvCache:
    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder
        shapes = [graph_input.shape for graph_input in decoder.get_inputs() if graph_input.name.startswith("past")]
        self._arrays, self._heads, self._head_width = len(shapes), shapes[0][1], shapes[0][3]
        self.width: int = self._heads * self._head_width
        cross_size, past_size = (self._arrays * self.width * length for length in (FULL_WINDOW_FRAMES, MAX_TOKENS))
        self.capacity = min(MOST_ROWS, max(1, MOST_BYTES // (cross_size + 4 * past_size)))
        # These serve every batch: asking the system for fresh pages would take longer than filling them.
        self._cross_block = np.empty(self.capacity * cross_size, np.int8)
        self._past_block = np.empty(self.capacity * past_size, np.float32)

    def begin(self, pieces: list[EncoderOutput], prompts: list[list[int]], max_length: int) -> DecoderOutput:
        """Start a batch with space for `max_length` tokens a row."""
        self._count = len(pieces)
        lengths = [piece.cross.shape[2] for piece in pieces]
        self._cross = self._view(self._cross_block, max(lengths))
        self._past = self._view(self._past_block, max_length)
        self._scales = np.stack([piece.scales for piece in pieces], axis=1)
        self._last_frames = np.array(lengths, np.int32) - 1
        self._positions = np.array([[len(prompt) - 1] for prompt in prompts], np.int32)
        self._binding: Any = None
        firsts = []
        for row, (piece, frames, prompt) in enumerate(zip(pieces, lengths, prompts, strict=True)):
            self._cross[:, row, :, :frames] = piece.cross
            binding = self._bind(slice(row, row + 1), prompt_frames=frames)
            firsts.append(
                self._run(binding, np.array([prompt], np.int32), np.arange(len(prompt), dtype=np.int32)[None])
            )
        return DecoderOutput(*map(np.concatenate, zip(*firsts, strict=True)))

    def step(self, tokens: list[int]) -> DecoderOutput:
        self._binding = self._binding or self._bind(slice(self._count), prompt_frames=1)
        self._positions += 1
        return self._run(self._binding, np.array(tokens, np.int32)[:, None], self._positions[: self._count])

    def remove(self, row: int) -> None:
        """Drop a finished row. The last row takes its place."""
        self._count -= 1
        self._binding = None
        if row != self._count:
            for array in (*self._cross, *self._past, *self._scales, self._last_frames, self._positions):
                array[row] = array[self._count]

    def _view(self, block: NDArray[Any], length: int) -> NDArray[Any]:
        shape = (self._arrays, self._count, self._heads, length, self._head_width)
        return block[: np.prod(shape)].reshape(shape)

    def _bind(self, rows: slice, prompt_frames: int) -> Any:
        binding = self._decoder.io_binding()
        binding.bind_output("logits")
        binding.bind_output("queries")
        binding.bind_cpu_input("last_frames", self._last_frames[rows])
        binding.bind_cpu_input("prompt_frames", np.array([prompt_frames], np.int64))
        for index in range(self._arrays):
            binding.bind_cpu_input(f"scales{index}", self._scales[index, rows])
            for source, target, arrays in (("cross", "same_cross", self._cross), ("past", "present", self._past)):
                in_place = OrtValue.ortvalue_from_numpy(arrays[index, rows])
                binding.bind_ortvalue_input(f"{source}{index}", in_place)
                binding.bind_ortvalue_output(f"{target}{index}", in_place)
        return binding

    def _run(self, binding: Any, tokens: NDArray[np.int32], positions: NDArray[np.int32]) -> DecoderOutput:
        binding.bind_cpu_input("tokens", tokens)
        binding.bind_cpu_input("positions", positions)
        self._decoder.run_with_iobinding(binding)
        return DecoderOutput(*(np.array(output.numpy()) for output in binding.get_outputs()[:2]))
