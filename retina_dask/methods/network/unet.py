"""A U-Net as a wiring diagram, which PyTorch follows to train it and ONNX Runtime to run it."""

from collections.abc import Mapping
from typing import Annotated, Protocol, TypeAlias, TypeVar

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats

T = TypeVar("T")

Weights: TypeAlias = Mapping[str, Array]
_Depth: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=8)]


class Level(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One level of the pyramid: its channels, and its 3x3 layers on the way down and up.

    ONNX Runtime works on 8 or 16 channels at a time, so other counts cost as much as the next.
    """

    channels: Annotated[int, msgspec.Meta(ge=1, le=256)]
    down: _Depth = 1
    up: _Depth = 1


class Operations(Protocol[T]):
    """What a U-Net is made of, on whatever stands for a (batch, channel, y, x) array."""

    def convolve(self, x: T, layer: str) -> T:
        """A 1x1 layer."""

    def rectified(self, x: T, layer: str, stride: int, pad: int) -> T:
        """A layer, then zero for whatever is negative."""

    def rise(self, x: T, layer: str, skip: T) -> T:
        """A 1x1 layer, with each pixel doubled both ways, plus `skip`."""


class UNet(msgspec.Struct, frozen=True):
    """The first level, and so the output, is half the input's size; each next one halves again."""

    inputs: int
    outputs: int
    levels: tuple[Level, ...]

    @property
    def stride(self) -> int:
        """The input's height and width must be multiples of this."""
        return 1 << len(self.levels)

    def kernels(self) -> dict[str, tuple[int, int, int, int]]:
        """The (outputs, inputs, height, width) of each layer. Its bias is named `<layer>.bias`."""
        shapes = {}
        above = self.inputs
        for n, level in enumerate(self.levels):
            width, size = level.channels, 2 if n else 4
            shapes[f"enter{n}"] = (width, above, size, size)
            for way, count in (("down", level.down), ("up", level.up)):
                shapes |= {f"{way}{n}.{i}": (width, width, 3, 3) for i in range(count)}
            if n:
                shapes[f"leave{n}"] = (above, width, 1, 1)
            above = width
        return shapes | {"head": (self.outputs, self.levels[0].channels, 1, 1)}

    def inner_layers(self) -> list[str]:
        return [layer for layer in self.kernels() if layer != "head"]

    def initial(self, seed: int) -> dict[str, Floats]:
        """Random weights. The 3x3 layers start near the identity, so that depth does no harm."""
        random = np.random.default_rng(seed)
        weights = {}
        for layer, shape in self.kernels().items():
            kernel = random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))
            if shape[-1] == 3:
                kernel *= 0.3
                kernel[:, :, 1, 1] += np.eye(shape[0])
            kernel *= {"enter": 1.4, "leave": 0.5, "head": 0.2}.get(layer.rstrip("0123456789"), 1)
            weights[layer] = kernel.astype(np.float32)
            weights[f"{layer}.bias"] = np.zeros(shape[0], np.float32)
        return weights

    def deepened(self, arrays: Weights) -> Weights:
        """`arrays`, with the identity for each 3x3 layer that they lack: the same function.

        That holds where the layer's input cannot be negative, so not straight after a doubling.
        """
        added: dict[str, Array] = {}
        for layer, shape in self.kernels().items():
            if shape[-1] == 3 and layer not in arrays:
                added[layer] = np.pad(
                    np.eye(shape[0])[..., None, None], [(0, 0)] * 2 + [(1, 1)] * 2
                )
                added[f"{layer}.bias"] = np.zeros(shape[0])
        return {**arrays, **added}

    def checked(self, arrays: Weights, peaks: bool = False) -> dict[str, Floats]:
        """The network's own weights among `arrays`, which may have come from anywhere.

        `peaks` are `<layer>.peak`: how large each channel gets, which running on bytes needs.
        """
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, kernel in self.kernels().items():
            shapes |= {layer: kernel, f"{layer}.bias": kernel[:1]}
        if peaks:
            shapes |= {f"{layer}.peak": shapes[layer][:1] for layer in self.inner_layers()}
        for name, shape in shapes.items():
            found = arrays.get(name, np.empty(0))
            if found.shape != shape or found.dtype.kind != "f" or not np.isfinite(found).all():
                raise ValueError(f"{name} is not {shape} finite numbers")
        for name in arrays:
            if name.startswith(("down", "up")) and name.endswith(".bias") and name not in shapes:
                raise ValueError(f"the layer {name.removesuffix('.bias')} would be left out")
        return {name: arrays[name].astype(np.float32) for name in shapes}

    def wire(self, do: Operations[T], x: T) -> tuple[T, list[T]]:
        """The output, and what each level holds on the way down."""
        pyramid = []
        for n, level in enumerate(self.levels):
            x = do.rectified(x, f"enter{n}", 2, 0 if n else 1)
            for i in range(level.down):
                x = do.rectified(x, f"down{n}.{i}", 1, 1)
            pyramid.append(x)
        for n, level in reversed(list(enumerate(self.levels))):
            for i in range(level.up):
                x = do.rectified(x, f"up{n}.{i}", 1, 1)
            if n:
                x = do.rise(x, f"leave{n}", pyramid[n - 1])
        return do.convolve(x, "head"), pyramid
