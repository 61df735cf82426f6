"""One image's way through the cascade: every pixel at first, then only those still in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.features.contrast import MAP, MARGIN, contrast_planes
from retina_dask.features.invariants import INVARIANTS, describe_run
from retina_dask.features.steered import (
    STEERED,
    Taps,
    describe_pixels,
    probe_taps,
    ridge_directions,
)
from retina_dask.knn.metric import BLOCK_PIXELS, DIMENSIONS, Block, Metric, embed_block, new_block


@dataclass(frozen=True)
class Stage:
    """A metric and the vote in it, for pixels with a probability between `doubt` and `1 - doubt`.

    A `draft` stage only prepares the map for the next. It votes at every other pixel, as on a
    chessboard, and the rest take the mean of their four neighbours: half the work, and no loss.
    """

    metric: Metric
    vote: Callable[[Floats], Floats]
    doubt: float
    draft: bool


class Passage:
    """An image after some of the stages. Pixels are named by their flat index in a plane."""

    def __init__(self, green: Bytes, fov: Mask, stages: Sequence[Stage]) -> None:
        self._planes = contrast_planes(green, fov)
        self._planes[MAP] = 0
        self._field = np.pad(fov, MARGIN)
        self._side = len(self._field)
        self._votes = np.zeros(self._field.shape, np.float32)
        self._passed = 0
        for stage in stages:
            self._pass(stage)

    def _pass(self, stage: Stage) -> None:
        doubtful = self._doubtful(stage.doubt)
        # Stages take turns at the black and the white squares.
        voting = doubtful & _chessboard(self._side, self._passed % 2) if stage.draft else doubtful
        pixels, between = np.flatnonzero(voting), np.flatnonzero(doubtful ^ voting)
        votes = stage.vote(self.points(stage.metric, pixels))
        _record(pixels, votes, between, self._side, self._votes.ravel(), self._planes[MAP].ravel())
        self._passed += 1

    def _doubtful(self, doubt: float) -> Mask:
        if not self._passed or not doubt:
            return self._field
        return (self._votes >= doubt) & (self._votes <= 1 - doubt)

    @property
    def probability(self) -> Floats:
        """The latest vote at each pixel of the grid, and zero outside the field."""
        return self._votes[MARGIN:-MARGIN, MARGIN:-MARGIN].copy()

    def in_doubt(self, doubt: float) -> Array:
        """The pixels for the next stage: at first the field, then those not nearly certain."""
        return np.flatnonzero(self._doubtful(doubt))

    def at(self, grid: Array, pixels: Array) -> Array:
        """The values of a (side, side, ...) array at `pixels`."""
        y, x = np.divmod(pixels, self._side)
        return grid[y - MARGIN, x - MARGIN]

    def points(self, metric: Metric, pixels: Array) -> Floats:
        """Where the next stage's `metric` puts `pixels`. Their features never leave the cache."""
        planes, block = self._planes, new_block(metric)
        points = np.empty((DIMENSIONS, len(pixels)), np.float32)
        if self._passed:
            directions, taps = ridge_directions(planes), probe_taps(self._side)
            _embed_steered(planes, directions, taps, pixels, metric, block, points)
        else:
            _embed_runs(planes, pixels, metric, block, points)
        return points.T

    def features(self, pixels: Array) -> Floats:
        """The next stage's features (n, d) at `pixels`, which are in order, to learn its metric."""
        planes, side = self._planes, self._side
        if self._passed:
            columns = np.empty((len(STEERED), len(pixels)), np.float32)
            describe_pixels(planes, ridge_directions(planes), probe_taps(side), pixels, columns)
            return np.ascontiguousarray(columns.T)
        rows = np.empty((len(pixels), len(INVARIANTS)), np.float32)
        run = np.empty((len(INVARIANTS), side), np.float32)
        bounds = np.searchsorted(pixels, side * np.arange(side + 1))
        for first, end in pairwise(bounds):
            if first < end:
                along = pixels[first:end] - pixels[first]
                describe_run(planes, pixels[first], along[-1] + 1, run)
                rows[first:end] = run[:, along].T
        return rows


@lru_cache(maxsize=4)
def _chessboard(side: int, colour: int) -> Mask:
    return np.tile(np.eye(2, dtype=bool) ^ bool(colour), (side // 2, side // 2))


@kernel
def _embed_runs(
    planes: Floats, pixels: Array, metric: Metric, block: Block, points: Floats
) -> None:
    """Describe whole stretches of a row, which vectorises, and keep every other pixel of them."""
    features = block[0]
    run = np.zeros((len(features), 2 * BLOCK_PIXELS), np.float32)
    first = 0
    while first < len(pixels):
        count, most = 1, min(BLOCK_PIXELS, len(pixels) - first)
        while count < most and pixels[first + count] == pixels[first] + 2 * count:
            count += 1
        describe_run(planes, pixels[first], 2 * count - 1, run)
        for row in range(len(features)):
            for i in range(BLOCK_PIXELS):
                features[row, i] = run[row, 2 * i]
        embed_block(metric, block, points, first, count)
        first += count


@kernel
def _embed_steered(
    planes: Floats,
    directions: Bytes,
    taps: Taps,
    pixels: Array,
    metric: Metric,
    block: Block,
    points: Floats,
) -> None:
    for first in range(0, len(pixels), BLOCK_PIXELS):
        some = pixels[first : first + BLOCK_PIXELS]
        describe_pixels(planes, directions, taps, some, block[0])
        embed_block(metric, block, points, first, len(some))


@kernel
def _record(
    pixels: Array, votes: Floats, between: Array, side: int, probability: Floats, root: Floats
) -> None:
    for i in range(len(pixels)):
        at = np.uint64(pixels[i])
        probability[at], root[at] = votes[i], np.sqrt(votes[i])
    right, down = np.uint64(1), np.uint64(side)
    for i in range(len(between)):
        at = np.uint64(between[i])
        beside = probability[at - right] + probability[at + right]
        mean = np.float32(0.25) * (beside + probability[at - down] + probability[at + down])
        probability[at], root[at] = mean, np.sqrt(mean)
