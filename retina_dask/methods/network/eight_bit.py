"""Run a U-Net on bytes: twice as fast as in floating point, and the same on every processor.

Each channel has its own unit, which is folded into the weights that write and read it. So to ONNX
Runtime every scale between layers is 1, and its sums are exact.
"""

from typing import NamedTuple

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.methods.network.graph import RUNTIME, Graph
from retina_dask.methods.network.unet import UNet, Weights

# The byte that stands for zero where values have a sign.
ZERO = 128
# Without VNNI, x86 adds two products in 16 bits, which larger weights could overflow.
_LARGEST_WEIGHT = 64
_ONE = np.array(1, np.float32)


class _Tensor(NamedTuple):
    """(1, y, x, channel) bytes that stand for `unit * (byte - zero)`."""

    name: str
    unit: Array
    zero: int

    def operands(self) -> tuple[str, Array, Array]:
        return self.name, _ONE, np.array(self.zero, np.uint8)


class _Rounded:
    def __init__(self, net: UNet, weights: Weights, output_unit: float) -> None:
        self.graph, self.weights = Graph("uint8", [1, "y", "x", net.inputs]), weights
        self.output_unit = np.full(net.outputs, output_unit)
        # A skip and what is added to it must count in the same unit, or in halves of it.
        self.units = {layer: _peak(weights, layer) / 255 for layer in net.inner_layers()}
        for n, level in enumerate(net.levels[:-1]):
            skip = f"down{n}.{level.down - 1}" if level.down else f"enter{n}"
            self.units[skip] = np.maximum(self.units[skip], self.units[f"leave{n + 1}"])

    def convolve(self, x: _Tensor, layer: str) -> _Tensor:
        return self._filter(x, [self.weights[layer]], layer, self.output_unit, ZERO)

    def rectified(self, x: _Tensor, layer: str, stride: int, pad: int) -> _Tensor:
        kernels, strides = [self.weights[layer]], [stride] * 2
        if layer == "enter0":
            # A tap with few channels is slow. So four pixels pass for one, and give two.
            x = _Tensor(self._channels(x.name, 4 * len(x.unit)), np.tile(x.unit, 4), x.zero)
            kernels, strides = [_by_fours(kernels[0], start) for start in (3, 5)], [2, 1]
        return self._filter(
            x, kernels, layer, self.units[layer], 0, strides=strides, pads=[pad] * 4
        )

    def rise(self, x: _Tensor, layer: str, skip: _Tensor) -> _Tensor:
        """`Resize` is slow on bytes. So each pixel is made twice, and each row added to two."""
        node = self.graph.node
        coarse = self._filter(x, [self.weights[layer]] * 2, layer, 2 * skip.unit, ZERO)
        rows = node("Reshape", coarse.name, np.array([0, 0, 1, -1], np.int64))
        shape = node("Mul", node("Shape", rows), np.array([1, 1, 2, 1], np.int64))
        pairs = node("Reshape", skip.name, shape), np.array(0.5, np.float32), np.array(0, np.uint8)
        _, *signed = coarse.operands()
        total = node("QLinearAdd", *pairs, rows, *signed, *signed, domain=RUNTIME)
        return coarse._replace(name=node("Reshape", total, node("Shape", skip.name)))

    def _filter(
        self, x: _Tensor, kernels: list[Array], layer: str, unit: Array, zero: int, **how: list[int]
    ) -> _Tensor:
        """Each of `kernels` gives one pixel, and those lie side by side."""
        kernel = np.concatenate(
            [k * x.unit[:, None, None] / unit[:, None, None, None] for k in kernels]
        )
        step = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)) / _LARGEST_WEIGHT, 1e-6)
        whole = np.rint(kernel / step[:, None, None, None]).astype(np.int8)
        bias = np.tile(self.weights[f"{layer}.bias"] / unit, len(kernels)) / step
        name = self.graph.node(
            "QLinearConv",
            *x.operands(),
            *(whole, step.astype(np.float32), np.array(0, np.int8)),
            *(_ONE, np.array(zero, np.uint8)),
            np.rint(bias).clip(-(2**30), 2**30).astype(np.int32),
            domain=RUNTIME,
            channels_last=1,
            **how,
        )
        return _Tensor(self._channels(name, len(unit)), unit, zero)

    def _channels(self, name: str, count: int) -> str:
        """The same rows of bytes, with this many to a pixel."""
        return self.graph.node("Reshape", name, np.array([0, 0, -1, count], np.int64))


def _by_fours(kernel: Array, start: int) -> Array:
    """A 4x4 kernel as a 4x3 one over groups of four pixels; it begins at `start` of the twelve."""
    wide = np.pad(kernel, [(0, 0)] * 3 + [(start, 8 - start)]).reshape(*kernel.shape[:3], 3, 4)
    return wide.transpose(0, 4, 1, 2, 3).reshape(len(kernel), -1, 4, 3)


def _peak(weights: Weights, layer: str) -> Array:
    """A channel that was silent in training must not be given a unit of nothing."""
    peak = weights[f"{layer}.peak"].astype(np.float64)
    return np.maximum(peak, peak.max() / 64 + 1e-6)


class EightBitSession:
    """A U-Net with its weights and `<layer>.peak`s. Several threads may call it at once.

    Its input and its output are bytes that stand for `unit * (byte - ZERO)`.
    """

    def __init__(self, net: UNet, weights: Weights, input_unit: float, output_unit: float) -> None:
        built = _Rounded(net, weights, output_unit)
        output, pyramid = net.wire(built, _Tensor("input", np.full(net.inputs, input_unit), ZERO))
        self._session = built.graph.session([tensor.name for tensor in (output, *pyramid)])
        self._units = np.concatenate([level.unit for level in pyramid])

    def __call__(self, pixels: Bytes) -> tuple[Bytes, Floats]:
        """The (y/2, x/2, channel) output for a (y, x, channel) input, and a summary of it.

        The summary is the mean of each channel of each level on the way down.
        """
        output, *pyramid = (x[0] for x in self._session.run(None, {"input": pixels[None]}))
        means = np.concatenate([_channel_means(level) for level in pyramid])
        return output, (means * self._units).astype(np.float32)


def _channel_means(level: Bytes) -> Array:
    columns = cv2.reduce(level.reshape(len(level), -1), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    return np.asarray(columns.reshape(level.shape[1:]).mean(axis=0) / len(level))
