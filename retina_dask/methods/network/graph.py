"""ONNX graphs, written as a network is loaded, so that a model file holds only numbers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import onnxruntime

from retina_dask.basics.arrays import Array

Attribute: TypeAlias = int | str | list[int]

# The operators that come with ONNX Runtime, beyond the standard ones.
RUNTIME = "com.microsoft"
# Types of tensor and of attribute, as onnx.proto numbers them.
_TENSORS = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_ATTRIBUTES: dict[type, tuple[int, int]] = {int: (3, 2), str: (4, 3), list: (8, 7)}


class Graph:
    """A graph whose one input is named `input`. A word in its `shape` stands for any length."""

    def __init__(self, dtype: str, shape: Sequence[int | str]) -> None:
        axes = [_message({1 if isinstance(axis, int) else 2: axis}) for axis in shape]
        tensor = _message({1: _TENSORS[dtype], 2: _message({1: axes})})
        self._input = _message({1: "input", 2: _message({1: tensor})})
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def node(
        self, operator: str, *inputs: str | Array, domain: str = "", **attributes: Attribute
    ) -> str:
        """Add an operator on earlier results and on constants, and return its result's name."""
        name = str(len(self._nodes))
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        settings = [_attribute(*one) for one in attributes.items()]
        self._nodes.append(_message({1: names, 2: name, 4: operator, 5: settings, 7: domain}))
        return name

    def session(self, outputs: Sequence[str]) -> onnxruntime.InferenceSession:
        """Ready to run on one thread. Several threads may call it at once."""
        ports = [_message({1: name}) for name in outputs]
        graph = {1: self._nodes, 2: "unet", 5: self._constants, 11: self._input, 12: ports}
        operator_sets = [_message({2: 13}), _message({1: RUNTIME, 2: 1})]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        model = _message({1: 8, 7: _message(graph), 8: operator_sets})
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def _constant(self, values: Array) -> str:
        name, data = f"constant{len(self._constants)}", np.asarray(values).tobytes()
        fields = {1: list(values.shape), 2: _TENSORS[values.dtype.name], 8: name, 9: data}
        self._constants.append(_message(fields))
        return name


def _attribute(name: str, value: Attribute) -> bytes:
    field, kind = _ATTRIBUTES[type(value)]
    return _message({1: name, field: value, 20: kind})


def _message(fields: dict[int, Any]) -> bytes:
    """A protocol buffer, by field number. Importing `onnx` to write these would take 0.5 s."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            else:
                body = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(body)), body]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
