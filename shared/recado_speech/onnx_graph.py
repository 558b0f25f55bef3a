"""Build ONNX graphs with int8 matrices. Weights go to disk as they are added, so memory holds one at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = {"Gelu", "GroupQueryAttention", "MatMulIntegerToFloat", "MultiHeadAttention"}
EXTERNAL_FROM_BYTES = 4096
ALIGNMENT = 65536  # lets ONNX Runtime map a weight from the file on any system


class GraphBuilder:
    """One graph under construction. Its values are named by strings."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._weights_path = path.with_suffix(".weights")
        self._graph = onnx.GraphProto(name=path.stem)

    def input(self, name: str, kind: int, *shape: int | str) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def op(self, kind: str, *inputs: Any, outputs: list[str] | None = None, **attributes: Any) -> str:
        """Add an operator and return the name of its first result. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        outputs = outputs or [f"{kind}{len(self._graph.node)}"]
        domain = RUNTIME_DOMAIN if kind in RUNTIME_OPERATORS else None
        self._graph.node.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def split(self, x: str, parts: int) -> list[str]:
        names = [f"{x}part{part}" for part in range(parts)]
        self.op("Split", x, outputs=names, axis=-1)
        return names

    def quantise(self, x: str, zero_point: np.integer[Any]) -> tuple[str, str]:
        """Quantise each row with a scale of its own, so that what shares a batch cannot change a note's result."""
        peak = self.op("ReduceMax", self.op("Abs", x), axes=[-1])
        scales = self.op("Max", self.op("Div", peak, np.float32(127)), np.float32(1e-20))
        return self.op("QuantizeLinear", self.op("Div", x, scales), np.float32(1), zero_point), scales

    def matmul(self, x: str, matrix: NDArray[np.int8], scales: NDArray[np.float32]) -> str:
        """Multiply by a quantised matrix that has a row for each output."""
        rows, row_scales = self.quantise(x, np.uint8(128))
        product = self.op("MatMulIntegerToFloat", rows, matrix.T, np.float32(1), scales, np.uint8(128))
        return self.op("Mul", product, row_scales)

    def save(self) -> None:
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(self._graph, opset_imports=versions, ir_version=9)
        self._path.write_bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        if value.nbytes < EXTERNAL_FROM_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(value, name))
            return name
        with self._weights_path.open("ab") as file:
            file.write(bytes(-file.tell() % ALIGNMENT))
            place = {"location": self._weights_path.name, "offset": file.tell(), "length": value.nbytes}
            file.write(value.tobytes())
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        tensor = self._graph.initializer.add(
            name=name, dims=value.shape, data_type=kind, data_location=TensorProto.EXTERNAL
        )
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        return name


def quantise_matrix(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the matrix as int8, and the scale of each row.

    Processors without VNNI add the products of each two neighbouring weights in 16 bits, and clip what overflows, which
    turns Parakeet's text to gibberish. So the scale keeps each such pair's sum in range too.
    """
    pairs = matrix[:, 0::2] + matrix[:, 1::2]
    peaks = np.maximum(np.abs(matrix).max(axis=1), np.abs(pairs).max(axis=1))
    scales = np.maximum(peaks, 1e-20) / np.float32(127)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales
