"""Restate Whisper as two ONNX graphs, with the same int8 arithmetic as CTranslate2. Runs once for each model."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from recado_speech.cpu.weights import Weights, as_float, as_int8, read_weights
from recado_speech.network import MAX_TOKENS

RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = {"Gelu", "GroupQueryAttention", "MatMulIntegerToFloat", "MultiHeadAttention"}


def write_graphs(model: Path, target: Path) -> None:
    weights = read_weights(model)
    _encoder(Graph(weights, "encoder")).save(target)
    _decoder(Graph(weights, "decoder")).save(target)


class Graph:
    """Values are named by strings. Between layers they hold one vector for each frame or token."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.weights = weights
        self.name = name
        self.heads = int(weights["decoder/num_heads"])
        self.width = len(weights["decoder/layer_norm/gamma"])
        self.head_width = self.width // self.heads
        self._graph = onnx.GraphProto(name=name)

    def layers(self, stack: str) -> list[str]:
        count = sum(name.startswith(stack) and name.endswith("ffn/layer_norm/gamma") for name in self.weights)
        return [f"{stack}/layer_{index}" for index in range(count)]

    def input(self, name: str, kind: int, *shape: int | str) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def op(self, kind: str, *inputs: Any, outputs: list[str] | None = None, **attributes: Any) -> str:
        """Add an operator and name its first result. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = outputs or [f"{kind}{len(self._graph.node)}"]
        domain = RUNTIME_DOMAIN if kind in RUNTIME_OPERATORS else None
        self._graph.node.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def floats(self, at: str, *names: str) -> list[Any]:
        return [as_float(self.weights, f"{at}/{name}") for name in names]

    def norm(self, x: str, at: str) -> str:
        return self.op("LayerNormalization", x, *self.floats(f"{at}/layer_norm", "gamma", "beta"))

    def quantise(self, x: str, zero: np.integer[Any]) -> tuple[str, str]:
        """Each row has a step of its own, so that what shares a batch cannot change a note's result."""
        peak = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        step = self.op("Max", self.op("Div", peak, np.float32(127)), np.float32(1e-20))
        return self.op("QuantizeLinear", self.op("Div", x, step), np.float32(1), zero), step

    def linear(self, x: str, at: str) -> str:
        rows, row_steps = self.quantise(x, np.uint8(128))
        matrix, steps = as_int8(self.weights, f"{at}/weight")
        product = self.op("MatMulIntegerToFloat", rows, matrix.T, np.float32(1), steps, np.uint8(128))
        y = self.op("Mul", product, row_steps)
        return self.op("Add", y, *self.floats(at, "bias")) if f"{at}/bias" in self.weights else y

    def feed_forward(self, x: str, at: str) -> str:
        inner = self.op("Gelu", self.linear(self.norm(x, at), f"{at}/linear_0"))
        return self.op("Add", x, self.linear(inner, f"{at}/linear_1"))

    def split(self, x: str, parts: int) -> list[str]:
        names = [f"{x}part{part}" for part in range(parts)]
        self.op("Split", x, outputs=names, axis=-1)
        return names

    def save(self, folder: Path) -> None:
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(self._graph, opset_imports=versions, ir_version=9)
        onnx.save(model, folder / f"{self.name}.onnx", save_as_external_data=True, location=f"{self.name}.weights")


def _encoder(graph: Graph) -> Graph:
    """From a spectrogram of any length to the keys and values, for each 20 ms, that the decoder's layers listen to."""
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
    audio, steps = [], []
    for layer in graph.layers("decoder"):
        # They are read again for every token, and as int8 that takes under half the time.
        both = graph.op("Reshape", graph.linear(x, f"{layer}/attention/linear_1"), [-1, 2 * graph.width])
        channels, step = graph.quantise(graph.op("Transpose", both), np.int8(0))
        by_head = graph.op("Reshape", channels, [2, graph.heads, graph.head_width, -1])
        audio.append(graph.op("Transpose", by_head, perm=[0, 1, 3, 2]))
        steps.append(graph.op("Reshape", step, [2, 1, graph.width]))
    graph.op("Concat", *audio, axis=0, outputs=[graph.output("audio", TensorProto.INT8)])
    graph.op("Concat", *steps, axis=0, outputs=[graph.output("steps")])
    return graph


def _decoder(graph: Graph) -> Graph:
    """From each row's new tokens to the scores of its next one. Earlier tokens' keys and values grow in place."""
    tokens = graph.input("tokens", TensorProto.INT32, "rows", "new")
    positions = graph.input("positions", TensorProto.INT32, "rows", "new")
    graph.input("last_frames", TensorProto.INT32, "rows")
    graph.input("prompt_frames", TensorProto.INT64, 1)
    last = graph.op("Gather", positions, -1, axis=1)
    longest = graph.op("Add", graph.op("ReduceMax", last, keepdims=0), np.int32(1))

    table, steps = as_int8(graph.weights, "decoder/embeddings/weight")
    x = graph.op("Cast", graph.op("Gather", table, tokens), to=TensorProto.FLOAT)
    x = graph.op("Mul", x, graph.op("Gather", steps[:, None], tokens))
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
        attended, query = _listen(graph, graph.linear(graph.norm(x, at), f"{at}/linear_0"), pair)
        queries.append(query)
        x = graph.feed_forward(graph.op("Add", x, graph.linear(attended, f"{at}/linear_2")), f"{layer}/ffn")
    x = graph.norm(graph.op("Gather", x, -1, axis=1), "decoder")
    graph.op("Identity", graph.linear(x, "decoder/projection"), outputs=[graph.output("scores")])
    graph.op("Concat", *queries, axis=1, outputs=[graph.output("queries")])
    return graph


def _listen(graph: Graph, query: str, pair: tuple[int, int]) -> tuple[str, str]:
    """What the tokens hear in the audio, and the last one's query.

    Keys and values stay whole numbers: their steps scale the query and the result instead.
    """
    shape = ("rows", graph.heads, "frames", graph.head_width)
    audio = [graph.input(f"audio{n}", TensorProto.INT8, *shape) for n in pair]
    key_steps, value_steps = (graph.input(f"steps{n}", TensorProto.FLOAT, "rows", 1, graph.width) for n in pair)
    query = graph.op("Mul", query, key_steps)

    def tokens(first: int, end: int) -> str:
        return graph.op("Slice", query, [first], [end], [1])

    longest = graph.op("Add", graph.op("ReduceMax", "last_frames", keepdims=0), np.int32(1))
    last, no_new_frames, unused, one = tokens(-1, MAX_TOKENS), tokens(0, 0), [""] * 5, np.ones(1, np.float32)
    newest = graph.op(
        "GroupQueryAttention",
        *(last, no_new_frames, no_new_frames, *audio, "last_frames", longest, *unused, one, one),
        outputs=[f"listened{pair[0]}", *(graph.output(f"same_audio{n}", TensorProto.INT8) for n in pair)],
        num_heads=graph.heads,
        kv_num_heads=graph.heads,
        causal=0,
        k_quant_type="PER_TENSOR",
        v_quant_type="PER_TENSOR",
        kv_cache_bit_width=8,
    )
    # For the many tokens of a prompt, floats are three times faster. After the prompt this part is empty.
    keys, values = (
        graph.op("Cast", graph.op("Slice", array, [0], "prompt_frames", [2]), to=TensorProto.FLOAT) for array in audio
    )
    earlier = graph.op("MultiHeadAttention", tokens(0, -1), keys, values, num_heads=graph.heads)
    return graph.op("Mul", graph.op("Concat", earlier, newest, axis=1), value_steps), last
