"""Gradient descent on a U-Net's weights. Only training imports this, and with it PyTorch."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retina_dask.basics.arrays import Array, Floats
from retina_dask.methods.network.unet import UNet, Weights

_MOMENTUM = 0.9
_SECOND_MOMENT = 0.99
_WARM_UP = 60
# Adam's steps, for biases and the outermost layers, as a share of the rate.
_ADAM_SHARE = 0.3
# The running average of the weights spans about this share of the steps so far.
_AVERAGE_SPAN = 0.04


class _Torch:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def convolve(self, x: Tensor, layer: str, stride: int = 1, pad: int = 0) -> Tensor:
        kernel = self.weights[layer].to(x.dtype, memory_format=torch.channels_last)
        return functional.conv2d(x, kernel, self.weights[f"{layer}.bias"].to(x.dtype), stride, pad)

    def rectified(self, x: Tensor, layer: str, stride: int, pad: int) -> Tensor:
        return self.convolve(x, layer, stride, pad).relu_()

    def rise(self, x: Tensor, layer: str, skip: Tensor) -> Tensor:
        doubled: Tensor = _Double.apply(self.convolve(x, layer))  # type: ignore[no-untyped-call]
        return doubled + skip


class _Double(torch.autograd.Function):
    """Nearest-neighbour doubling, whose gradient PyTorch itself sums slowly in bfloat16."""

    @staticmethod
    def forward(_: object, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2.0)

    @staticmethod
    def backward(_: object, *gradients: Tensor) -> Tensor:
        rows = gradients[0][:, :, ::2] + gradients[0][:, :, 1::2]
        return rows[..., ::2] + rows[..., 1::2]


class Descent:
    """Muon (Jordan et al., 2024) for the inner layers and Adam for the rest, over `steps` steps.

    `weights` may hold more than the network's own, for a loss to use. The rate warms up, holds,
    then falls in a straight line to zero.
    """

    def __init__(
        self, net: UNet, weights: Weights, steps: int, rate: float = 0.01, decay: float = 0.02
    ) -> None:
        self.net, self.steps, self.rate, self.decay = net, steps, rate, decay
        self.done = 0
        self.weights = {n: torch.tensor(w, dtype=torch.float32) for n, w in weights.items()}
        self._first = {n: torch.zeros_like(w) for n, w in self.weights.items()}
        self._second = {n: torch.zeros_like(w) for n, w in self.weights.items()}
        self._average = {n: w.clone() for n, w in self.weights.items()}
        self._inner = net.kernels().keys() - {"enter0", "head"}
        for weight in self.weights.values():
            weight.requires_grad_()
        # Without instructions of its own, bfloat16 is many times slower than float32.
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        self._precision = torch.bfloat16 if native else torch.float32

    def step(self, batch: Floats, loss_of: Callable[[Tensor], Tensor]) -> float:
        """Learn from a (batch, y, x, channel) input; `loss_of` gets the output in that layout."""
        x = torch.from_numpy(batch).to(self._precision).permute(0, 3, 1, 2)
        output, _ = self.net.wire(_Torch(self.weights), x)
        loss = loss_of(output.permute(0, 2, 3, 1).float())
        gradients = torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)
        self.done += 1
        left = 1 - (self.done - 1) / self.steps
        rate = self.rate * min(self.done / min(_WARM_UP, self.steps / 4), 1, left / 0.7)
        with torch.no_grad():
            # One odd batch must not steer the momentum for long.
            clip = 1 / max(float(torch.nn.utils.get_total_norm(gradients)), 1.0)
            for (name, weight), gradient in zip(self.weights.items(), gradients, strict=True):
                self._move(name, weight, gradient * clip, rate)
                self._average[name].lerp_(weight, 1 / max(1.0, _AVERAGE_SPAN * self.done))
        return loss.item()

    def _move(self, name: str, weight: Tensor, gradient: Tensor, rate: float) -> None:
        first = self._first[name].lerp_(gradient, 1 - _MOMENTUM)
        if name in self._inner:
            ahead = gradient.lerp(first, _MOMENTUM).reshape(len(weight), -1)
            weight.mul_(1 - rate * self.decay)
            weight.sub_(_orthogonal(ahead.to(self._precision)).view_as(weight), alpha=rate)
        else:
            second = self._second[name].lerp_(gradient.square(), 1 - _SECOND_MOMENT)
            unbias = math.sqrt(1 - _SECOND_MOMENT**self.done) / (1 - _MOMENTUM**self.done)
            weight.addcdiv_(first, second.sqrt() + 1e-8, value=-rate * _ADAM_SHARE * unbias)

    def averaged(self) -> dict[str, Floats]:
        """The weights to keep: a running average over the latest steps."""
        return {name: weight.numpy().copy() for name, weight in self._average.items()}

    def state(self) -> dict[str, Array]:
        """All that `restore` needs to carry on as if there had been no pause."""
        return {name: part.detach().numpy() for name, part in self._parts().items()} | {
            "done": np.array(self.done)
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        self.done = int(state["done"])
        for name, part in self._parts().items():
            part.detach().copy_(torch.tensor(state[name]))

    def _parts(self) -> dict[str, Tensor]:
        kinds = self.weights, self._first, self._second, self._average
        return {f"{n}:{name}": part for n, kind in enumerate(kinds) for name, part in kind.items()}


def _orthogonal(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1 by Newton-Schulz steps."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
