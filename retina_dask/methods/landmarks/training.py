"""Fit both networks. Only training imports this, and with it PyTorch.

Each network first learns from the labels that it is given. It then labels the other photographs
itself, where it is sure, and goes on to learn from spoilt views of those too.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retina_dask.basics.arrays import Array
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.lessons import Lesson, with_centres, with_outline
from retina_dask.methods.landmarks.scenes import Detail, Scene, Scenes
from retina_dask.methods.landmarks.sighting import CloseUp, Overview
from retina_dask.methods.network.descent import Descent
from retina_dask.methods.network.unet import Weights

_BATCH = 16
_RATE, _ADAPTING_RATE = 0.012, 0.001
# The shares of the steps after which a network labels photographs itself.
_SELF_LABELLING, _ADAPTING_SELF_LABELLING = (0.3, 0.6), (0.0,)
# Shares of the views.
_OWN_CENTRES, _OWN_OUTLINES, _FOVEAS = 0.3, 0.5, 0.3
# The spread of the target about a landmark, in cells of the output.
_OVERVIEW_SPREAD, _CLOSE_UP_SPREAD = 0.9, 1.2


class Training:
    """Trains from the given weights, or afresh if there are none. `tick` follows each step."""

    def __init__(self, lessons: Sequence[Lesson], seed: int, tick: Callable[[], object]) -> None:
        torch.set_num_threads(1)  # More would change the order of sums, and so the model.
        self.lessons, self.seed, self.tick = lessons, seed, tick
        self.random = np.random.default_rng(seed)
        self.scenes = Scenes(lessons, self.random)

    def overview(self, steps: int, start: Weights) -> Weights:
        fresh = looks.OVERVIEW.initial(self.seed)
        fresh["head.bias"][:2] = -7  # About as likely in view as not.
        descent = Descent(looks.OVERVIEW, start or fresh, steps, _ADAPTING_RATE if start else _RATE)
        given = [one for one in self.lessons if one.axis is not None]
        own: list[Lesson] = []
        for relabel in _relabellings(steps, adapting=bool(start)):
            if relabel:
                network = Overview(descent.averaged())
                own = [with_centres(one, network) for one in self.lessons if one.axis is None]
                own = [one for one in own if one.disc is not None or one.fovea is not None]
            batch = [
                self.scenes.overview(self._pick(given, own, _OWN_CENTRES)) for _ in range(_BATCH)
            ]
            descent.step(
                np.stack([scene.planes for scene in batch]), partial(_overview_loss, batch)
            )
            self.tick()
        return descent.averaged()

    def close_up(self, steps: int, start: Weights, overview: Overview) -> Weights:
        weights = start or looks.CLOSE_UP.initial(self.seed)
        descent = Descent(looks.CLOSE_UP, weights, steps, _ADAPTING_RATE if start else _RATE)
        located = [with_centres(one, overview) for one in self.lessons]
        outlined = [one for one in located if one.radii is not None]
        foveas = [one for one in self.lessons if one.fovea is not None]
        foveas = foveas or [one for one in located if one.fovea is not None]
        of_foveas = round(_FOVEAS * _BATCH) if foveas else 0
        own: list[Lesson] = []
        for relabel in _relabellings(steps, adapting=bool(start)):
            if relabel:
                network = CloseUp(descent.averaged())
                own = [with_outline(one, network) for one in located if one.radii is None]
                own = [one for one in own if one.radii is not None]
            if not outlined and not own:
                return weights
            batch = [self.scenes.fovea(self._pick(foveas, [], 0)) for _ in range(of_foveas)]
            while len(batch) < _BATCH:
                batch.append(self.scenes.disc(self._pick(outlined, own, _OWN_OUTLINES)))
            descent.step(np.stack([view.planes for view in batch]), partial(_close_up_loss, batch))
            self.tick()
        return descent.averaged()

    def _pick(self, given: Sequence[Lesson], own: Sequence[Lesson], own_share: float) -> Lesson:
        pool = own if not given or (own and self.random.random() < own_share) else given
        return pool[int(self.random.integers(len(pool)))]


def _relabellings(steps: int, adapting: bool) -> list[bool]:
    """For each step, whether the network first labels photographs itself."""
    due = {
        int(share * steps) for share in (_ADAPTING_SELF_LABELLING if adapting else _SELF_LABELLING)
    }
    return [step in due for step in range(steps)]


def _targets(positions: Array, side: int, spread: float) -> Tensor:
    """A Gaussian of sum 1 about each finite position, as (batch, y * x); else zeros."""
    found = np.isfinite(positions)
    pixels = looks.pixel_of(np.where(found, positions, 0), side)
    down, across = (
        torch.softmax(
            torch.tensor(-0.5 * ((np.arange(side) - at[:, None]) / spread) ** 2)
            .clamp(min=-30)
            .float(),
            1,
        )
        for at in (pixels.imag, pixels.real)
    )
    return ((down * torch.from_numpy(found)[:, None])[:, :, None] * across[:, None]).flatten(1)


def _overview_loss(batch: Sequence[Scene], output: Tensor) -> Tensor:
    side = output.shape[1]
    *places, right, size = output.flatten(1, 2).permute(2, 0, 1).contiguous()
    *positions, axes = np.array([scene[1:] for scene in batch], complex).T
    known = torch.from_numpy(np.isfinite(axes))
    axes = np.where(np.isfinite(axes), axes, 1)
    # A photograph on its side has no left or right.
    is_right = torch.tensor(-8 * axes.real / abs(axes)).float().sigmoid()
    log_span = torch.tensor(np.log(abs(axes) / looks.USUAL_SPAN)).float()
    total = torch.zeros(len(batch))
    for odds, at in zip(places, positions, strict=True):
        target = _targets(at, side, _OVERVIEW_SPREAD)
        everywhere = functional.softplus(odds.logsumexp(1))
        total = total + (everywhere - (target * odds).sum(1)) * torch.from_numpy(~np.isnan(at))
        eye = functional.binary_cross_entropy_with_logits(
            (target * right).sum(1), is_right, reduction="none"
        )
        span = functional.smooth_l1_loss(
            (target * size).sum(1), log_span, reduction="none", beta=0.05
        )
        total = total + (0.7 * eye + 2 * span) * known * target.sum(1)
    return total.mean()


def _close_up_loss(batch: Sequence[Detail], output: Tensor) -> Tensor:
    inside, odds = output.flatten(1, 2).permute(2, 0, 1).contiguous()
    foveas = np.array([detail.fovea for detail in batch])
    is_disc = torch.from_numpy(np.isnan(foveas))
    shares = torch.from_numpy(np.stack([detail.disc for detail in batch])).flatten(1)[is_disc]
    found = inside[is_disc].sigmoid()
    dice = 2 * (found * shares).sum(1) / (found + shares).sum(1)
    disc = functional.binary_cross_entropy_with_logits(inside[is_disc], shares) + 1 - dice.mean()
    target = _targets(foveas, output.shape[1], _CLOSE_UP_SPREAD)
    return 5 * disc - 0.3 * (target * odds.log_softmax(1)).sum() / max(int((~is_disc).sum()), 1)
