"""Training points cut into compact cells of BLOCK points, along their principal axes."""

from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.knn.blocks import BLOCK, in_blocks

# A node's widest direction is judged from about this many of its points.
_SPREAD_SAMPLE = 1024
_POWER_STEPS = 8
# A wide cell reaches nearer to a query than its centre suggests. Cells are ranked by squared
# distance less this share of their variance, or the rare vessel samples would be passed over.
_VARIANCE_WEIGHT = 0.4
# The widest cells, this share of them, make up the sparse outskirts.
_WIDE_SHARE = 0.25


class Cells(NamedTuple):
    """The leaves of a tree, laid out for `block_distances`. The last is padded at infinity.

    Cells `low` to `high` part at `middle = (low + high) // 2`, where the height along
    `normal[middle]` reaches `cut[middle]`.
    """

    points: Floats  # (cells x dimensions, BLOCK)
    labels: Floats  # (cells, BLOCK)
    groups: Array  # (cells, BLOCK) int32
    wide: Mask  # (cells,): whether the cell lies in the sparse outskirts
    centres: Floats  # (cells, dimensions + 1): the last sets narrow cells back from any query
    centre_blocks: Floats  # the same, as (blocks x dimensions, BLOCK)
    lower: Floats  # (dimensions, cells): the corners of each cell's bounding box
    upper: Floats
    normal: Floats
    cut: Floats


def principal_axes(points: Floats) -> Floats:
    """A rotation, one axis a column, after which boxes fit correlated features closely."""
    covariance = np.atleast_2d(np.cov(points.T, bias=True))
    return np.ascontiguousarray(np.linalg.eigh(covariance).eigenvectors[:, ::-1], np.float32)


@kernel
def rotate(points: Floats, axes: Floats) -> Floats:
    """`points @ axes`. Unlike BLAS, it rounds a row alike wherever the row stands."""
    rotated = np.zeros(points.shape, np.float32)
    for i in range(len(points)):
        for feature in range(len(axes)):
            value = points[i, feature]
            for axis in range(len(axes)):
                rotated[i, axis] += value * axes[feature, axis]
    return rotated


def build_cells(points: Floats, labels: Array, groups: Array) -> Cells:
    """Halve the points along their widest direction until BLOCK are left in each part."""
    count = -(-len(points) // BLOCK)
    # Shuffled, so that equal points do not fill their cells image by image.
    order = np.random.default_rng(0).permutation(len(points))
    normal, cut = np.zeros((count, points.shape[1]), np.float32), np.zeros(count, np.float32)
    nodes = [(0, count)]
    while nodes:
        low, high = nodes.pop()
        if high - low == 1:
            continue
        middle = (low + high) // 2
        members = order[low * BLOCK : high * BLOCK]
        heights = _along_widest(points, members, normal[middle])
        rank = (middle - low) * BLOCK
        ranked = np.argpartition(heights, rank)
        members[:], cut[middle] = members[ranked], heights[ranked[rank]]
        nodes += [(low, middle), (middle, high)]
    blocks = in_blocks(points[order], np.inf)
    real = np.isfinite(blocks)
    centres = blocks.mean(axis=2, where=real)
    variance = blocks.var(axis=2, where=real, mean=centres[..., None]).sum(axis=1)
    handicap = _VARIANCE_WEIGHT * (np.quantile(variance, 0.99) - variance).clip(min=0)
    centres = np.column_stack([centres, np.sqrt(handicap)]).astype(np.float32)
    return Cells(
        blocks.reshape(-1, BLOCK),
        in_blocks(labels[order].astype(np.float32), 0),
        in_blocks(groups[order].astype(np.int32), 0),
        variance > np.quantile(variance, 1 - _WIDE_SHARE),
        centres,
        in_blocks(centres, np.inf).reshape(-1, BLOCK),
        blocks.min(axis=2).T.copy(),
        blocks.max(axis=2, where=real, initial=-np.inf).T.copy(),
        normal,
        cut,
    )


@kernel
def home_cells(queries: Floats, normal: Floats, cut: Floats) -> Array:
    """The cell into which each query falls."""
    homes = np.empty(len(queries), np.int32)
    for i in range(len(queries)):
        low, high = 0, len(cut)
        while high - low > 1:
            middle = (low + high) // 2
            if _dot(queries[i], normal[middle]) < cut[middle]:
                high = middle
            else:
                low = middle
        homes[i] = low
    return homes


@kernel(inline="always")
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _along_widest(points: Floats, members: Array, normal: Floats) -> Floats:
    """Set `normal` near the members' first principal axis, and give their heights along it."""
    sample = points[members[:: 1 + len(members) // _SPREAD_SAMPLE]]
    for axis in range(len(normal)):
        sample[:, axis] -= sample[:, axis].mean()
    normal[:] = 1
    for _ in range(_POWER_STEPS):
        pull = np.zeros_like(normal)
        for row in sample:
            height = _dot(row, normal)
            for axis in range(len(normal)):
                pull[axis] += height * row[axis]
        length = np.sqrt(_dot(pull, pull))
        for axis in range(len(normal)):
            normal[axis] = pull[axis] / length if length else 0
    heights = np.empty(len(members), np.float32)
    for i in range(len(members)):
        heights[i] = _dot(points[members[i]], normal)
    return heights
