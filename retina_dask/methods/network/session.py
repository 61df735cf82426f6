"""Run a U-Net in ONNX Runtime, in floating point."""

import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.methods.network.graph import Graph
from retina_dask.methods.network.unet import UNet, Weights


class _Floating:
    """`layers` collects what each layer gives. For one that rises, that is the sum."""

    def __init__(self, net: UNet, weights: Weights) -> None:
        self.graph, self.weights = Graph("float32", [1, net.inputs, "y", "x"]), weights
        self.layers: dict[str, str] = {}

    def convolve(self, x: str, layer: str, stride: int = 1, pad: int = 0) -> str:
        kernel, bias = (self.weights[n].astype(np.float32) for n in (layer, f"{layer}.bias"))
        return self.graph.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=[pad] * 4)

    def rectified(self, x: str, layer: str, stride: int, pad: int) -> str:
        self.layers[layer] = self.graph.node("Relu", self.convolve(x, layer, stride, pad))
        return self.layers[layer]

    def rise(self, x: str, layer: str, skip: str) -> str:
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        twice = np.array([1, 1, 2, 2], np.float32)
        doubled = self.graph.node("Resize", self.convolve(x, layer), "", twice, **how)
        self.layers[layer] = self.graph.node("Add", doubled, skip)
        return self.layers[layer]


class Session:
    """A U-Net with its weights. Several threads may call it at once."""

    def __init__(self, net: UNet, weights: Weights) -> None:
        built = _Floating(net, weights)
        self._session = built.graph.session([net.wire(built, "input")[0]])

    def __call__(self, planes: Floats) -> Floats:
        """The (channel, y/2, x/2) output for a (channel, y, x) input."""
        return np.asarray(self._session.run(None, {"input": planes[None]})[0][0])


def peaks(net: UNet, weights: Weights, planes: Floats) -> dict[str, Floats]:
    """For each inner layer, the greatest size that each channel reaches on this input."""
    built = _Floating(net, weights)
    net.wire(built, "input")
    found = built.graph.session(list(built.layers.values())).run(None, {"input": planes[None]})
    return {
        name: np.abs(x).max(axis=(0, 2, 3)) for name, x in zip(built.layers, found, strict=True)
    }
