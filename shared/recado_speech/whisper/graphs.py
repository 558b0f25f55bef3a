"""Rebuild a faster-whisper model as two ONNX graphs. This runs once for each model."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from recado_speech.onnx_graph import GraphBuilder, quantise_matrix
from recado_speech.whisper.backend import MAX_TOKENS
from recado_speech.whisper.weights import Weights, as_float, read_weights


def write_graphs(model: Path, target: Path) -> None:
    weights = read_weights(model)
    _encoder(WhisperGraph(target / "encoder.onnx", weights)).save()
    _decoder(WhisperGraph(target / "decoder.onnx", weights)).save()


class WhisperGraph(GraphBuilder):
    """A graph builder that knows Whisper's layers."""

    def __init__(self, path: Path, weights: Weights) -> None:
        super().__init__(path)
        self.weights = weights
        self.heads = int(weights["decoder/num_heads"])
        self.width = len(weights["decoder/layer_norm/gamma"])
        self.head_width = self.width // self.heads

    def layers(self, stack: str) -> list[str]:
        count = sum(name.startswith(stack) and name.endswith("ffn/layer_norm/gamma") for name in self.weights)
        return [f"{stack}/layer_{index}" for index in range(count)]

    def floats(self, at: str, *names: str) -> list[Any]:
        return [as_float(self.weights, f"{at}/{name}") for name in names]

    def norm(self, x: str, at: str) -> str:
        return self.op("LayerNormalization", x, *self.floats(f"{at}/layer_norm", "gamma", "beta"))

    def linear(self, x: str, at: str) -> str:
        y = self.matmul(x, *quantise_matrix(*self.floats(at, "weight")))
        return self.op("Add", y, *self.floats(at, "bias")) if f"{at}/bias" in self.weights else y

    def feed_forward(self, x: str, at: str) -> str:
        inner = self.op("Gelu", self.linear(self.norm(x, at), f"{at}/linear_0"))
        return self.op("Add", x, self.linear(inner, f"{at}/linear_1"))


def _encoder(graph: WhisperGraph) -> WhisperGraph:
    """Map a spectrogram of any length to each decoder layer's cross-attention keys and values, one for each 20 ms."""
    x = graph.input("mel", TensorProto.FLOAT, 1, graph.weights["encoder/conv1/weight"].shape[1], "frames")
    for stride in (1, 2):
        kernel = graph.floats(f"encoder/conv{stride}", "weight", "bias")
        x = graph.op("Gelu", graph.op("Conv", x, *kernel, pads=[1, 1], strides=[stride]))
    length = graph.op("Shape", x, start=2)
    positions = graph.op("Slice", *graph.floats("encoder/position_encodings", "encodings"), [0], length)
    x = graph.op("Add", graph.op("Transpose", x, perm=[0, 2, 1]), positions)
    for layer in graph.layers("encoder"):
        at = f"{layer}/self_attention"
        parts = graph.split(graph.linear(graph.norm(x, at), f"{at}/linear_0"), 3)
        attended = graph.op("MultiHeadAttention", *parts, num_heads=graph.heads)
        x = graph.feed_forward(graph.op("Add", x, graph.linear(attended, f"{at}/linear_1")), f"{layer}/ffn")
    x = graph.norm(x, "encoder")
    cross, scales = [], []
    for layer in graph.layers("decoder"):
        # They are read again for every token, and as int8 that takes under half the time.
        both = graph.op("Reshape", graph.linear(x, f"{layer}/attention/linear_1"), [-1, 2 * graph.width])
        channels, scale = graph.quantise(graph.op("Transpose", both), np.int8(0))
        by_head = graph.op("Reshape", channels, [2, graph.heads, graph.head_width, -1])
        cross.append(graph.op("Transpose", by_head, perm=[0, 1, 3, 2]))
        scales.append(graph.op("Reshape", scale, [2, 1, graph.width]))
    graph.op("Concat", *cross, axis=0, outputs=[graph.output("cross", TensorProto.INT8)])
    graph.op("Concat", *scales, axis=0, outputs=[graph.output("scales")])
    return graph


def _decoder(graph: WhisperGraph) -> WhisperGraph:
    """Map each row's new tokens to the logits of its next one. The self-attention cache grows in place."""
    tokens = graph.input("tokens", TensorProto.INT32, "rows", "new")
    positions = graph.input("positions", TensorProto.INT32, "rows", "new")
    graph.input("last_frames", TensorProto.INT32, "rows")
    graph.input("prompt_frames", TensorProto.INT64, 1)
    last = graph.op("Gather", positions, -1, axis=1)
    longest = graph.op("Add", graph.op("ReduceMax", last, keepdims=0), np.int32(1))

    table, scales = quantise_matrix(*graph.floats("decoder/embeddings", "weight"))
    x = graph.op("Cast", graph.op("Gather", table, tokens), to=TensorProto.FLOAT)
    x = graph.op("Mul", x, graph.op("Gather", scales[:, None], tokens))
    x = graph.op("Add", x, graph.op("Gather", *graph.floats("decoder/position_encodings", "encodings"), positions))
    queries = []
    for index, layer in enumerate(graph.layers("decoder")):
        pair = (2 * index, 2 * index + 1)
        past = [graph.input(f"past{n}", TensorProto.FLOAT, "rows", graph.heads, "room", graph.head_width) for n in pair]
        at = f"{layer}/self_attention"
        attended = graph.op(
            "GroupQueryAttention",
            *(graph.linear(graph.norm(x, at), f"{at}/linear_0"), "", "", *past, last, longest),
            outputs=[f"attended{index}", *(graph.output(f"present{n}") for n in pair)],
            num_heads=graph.heads,
            kv_num_heads=graph.heads,
        )
        x = graph.op("Add", x, graph.linear(attended, f"{at}/linear_1"))

        at = f"{layer}/attention"
        attended, query = _cross_attention(graph, graph.linear(graph.norm(x, at), f"{at}/linear_0"), pair)
        queries.append(query)
        x = graph.feed_forward(graph.op("Add", x, graph.linear(attended, f"{at}/linear_2")), f"{layer}/ffn")
    x = graph.norm(graph.op("Gather", x, -1, axis=1), "decoder")
    graph.op("Identity", graph.linear(x, "decoder/projection"), outputs=[graph.output("logits")])
    graph.op("Concat", *queries, axis=1, outputs=[graph.output("queries")])
    return graph


def _cross_attention(graph: WhisperGraph, query: str, pair: tuple[int, int]) -> tuple[str, str]:
    """Add cross-attention, and return its result and the last token's query.

    Keys and values stay whole numbers: their scales scale the query and the result instead.
    """
    shape = ("rows", graph.heads, "frames", graph.head_width)
    cross = [graph.input(f"cross{n}", TensorProto.INT8, *shape) for n in pair]
    key_scales, value_scales = (graph.input(f"scales{n}", TensorProto.FLOAT, "rows", 1, graph.width) for n in pair)
    query = graph.op("Mul", query, key_scales)

    def tokens(first: int, end: int) -> str:
        return graph.op("Slice", query, [first], [end], [1])

    longest = graph.op("Add", graph.op("ReduceMax", "last_frames", keepdims=0), np.int32(1))
    last, no_new_frames, unused, one = tokens(-1, MAX_TOKENS), tokens(0, 0), [""] * 5, np.ones(1, np.float32)
    newest = graph.op(
        "GroupQueryAttention",
        *(last, no_new_frames, no_new_frames, *cross, "last_frames", longest, *unused, one, one),
        outputs=[f"cross_attended{pair[0]}", *(graph.output(f"same_cross{n}", TensorProto.INT8) for n in pair)],
        num_heads=graph.heads,
        kv_num_heads=graph.heads,
        causal=0,
        k_quant_type="PER_TENSOR",
        v_quant_type="PER_TENSOR",
        kv_cache_bit_width=8,
    )
    # For the many tokens of a prompt, floats are three times faster. After the prompt this part is empty.
    keys, values = (
        graph.op("Cast", graph.op("Slice", array, [0], "prompt_frames", [2]), to=TensorProto.FLOAT) for array in cross
    )
    earlier = graph.op("MultiHeadAttention", tokens(0, -1), keys, values, num_heads=graph.heads)
    return graph.op("Mul", graph.op("Concat", earlier, newest, axis=1), value_scales), last
