"""Read the arrays in CTranslate2's model.bin, without loading them all into memory."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[Any]]

LAYOUT = (6, "WhisperSpec", 3)  # the file's version, and the network's name and revision
TYPES = {0: np.float32, 1: np.int8, 2: np.int16, 3: np.int32, 4: np.float16}


def read_weights(path: Path) -> Weights:
    weights: Weights = {}
    content = np.memmap(path, mode="r")
    with path.open("rb") as file:
        if (_number(file, "I"), _string(file), _number(file, "I")) != LAYOUT:
            raise ValueError("model.bin has an unknown layout")
        for _ in range(_number(file, "I")):
            name = _string(file)
            shape = [_number(file, "I") for _ in range(_number(file, "B"))]
            kind, size = TYPES[_number(file, "B")], _number(file, "I")
            weights[name] = np.frombuffer(content[file.tell() :][:size], kind).reshape(shape)
            file.seek(size, 1)
        for _ in range(_number(file, "I")):
            alias, name = _string(file), _string(file)
            weights |= {alias + end: weights[name + end] for end in ("", "_scale") if name + end in weights}
    return weights


def _number(file: BinaryIO, kind: str) -> int:
    return int(struct.unpack(kind, file.read(struct.calcsize(kind)))[0])


def _string(file: BinaryIO) -> str:
    return file.read(_number(file, "H"))[:-1].decode()


def as_float(weights: Weights, name: str) -> NDArray[np.float32]:
    values = weights[name].astype(np.float32)
    if (scale := weights.get(f"{name}_scale")) is not None:
        values /= scale.reshape(-1, *[1] * (values.ndim - 1))
    return values
