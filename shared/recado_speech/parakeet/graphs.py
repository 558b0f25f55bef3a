"""Rebuild Parakeet's checkpoint as int8 ONNX graphs, a tensor at a time. This runs once.

The encoder is a FastConformer, split in two where the steering vector is added. The predictor and the joint network
are a token-and-duration transducer (TDT).
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from recado_speech.onnx_graph import GraphBuilder, quantise_matrix
from recado_speech.onnx_session import Floats
from recado_speech.parakeet.model import HEADS, LAYERS, MAX_FRAMES, MEL_BANDS, PREDICTOR_WIDTH, STEERED_LAYER, WIDTH


class ParakeetGraph(GraphBuilder):
    """A graph builder that knows Parakeet's layers."""

    def __init__(self, path: Path, checkpoint: Path) -> None:
        super().__init__(path)
        self._checkpoint = checkpoint

    def tensor(self, name: str) -> Floats:
        # Opened anew each time: the file is mapped, and its pages would count against memory until it is closed.
        with safe_open(self._checkpoint, "np") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def linear(self, x: str, at: str, factor: float = 1.0) -> str:
        weight = self.tensor(f"{at}.weight")
        matrix, scales = quantise_matrix(weight.reshape(len(weight), -1))
        return self.matmul(x, matrix, scales * np.float32(factor))

    def affine(self, x: str, at: str) -> str:
        return self.op("Add", self.linear(x, at), self.tensor(f"{at}.bias"))

    def norm(self, x: str, at: str) -> str:
        return self.op("LayerNormalization", x, self.tensor(f"{at}.weight"), self.tensor(f"{at}.bias"))

    def gated(self, x: str, gate: str) -> str:
        return self.op("Mul", x, self.op("Sigmoid", gate))

    def finish(self, **outputs: str) -> None:
        for name, value in outputs.items():
            self.op("Identity", value, outputs=[self.output(name)])
        self.save()


def write_graphs(checkpoint: Path, target: Path, on_layer: Callable[[], object]) -> None:
    def layers(graph: ParakeetGraph, x: str, numbers: range) -> str:
        graph.input("first_position", TensorProto.INT64, 1)
        graph.input("end_position", TensorProto.INT64, 1)
        graph.input("distances", TensorProto.INT64, HEADS, "frames", "frames")
        for number in numbers:
            x = _conformer_layer(graph, x, f"encoder.layers.{number}")
            on_layer()
        return x

    graph = ParakeetGraph(target / "lower_encoder.onnx", checkpoint)
    graph.finish(hidden=layers(graph, _subsampling(graph), range(STEERED_LAYER)))

    graph = ParakeetGraph(target / "upper_encoder.onnx", checkpoint)
    x = layers(graph, graph.input("hidden", TensorProto.FLOAT, "frames", WIDTH), range(STEERED_LAYER, LAYERS))
    graph.finish(encoded=graph.affine(x, "encoder_projector"))

    _predictor(ParakeetGraph(target / "predictor.onnx", checkpoint))

    graph = ParakeetGraph(target / "joint.onnx", checkpoint)
    x = graph.op("Relu", graph.input("sum", TensorProto.FLOAT, "rows", PREDICTOR_WIDTH))
    graph.finish(logits=graph.affine(x, "joint.head"))


def _subsampling(graph: ParakeetGraph) -> str:
    """Turn each eight frames of the spectrogram into one vector."""
    x = graph.input("mel", TensorProto.FLOAT, 1, 1, "mel_frames", MEL_BANDS)
    for number in (0, 2, 3, 5, 6):
        weight, bias = (graph.tensor(f"encoder.subsampling.layers.{number}.{name}") for name in ("weight", "bias"))
        is_depthwise, is_pointwise = number in (2, 5), number in (3, 6)
        stride = {} if is_pointwise else {"strides": [2, 2], "pads": [1] * 4}
        x = graph.op("Conv", x, weight, bias, group=len(weight) if is_depthwise else 1, **stride)  # type: ignore[arg-type]
        x = x if is_depthwise else graph.op("Relu", x)
    x = graph.op("Flatten", graph.op("Transpose", x, perm=[0, 2, 1, 3]), axis=2)
    return graph.affine(x, "encoder.subsampling.linear")


def _conformer_layer(graph: ParakeetGraph, x: str, at: str) -> str:
    x = graph.op("Add", x, _feed_forward(graph, graph.norm(x, f"{at}.norm_feed_forward1"), f"{at}.feed_forward1"))
    x = graph.op("Add", x, _self_attention(graph, graph.norm(x, f"{at}.norm_self_att"), f"{at}.self_attn"))
    x = graph.op("Add", x, _convolution(graph, graph.norm(x, f"{at}.norm_conv"), f"{at}.conv"))
    x = graph.op("Add", x, _feed_forward(graph, graph.norm(x, f"{at}.norm_feed_forward2"), f"{at}.feed_forward2"))
    return graph.norm(x, f"{at}.norm_out")


def _feed_forward(graph: ParakeetGraph, x: str, at: str) -> str:
    inner = graph.linear(x, f"{at}.linear1")
    return graph.linear(graph.gated(inner, inner), f"{at}.linear2", factor=0.5)


def _self_attention(graph: ParakeetGraph, x: str, at: str) -> str:
    head_width = WIDTH // HEADS

    def by_head(part: str, order: list[int]) -> str:
        projected = graph.op("Reshape", graph.linear(x, f"{at}.{part}_proj"), [-1, HEADS, head_width])
        return graph.op("Transpose", projected, perm=order)

    def query_with(bias: str) -> str:
        return graph.op("Add", queries, graph.tensor(f"{at}.{bias}")[:, None])

    queries, keys, values = by_head("q", [1, 0, 2]), by_head("k", [1, 2, 0]), by_head("v", [1, 0, 2])
    # The keys of the relative positions do not depend on the audio, so they are computed here.
    position_keys = _position_encodings() @ graph.tensor(f"{at}.relative_k_proj.weight").T
    position_keys = position_keys.reshape(-1, HEADS, head_width).transpose(1, 2, 0)
    in_reach = graph.op("Slice", position_keys, "first_position", "end_position", [2])
    by_position = graph.op("GatherElements", graph.op("MatMul", query_with("bias_v"), in_reach), "distances", axis=2)
    by_content = graph.op("MatMul", query_with("bias_u"), keys)
    logits = graph.op("Mul", graph.op("Add", by_content, by_position), np.float32(head_width**-0.5))
    attended = graph.op("Transpose", graph.op("MatMul", graph.op("Softmax", logits), values), perm=[1, 0, 2])
    return graph.linear(graph.op("Reshape", attended, [-1, WIDTH]), f"{at}.o_proj")


def _position_encodings() -> Floats:
    angles = np.arange(MAX_FRAMES - 1, -MAX_FRAMES, -1)[:, None] * 10000.0 ** (-np.arange(0, WIDTH, 2) / WIDTH)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(-1, WIDTH).astype(np.float32)


def _convolution(graph: ParakeetGraph, x: str, at: str) -> str:
    # Batch normalisation is folded into the depthwise kernel.
    gain = graph.tensor(f"{at}.norm.weight") / np.sqrt(graph.tensor(f"{at}.norm.running_var") + np.float32(1e-5))
    kernel = (graph.tensor(f"{at}.depthwise_conv.weight") * gain[:, None, None])[:, :, None]
    bias = graph.tensor(f"{at}.norm.bias") - graph.tensor(f"{at}.norm.running_mean") * gain
    x = graph.gated(*graph.split(graph.linear(x, f"{at}.pointwise_conv1"), 2))
    x = graph.op("Reshape", graph.op("Transpose", x), [1, WIDTH, 1, -1])
    x = graph.op("Conv", x, kernel, bias, group=WIDTH, pads=[0, kernel.shape[-1] // 2] * 2)
    x = graph.op("Transpose", graph.op("Reshape", x, [WIDTH, -1]))
    return graph.linear(graph.gated(x, x), f"{at}.pointwise_conv2")


def _predictor(graph: ParakeetGraph) -> None:
    """Build one step of the two-layer LSTM. Its state is each layer's output and cell, side by side."""
    x = graph.op("Gather", graph.tensor("decoder.embedding.weight"), graph.input("token", TensorProto.INT64, 1))
    state, next_state = graph.split(graph.input("state", TensorProto.FLOAT, 1, 4 * PREDICTOR_WIDTH), 4), []
    for layer in range(2):
        weight = np.hstack([graph.tensor(f"decoder.lstm.weight_{part}_l{layer}") for part in ("ih", "hh")])
        bias = sum(graph.tensor(f"decoder.lstm.bias_{part}_l{layer}") for part in ("ih", "hh"))
        gates = graph.matmul(graph.op("Concat", x, state[2 * layer], axis=1), *quantise_matrix(weight))
        input_gate, forget_gate, candidate, output_gate = graph.split(graph.op("Add", gates, bias), 4)
        kept = graph.gated(state[2 * layer + 1], forget_gate)
        cell = graph.op("Add", kept, graph.gated(graph.op("Tanh", candidate), input_gate))
        x = graph.gated(graph.op("Tanh", cell), output_gate)
        next_state += [x, cell]
    prediction = graph.affine(x, "decoder.decoder_projector")
    graph.finish(prediction=prediction, next_state=graph.op("Concat", *next_state, axis=1))
