"""The kNN vote: exact, or among the nearest cells.

Search and vote are fused, so neighbours are held for a few queries at a time.
"""

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, at_most, load, lowest_bit, spread, store
from retina_dask.knn.blocks import (
    BLOCK,
    FARTHEST,
    block_distances,
    nearest_in,
    radius_holding,
    store_block,
    vote_within,
)
from retina_dask.knn.cells import Cells, build_cells, home_cells, principal_axes, rotate

# The fast search looks at this many cells, or more if they would not hold 8k points.
PROBES = 16
# Those are picked from a shortlist of the cells around the query's own, unless that one is wide.
_SHORTLIST, _SHORTLIST_PER_PROBE = 128, 8
_BEYOND = np.float32(np.inf)
# The exact search reads a cell once for this many queries.
_TILE = 32
# Widens the bounding boxes by more than float32 can lose in a sum of squares.
_ROUNDING = np.float32(1.0001)


class CellVote:
    """The mean label of the `k` training points nearest to each query (Euclidean distance).

    `labels` are shares from 0 to 1. Points tied for the last place share it. `groups` numbers the
    image, from 0, that each point came from, so that a query can leave its own image out.
    """

    def __init__(
        self,
        points: Floats,
        labels: Array,
        k: int,
        groups: Array | None = None,
        probes: int = PROBES,
    ) -> None:
        groups = np.zeros(len(points), np.int32) if groups is None else groups
        if not labels.shape == groups.shape == (len(points),) or not len(points):
            raise ValueError(f"give points, each with a label and a group, not {points.shape}")
        self._k = k
        self._axes = principal_axes(finite_rows(points))
        self._cells = build_cells(self._rotated(points), labels, groups)
        self._probes = min(max(probes, 8 * k // BLOCK), len(self._cells.centres))

    def __call__(self, queries: Floats, *, exact: bool = False, skip: Array | int = -1) -> Floats:
        """Vote for (n, dimensions) queries, each without the points of its group in `skip`.

        A query's result does not depend on the other queries.
        """
        queries = self._rotated(queries)
        cells, skip = self._cells, np.full(len(queries), skip, np.int32)
        homes = home_cells(queries, cells.normal, cells.cut)
        order = np.argsort(homes, kind="stable")
        votes, radii = _vote_nearby(cells, queries, skip, order, homes, self._k, self._probes)
        # Leaving an image out can leave fewer than k points in the nearest cells.
        unsure = order if exact else order[radii[order] == FARTHEST]
        if len(unsure):
            _vote_exactly(cells, queries, skip, unsure, radii, self._k, votes)
        return votes

    def _rotated(self, points: Floats) -> Floats:
        if points.shape[1:] != self._axes.shape[1:]:
            raise ValueError(f"expected (n, {len(self._axes)}) features, not {points.shape}")
        return rotate(finite_rows(points), self._axes)


class ExactVote:
    """`CellVote` for those who want only the true vote. `points` is (n, d) and `labels` (n,)."""

    def __init__(self, points: Array, labels: Array, k: int) -> None:
        if not 1 <= k <= len(points):
            raise UsageError(
                f"k is {k} with {len(points)} training samples; lower k or add samples"
            )
        self.points = finite_rows(points)
        # The first search only has to find a radius, for which few cells will do.
        self._vote = CellVote(self.points, np.asarray(labels), int(k), probes=2)

    def __call__(self, queries: Array) -> Floats:
        """The vote for each row of `queries` (m, d)."""
        return self._vote(queries, exact=True)


def finite_rows(rows: Array) -> Floats:
    """A float32 copy in C order, refused if a distance among its rows could overflow."""
    rows = np.array(rows, np.float32, order="C")
    if not (np.abs(rows) < 1e17).all():
        raise ValueError("kNN features must be finite, and small enough to square")
    return rows


@kernel
def _vote_nearby(
    cells: Cells, queries: Floats, skip: Array, order: Array, homes: Array, k: int, probes: int
) -> tuple[Floats, Floats]:
    """The vote among the `probes` cells with the nearest centres, and the radius that it took."""
    count, dimensions = cells.centres.shape
    points, centres, cell_labels, groups = cells.points, cells.centres, cells.labels, cells.groups
    votes, radii = np.empty(len(queries), np.float32), np.empty(len(queries), np.float32)
    shortlist = np.empty(min(_SHORTLIST + _SHORTLIST_PER_PROBE * probes, count), np.int32)
    listed = np.full((-(-len(shortlist) // BLOCK) * dimensions, BLOCK), np.inf, np.float32)
    chosen = np.empty(probes, np.int32)
    distances = np.empty((max(probes, count // BLOCK + 1), BLOCK), np.float32)
    labels = np.empty((probes, BLOCK), np.float32)
    flat_distances, flat_labels = distances.ravel(), labels.ravel()
    centre_blocks, wide = cells.centre_blocks, cells.wide
    extended = np.zeros(dimensions, np.float32)
    home = -1
    for i in order:
        arrived, home = homes[i] != home, homes[i]
        if arrived and not wide[home]:
            for axis in range(dimensions - 1):
                extended[axis] = centres[home, axis]
            nearest_in(centre_blocks, extended, distances, shortlist)
            for place in range(len(shortlist)):
                for axis in range(dimensions):
                    row = place // BLOCK * dimensions + axis
                    listed[row, place % BLOCK] = centres[shortlist[place], axis]
        query, own = queries[i], skip[i]
        for axis in range(len(query)):
            extended[axis] = query[axis]
        nearest_in(centre_blocks if wide[home] else listed, extended, distances, chosen)
        for probe in range(probes):
            cell = chosen[probe] if wide[home] else shortlist[chosen[probe]]
            store_block(distances, probe, block_distances(points, cell, query))
            for lane in range(0, BLOCK, LANES):
                store(labels, probe, lane, load(cell_labels, cell, lane))
            if own >= 0:
                for lane in range(groups.shape[1]):
                    distance = distances[probe, lane]
                    distances[probe, lane] = _BEYOND if groups[cell, lane] == own else distance
        radii[i] = radius_holding(flat_distances, labels.size, k)
        votes[i] = vote_within(flat_distances, flat_labels, labels.size, radii[i], k)
    return votes, radii


@kernel
def _box_distances(lower: Floats, upper: Floats, query: Floats, out: Floats) -> None:
    """The squared distance from `query` to each cell's bounding box."""
    for cell in range(len(out)):
        out[cell] = 0
    for axis in range(len(query)):
        value = query[axis]
        for cell in range(len(out)):
            gap = value - min(max(value, lower[axis, cell]), upper[axis, cell])
            out[cell] += gap * gap


@kernel
def _vote_exactly(
    cells: Cells, queries: Floats, skip: Array, order: Array, radii: Floats, k: int, votes: Floats
) -> None:
    """Gather every point within each query's radius, known to hold k or all, and vote again."""
    points, cell_labels, groups = cells.points, cells.labels, cells.groups
    bounds = np.empty((_TILE, len(groups)), np.float32)
    # Room for the worst case; only the start of each row is usually touched.
    distances = np.empty((_TILE, cell_labels.size), np.float32)
    labels = np.empty((_TILE, cell_labels.size), np.float32)
    block = np.empty((1, BLOCK), np.float32)
    for first in range(0, len(order), _TILE):
        tile = order[first : first + _TILE]
        found = np.zeros(_TILE, np.int64)
        for row in range(len(tile)):
            _box_distances(cells.lower, cells.upper, queries[tile[row]], bounds[row])
        for cell in range(len(groups)):
            for row in range(len(tile)):
                i = tile[row]
                radius = radii[i]
                if bounds[row, cell] > radius * _ROUNDING:
                    continue
                store_block(block, 0, block_distances(points, cell, queries[i]))
                near = 0
                for lane in range(0, BLOCK, LANES):
                    near |= at_most(load(block, 0, lane), spread(radius)) << lane
                while near:
                    lane = lowest_bit(near)
                    near &= near - 1
                    if groups[cell, lane] != skip[i]:
                        distances[row, found[row]] = block[0, lane]
                        labels[row, found[row]] = cell_labels[cell, lane]
                        found[row] += 1
        for row in range(len(tile)):
            radius = radius_holding(distances[row], found[row], k)
            votes[tile[row]] = vote_within(distances[row], labels[row], found[row], radius, k)
