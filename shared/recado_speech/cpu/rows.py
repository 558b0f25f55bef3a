"""The decoder's memory of each piece in a batch: its audio, and its tokens so far."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from recado_speech.network import MAX_TOKENS

MOST_BYTES = 500_000_000
MOST_ROWS = 8
FULL_WINDOW_FRAMES = 1500

Floats = NDArray[np.float32]


class Heard(NamedTuple):
    """The keys and values of each decoder layer, in turn, for one piece."""

    audio: NDArray[np.int8]  # array, head, frame, channel
    steps: Floats  # what 1 stands for in each array's channels


class Next(NamedTuple):
    """For each row, about its next token."""

    scores: Floats
    queries: Floats  # what each layer's heads sought in the audio


class Rows:
    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder
        shapes = [put.shape for put in decoder.get_inputs() if put.name.startswith("past")]
        self._arrays, self._heads, self._head_width = len(shapes), shapes[0][1], shapes[0][3]
        self.width: int = self._heads * self._head_width
        audio_size, past_size = (self._arrays * self.width * places for places in (FULL_WINDOW_FRAMES, MAX_TOKENS))
        self.capacity = min(MOST_ROWS, max(1, MOST_BYTES // (audio_size + 4 * past_size)))
        # These serve every batch: asking the system for fresh pages would take longer than filling them.
        self._audio_block = np.empty(self.capacity * audio_size, np.int8)
        self._past_block = np.empty(self.capacity * past_size, np.float32)

    def begin(self, pieces: list[Heard], prompts: list[list[int]], room: int) -> Next:
        """Start a batch with `room` tokens a row."""
        self._count = len(pieces)
        lengths = [piece.audio.shape[2] for piece in pieces]
        self._audio = self._laid_out(self._audio_block, max(lengths))
        self._past = self._laid_out(self._past_block, room)
        self._steps = np.stack([piece.steps for piece in pieces], axis=1)
        self._last_frames = np.array(lengths, np.int32) - 1
        self._positions = np.array([[len(prompt) - 1] for prompt in prompts], np.int32)
        self._binding: Any = None
        firsts = []
        for row, (piece, frames, prompt) in enumerate(zip(pieces, lengths, prompts, strict=True)):
            self._audio[:, row, :, :frames] = piece.audio
            binding = self._bind(slice(row, row + 1), prompt_frames=frames)
            firsts.append(
                self._run(binding, np.array([prompt], np.int32), np.arange(len(prompt), dtype=np.int32)[None])
            )
        return Next(*map(np.concatenate, zip(*firsts, strict=True)))

    def step(self, tokens: list[int]) -> Next:
        self._binding = self._binding or self._bind(slice(self._count), prompt_frames=1)
        self._positions += 1
        return self._run(self._binding, np.array(tokens, np.int32)[:, None], self._positions[: self._count])

    def replace_with_last(self, row: int) -> None:
        self._count -= 1
        self._binding = None
        if row != self._count:
            for array in (*self._audio, *self._past, *self._steps, self._last_frames, self._positions):
                array[row] = array[self._count]

    def _laid_out(self, block: NDArray[Any], places: int) -> NDArray[Any]:
        shape = (self._arrays, self._count, self._heads, places, self._head_width)
        return block[: np.prod(shape)].reshape(shape)

    def _bind(self, rows: slice, prompt_frames: int) -> Any:
        binding = self._decoder.io_binding()
        binding.bind_output("scores")
        binding.bind_output("queries")
        binding.bind_cpu_input("last_frames", self._last_frames[rows])
        binding.bind_cpu_input("prompt_frames", np.array([prompt_frames], np.int64))
        for index in range(self._arrays):
            binding.bind_cpu_input(f"steps{index}", self._steps[index, rows])
            for source, target, arrays in (("audio", "same_audio", self._audio), ("past", "present", self._past)):
                in_place = OrtValue.ortvalue_from_numpy(arrays[index, rows])
                binding.bind_ortvalue_input(f"{source}{index}", in_place)
                binding.bind_ortvalue_output(f"{target}{index}", in_place)
        return binding

    def _run(self, binding: Any, tokens: NDArray[np.int32], positions: NDArray[np.int32]) -> Next:
        binding.bind_cpu_input("tokens", tokens)
        binding.bind_cpu_input("positions", positions)
        self._decoder.run_with_iobinding(binding)
        return Next(*(np.array(output.numpy()) for output in binding.get_outputs()[:2]))
