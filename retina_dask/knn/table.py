"""The vote table: the exact vote at the nodes of a three-dimensional grid, interpolated between."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import ExactVote

# Nodes crowd within this many standard deviations of the points whose vote is in doubt.
_WIDTH = 2.0
_PROBES = 10_000
_BLOCK = 512


@dataclass(frozen=True, eq=False)
class VoteTable:
    """`levels` (n, n, n) is the vote x 255 at nodes evenly spaced in z / (1 + |z|).

    There z = (feature - centre) / width. The rows of `axes` (4, 3) are each feature's centre and
    width, and the warped positions of its first and last node.
    """

    levels: Bytes
    axes: Floats

    @classmethod
    def build(cls, vote: ExactVote, nodes: int = 64) -> "VoteTable":
        """Tabulate a vote among three-dimensional points, with `nodes` nodes along each axis."""
        axes = _choose_axes(vote)
        centre, width, first, last = axes
        warped = np.linspace(first, last, nodes)
        positions = centre + width * warped / (1 - np.abs(warped))
        grid = np.stack(np.meshgrid(*positions.T, indexing="ij"), axis=-1)
        return cls(to_levels(vote(grid.reshape(-1, 3))).reshape(nodes, nodes, nodes), axes)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "table") -> "VoteTable":
        """The table that `arrays` gave, under the same `prefix`."""
        levels = np.array(arrays[f"{prefix}_levels"], np.uint8, order="C")
        axes = np.array(arrays[f"{prefix}_axes"], np.float32, order="C")
        if levels.shape != (len(levels),) * 3 or len(levels) < 2 or axes.shape != (4, 3):
            raise ValueError(f"a vote table cannot have shapes {levels.shape} and {axes.shape}")
        return cls(levels, axes)

    def arrays(self, prefix: str = "table") -> dict[str, Array]:
        """The table as named arrays, for a model file."""
        return {f"{prefix}_levels": self.levels, f"{prefix}_axes": self.axes}

    def standardising(self, mean: Array, scale: Array) -> "VoteTable":
        """The table whose vote for x is this one's for (x - mean) / scale."""
        centre, width, first, last = self.axes
        axes = np.array([mean + centre * scale, width * scale, first, last], np.float32)
        return VoteTable(self.levels, axes)

    def __call__(self, queries: Array) -> Floats:
        """The vote for each row of `queries` (m, 3). The transpose of (3, m) is not copied."""
        if queries.shape[1:] != (3,):
            raise ValueError(f"a vote table takes three features, not shape {queries.shape}")
        votes = np.empty(len(queries), np.float32)
        features = np.ascontiguousarray(queries.T, np.float32)
        _interpolate(features, self.levels.reshape(-1), len(self.levels), self.axes, votes)
        return votes


def _choose_axes(vote: ExactVote) -> Floats:
    """Centre the nodes where the vote is in doubt, and reach a little beyond every point."""
    probes = vote.points[:: max(1, len(vote.points) // _PROBES)].astype(np.float64)
    share = vote(probes)
    doubt = share * (1 - share) + 1e-6
    centre = np.average(probes, axis=0, weights=doubt)
    deviation = np.sqrt(np.average((probes - centre) ** 2, axis=0, weights=doubt))
    width = _WIDTH * np.maximum(deviation, 1e-6)
    ends = (np.stack([vote.points.min(axis=0), vote.points.max(axis=0)]) - centre) / width
    ends = (1.25 * ends + [[-0.1], [0.1]]).clip(-1000, 1000)
    return np.array([centre, width, *(ends / (1 + np.abs(ends)))], np.float32)


@kernel
def _interpolate(features: Floats, levels: Bytes, nodes: int, axes: Floats, votes: Floats) -> None:
    """Work in blocks, so that every loop but the fetching of corners is vectorised."""
    one, top = np.float32(1), np.float32(nodes - 1.001)
    cells = np.empty(_BLOCK, np.uint32)
    shares = np.empty((3, _BLOCK), np.float32)
    corners = np.empty((_BLOCK, 8), np.uint8)
    line, sheet, after = np.uintp(nodes), np.uintp(nodes * nodes), np.uintp(1)
    for start in range(0, len(votes), _BLOCK):
        out = votes[start : start + _BLOCK]
        for i in range(len(out)):
            cells[i] = 0
        for axis in range(3):
            centre, width, first = axes[0, axis], axes[1, axis], axes[2, axis]
            density = np.float32(nodes - 1) / (axes[3, axis] - first)
            values = features[axis, start : start + _BLOCK]
            for i in range(len(out)):
                offset = values[i] - centre
                position = (offset / (width + abs(offset)) - first) * density
                position = position if position > 0 else np.float32(0)  # Also catches NaN.
                position = position if position < top else top
                cell = np.int32(position)
                shares[axis, i] = position - np.float32(cell)
                cells[i] = cells[i] * nodes + cell
        for i in range(len(out)):
            for corner, step in enumerate((np.uintp(0), line, sheet, sheet + line)):
                corners[i, 2 * corner] = levels[cells[i] + step]
                corners[i, 2 * corner + 1] = levels[cells[i] + step + after]
        for i in range(len(out)):
            u, v, w = shares[0, i], shares[1, i], shares[2, i]
            a = corners[i, 0] * (one - w) + corners[i, 1] * w
            b = corners[i, 2] * (one - w) + corners[i, 3] * w
            c = corners[i, 4] * (one - w) + corners[i, 5] * w
            d = corners[i, 6] * (one - w) + corners[i, 7] * w
            near, far = a + (b - a) * v, c + (d - c) * v
            out[i] = min((near + (far - near) * u) * np.float32(1 / 255), one)
