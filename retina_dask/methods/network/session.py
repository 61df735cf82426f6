"""Run a U-Net in ONNX Runtime. The graph is built here, so a model file holds only numbers."""

from typing import Any

import numpy as np
import onnxruntime

from retina_dask.basics.arrays import Floats
from retina_dask.methods.network.unet import UNet, Weights

# Types of tensor and of attribute, as onnx.proto numbers them.
_FLOAT, _STRING, _INTS = 1, 3, 7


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


def _attribute(name: str, value: str | list[int]) -> bytes:
    typed = {4: value, 20: _STRING} if isinstance(value, str) else {8: value, 20: _INTS}
    return _message({1: name, **typed})


def _constant(name: str, values: Floats) -> bytes:
    return _message({1: list(values.shape), 2: _FLOAT, 8: name, 9: values.astype("<f4").tobytes()})


def _port(name: str, shape: list[int | str] | None = None) -> bytes:
    """An input or output. A name in its `shape` stands for any length."""
    axes = [_message({1 if isinstance(axis, int) else 2: axis}) for axis in shape or ()]
    tensor = _message({1: _FLOAT, 2: [_message({1: axes})] if shape else []})
    return _message({1: name, 2: _message({1: tensor})})


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[bytes] = []

    def node(self, operator: str, *inputs: str, **attributes: str | list[int]) -> str:
        name = str(len(self.nodes))
        settings = [_attribute(*one) for one in attributes.items()]
        self.nodes.append(_message({1: list(inputs), 2: name, 4: operator, 5: settings}))
        return name

    def model(self, source: bytes, outputs: list[bytes], constants: list[bytes]) -> bytes:
        """The graph as an ONNX file of IR version 8 and operator set 13."""
        graph = _message({1: self.nodes, 2: "unet", 5: constants, 11: source, 12: outputs})
        return _message({1: 8, 7: graph, 8: _message({2: 13})})

    def convolve(self, x: str, layer: str, stride: int, pad: int) -> str:
        return self.node("Conv", x, layer, f"{layer}.bias", strides=[stride] * 2, pads=[pad] * 4)

    def rectify(self, x: str) -> str:
        return self.node("Relu", x)

    def double(self, x: str) -> str:
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", x, "", "twice", mode="nearest", **how)

    def add(self, x: str, y: str) -> str:
        return self.node("Add", x, y)


class Session:
    """A U-Net with its weights, on one thread. Several threads may call it at once."""

    def __init__(self, net: UNet, weights: Weights) -> None:
        graph = _Graph()
        output, pyramid = net.wire(graph, "input")
        means = [graph.node("GlobalAveragePool", level) for level in pyramid]
        constants = {"twice": np.array([1, 1, 2, 2])}
        for layer in net.kernels():
            constants |= {name: weights[name] for name in (layer, f"{layer}.bias")}
        model = graph.model(
            _port("input", [1, net.inputs, "y", "x"]),
            [_port(name) for name in (output, *means)],
            [_constant(*one) for one in constants.items()],
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, planes: Floats) -> tuple[Floats, Floats]:
        """The (channel, y/2, x/2) output for a (channel, y, x) input, and a summary of it.

        The summary is the mean of each channel of each level on the way down.
        """
        output, *means = self._session.run(None, {"input": planes[None]})
        return output[0], np.concatenate([mean.ravel() for mean in means])
