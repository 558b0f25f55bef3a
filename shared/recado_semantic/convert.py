"""Converting the published checkpoint into an int8 ONNX graph and plain arrays, with no torch."""

import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto  # importing it also teaches NumPy the checkpoint's bfloat16
from safetensors import safe_open

from recado_semantic.encoder import CENTRE, GRAPH, MOST_TOKENS, PIECES, POSITIONS, WIDTH, WORDS, Encoder
from recado_speech.onnx_graph import GraphBuilder, quantise_matrix

_LAYERS, _HEADS, _EPSILON = 6, 12, 1e-5
_FIRST_POSITION = 2  # RoBERTa's positions start after its padding


def convert(checkpoint: Path, tokenizer: Path, folder: Path) -> None:
    """Fill a folder with all that `Encoder` loads."""
    with safe_open(checkpoint, framework="np") as weights:
        graph = _BertGraph(folder / GRAPH, weights)
        graph.write()
        # The table of words is most of the model. It stays out of the graph, so only the rows in use take memory.
        np.save(folder / WORDS, weights.get_tensor("embeddings.word_embeddings.weight").astype(np.float16))
        positions = graph.weight("embeddings.position_embeddings.weight")[_FIRST_POSITION:][:MOST_TOKENS]
        np.save(folder / POSITIONS, positions + graph.weight("embeddings.token_type_embeddings.weight")[0])
    shutil.copyfile(tokenizer, folder / PIECES)
    # All the model's vectors lean one way, so their signs tell little until that is taken out. The centre comes from
    # fixed sentences, so that no chat has a part in another's embeddings.
    np.save(folder / CENTRE, np.zeros(WIDTH, np.float32))
    sentences = (files("recado_semantic") / "sample_sentences.txt").read_text(encoding="utf-8").splitlines()
    np.save(folder / CENTRE, Encoder(folder).encode(sentences).mean(axis=0))


class _BertGraph(GraphBuilder):
    """A BERT encoder, from a batch of token vectors to each text's first one."""

    def __init__(self, path: Path, weights: Any) -> None:
        super().__init__(path)
        self._weights = weights

    def weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(name), np.float32)

    def write(self) -> None:
        x = self._norm(self.input("tokens", TensorProto.FLOAT, "text", "token", WIDTH), "embeddings")
        for index in range(_LAYERS):
            layer = f"encoder.layer.{index}"
            keys, values = (self._linear(x, f"{layer}.attention.self.{part}") for part in ("key", "value"))
            if index == _LAYERS - 1:  # only the first token's result is wanted
                x = self.op("Slice", x, [0], [1], [1])
            queries = self._linear(x, f"{layer}.attention.self.query")
            attended = self.op("MultiHeadAttention", queries, keys, values, num_heads=_HEADS)
            x = self._residual(x, attended, f"{layer}.attention.output")
            x = self._residual(x, self.op("Gelu", self._linear(x, f"{layer}.intermediate.dense")), f"{layer}.output")
        self.op("Squeeze", x, [1], outputs=[self.output("vectors")])
        self.save()

    def _norm(self, x: str, at: str) -> str:
        gain, bias = (self.weight(f"{at}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, gain, bias, epsilon=_EPSILON)

    def _residual(self, x: str, update: str, at: str) -> str:
        return self._norm(self.op("Add", x, self._linear(update, f"{at}.dense")), at)

    def _linear(self, x: str, at: str) -> str:
        return self.op("Add", self.matmul(x, *quantise_matrix(self.weight(f"{at}.weight"))), self.weight(f"{at}.bias"))
