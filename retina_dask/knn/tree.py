"""The exact kNN vote, by a k-d tree whose nodes have sixteen children each.

One vector instruction measures a query against all of a node's boxes or all of a leaf's points.
That float32 test only rules points out: those left are ranked by float64 distance.
"""

import math
from typing import NamedTuple

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import UsageError
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, at_most, larger, load, lowest_bit, spread, store

# Covers the rounding of a float32 squared distance, so that no true neighbour is ruled out.
_SLACK = 1 + 1e-4
# A search first tries a ball with this many times the volume that the previous query needed.
_GUESS = 1.4
_FARTHEST = 1e38


class _Tree(NamedTuple):
    """Leaves are nodes 0 to len(members) - 1 and the root is the last node.

    Row `node * dimensions + axis` of `low` holds a leaf's points or the lower sides of an inner
    node's boxes, and of `high` the upper sides. Unused lanes lie at infinity.
    """

    points: Floats
    members: Array
    low: Floats
    high: Floats
    first_child: Array


class ExactVote:
    """The mean label of the `k` training points nearest to each query.

    `points` is (n, d) and `labels` (n,), as 0 and 1 or shares between. Of points at an equal
    distance, those that come first in `points` win.
    """

    def __init__(self, points: Array, labels: Array, k: int) -> None:
        self.points = finite_rows(points)
        self.labels = np.array(labels, np.float32)
        self.k = int(k)
        if self.labels.shape != (len(self.points),):
            raise ValueError(f"{len(self.points)} points have labels of shape {self.labels.shape}")
        if not 1 <= k <= len(self.points):
            raise UsageError(
                f"k is {k} with {len(points)} training samples; lower k or add samples"
            )
        members, self._axes, self._cuts = _split(self.points)
        self._tree = _stack_boxes(self.points, members)

    def __call__(self, queries: Array) -> Floats:
        """The vote for each row of `queries` (m, d)."""
        queries = finite_rows(queries)
        if queries.shape[1:] != self.points.shape[1:]:
            raise ValueError(f"queries are {queries.shape} but points are {self.points.shape}")
        # In leaf order, consecutive queries need about the same radius and the same memory.
        order = np.argsort(_leaf_of(queries, self._axes, self._cuts))
        votes = np.empty(len(queries), np.float32)
        votes[order] = _vote(queries[order], self.labels, self.k, *self._tree)
        return votes


def finite_rows(rows: Array) -> Floats:
    """A float32 copy in C order, refused if a distance among its rows could overflow."""
    rows = np.array(rows, np.float32, order="C")
    if not (np.abs(rows) < 1e17).all():
        raise ValueError("kNN features must be finite, and small enough to square")
    return rows


def _split(points: Floats) -> tuple[Array, Array, Floats]:
    """Halve along the widest axis until parts fit a leaf: their members, and each axis and cut."""
    count = len(points)
    depth = max(0, math.ceil(math.log2(count / LANES)))
    # Parts stay equal in size by repeating a few points, which the leaves then leave out.
    slots: Array = np.arange(math.ceil(count / 2**depth) << depth)
    axes, cuts = [np.zeros(1, np.intp)], [np.zeros(1, np.float32)]
    columns = np.ascontiguousarray(points[slots % count].T)
    for level in range(depth):
        slots = slots.reshape(2**level, -1)
        parts = columns.take(slots, axis=1)
        axes.append(np.ptp(parts, axis=2).argmax(axis=0))
        values = parts[axes[-1], np.arange(len(slots))]
        middle = slots.shape[1] // 2
        order = np.argpartition(values, middle, axis=1)
        cuts.append(values[np.arange(len(slots)), order[:, middle]])
        slots = np.take_along_axis(slots, order, axis=1)
    slots = slots.reshape(2**depth, -1)
    members = np.pad(slots, ((0, 0), (0, LANES - slots.shape[1])), constant_values=count)
    return members.clip(max=count).astype(np.int32), np.concatenate(axes), np.concatenate(cuts)


def _stack_boxes(points: Floats, members: Array) -> _Tree:
    """Group the leaves, then the groups, sixteen at a time until one node holds everything."""
    dimensions = points.shape[1]
    unused = np.full((LANES, dimensions), np.inf, np.float32)
    lows = [np.concatenate([points, unused])[members]]
    highs = [np.concatenate([points, -unused])[members]]
    first_child = [np.zeros(len(members), np.intp)]
    start = 0
    while (count := len(lows[-1])) > 1:
        spare = unused[: -count % LANES]
        lows.append(np.concatenate([lows[-1].min(axis=1), spare]).reshape(-1, LANES, dimensions))
        highs.append(np.concatenate([highs[-1].max(axis=1), -spare]).reshape(lows[-1].shape))
        first_child.append(np.arange(start, start + count, LANES))
        start += count
    low, high = (
        np.concatenate(sides).swapaxes(1, 2).reshape(-1, LANES).copy() for sides in (lows, highs)
    )
    return _Tree(points, members, low, high, np.concatenate(first_child))


@kernel
def _leaf_of(queries: Floats, axes: Array, cuts: Floats) -> Array:
    leaves = np.empty(len(queries), np.int32)
    for row in range(len(queries)):
        node = 1
        while node < len(axes):
            node = 2 * node + (queries[row, axes[node]] >= cuts[node])
        leaves[row] = node
    return leaves


@kernel(fastmath=False)  # Distances then round alike on every processor, and so ties do too.
def _vote(
    queries: Floats,
    labels: Floats,
    k: int,
    points: Floats,
    members: Array,
    low: Floats,
    high: Floats,
    first_child: Array,
) -> Floats:
    dimensions = points.shape[1]
    room = 2 * k + LANES
    distances, found = np.empty(room), np.empty(room, np.int32)
    scratch = np.empty((3, room))
    nodes, gaps = np.empty(LANES * LANES, np.intp), np.empty(LANES * LANES, np.float32)
    child_gaps = np.empty((1, LANES), np.float32)
    votes = np.empty(len(queries), np.float32)
    growth = _GUESS ** (2 / dimensions)
    bound, row = _FARTHEST, 0
    while row < len(queries):
        count, top = 0, 1
        nodes[0], gaps[0] = len(first_child) - 1, 0
        while top:
            top -= 1
            node, limit = nodes[top], np.float32(bound * _SLACK + 1e-37)
            if gaps[top] > limit:
                continue
            squares = spread(0)
            if node < len(members):
                for axis in range(dimensions):
                    step = load(low, node * dimensions + axis, 0) - spread(queries[row, axis])
                    squares += step * step
                near = at_most(squares, spread(limit))
                while near:
                    point = members[node, lowest_bit(near)]
                    near &= near - 1
                    distance = 0.0
                    for axis in range(dimensions):
                        distance += (np.float64(points[point, axis]) - queries[row, axis]) ** 2
                    distances[count], found[count] = distance, point
                    count += distance <= bound
                if count > 2 * k:
                    bound, count = _keep_nearest(distances, found, count, k, scratch), k
                continue
            for axis in range(dimensions):
                here, side = spread(queries[row, axis]), node * dimensions + axis
                step = larger(load(low, side, 0) - here, here - load(high, side, 0))
                step = larger(step, spread(0))
                squares += step * step
            store(child_gaps, 0, 0, squares)
            near = at_most(squares, spread(limit))
            nearest = top
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                nodes[top], gaps[top] = first_child[node] + lane, child_gaps[0, lane]
                nearest = top if gaps[top] < gaps[nearest] else nearest
                top += 1
            if nearest < top:  # Visiting the nearest child first tightens the bound soonest.
                nodes[nearest], nodes[top - 1] = nodes[top - 1], nodes[nearest]
                gaps[nearest], gaps[top - 1] = gaps[top - 1], gaps[nearest]
        if count < k:  # The guess was too small: search this query again without one.
            bound = _FARTHEST
            continue
        bound = min(growth * _keep_nearest(distances, found, count, k, scratch), _FARTHEST)
        total = 0.0
        for i in range(k):
            total += labels[found[i]]
        votes[row] = total / k
        row += 1
    return votes


@kernel
def _keep_nearest(distances: Array, found: Array, count: int, k: int, scratch: Array) -> float:
    """Move the `k` nearest of `count` candidates to the front and return the largest distance."""
    for i in range(count):
        scratch[0, i] = distances[i]
    edge = _select(scratch, count, k)
    closer = level = 0
    for i in range(count):
        closer += distances[i] < edge
        level += distances[i] == edge
    last = np.inf
    if closer + level > k:
        level = 0
        for i in range(count):
            scratch[0, level] = found[i]
            level += distances[i] == edge
        last = _select(scratch, level, k - closer)
    kept = 0
    for i in range(count):
        distance, point = distances[i], found[i]
        distances[kept], found[kept] = distance, point
        kept += (distance < edge) | ((distance == edge) & (point <= last))
    return edge


@kernel
def _select(scratch: Array, count: int | np.intp, rank: int | np.intp) -> float:
    """The `rank`-th smallest of `scratch[0, :count]`: a quickselect without branches."""
    source, lower, upper = 0, 1, 2
    while True:
        a, b, c = scratch[source, 0], scratch[source, count // 2], scratch[source, count - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = above = np.uintp(0)
        for i in range(count):
            value = scratch[source, i]
            scratch[lower, below] = scratch[upper, above] = value
            below += np.uintp(value < pivot)
            above += np.uintp(value > pivot)
        rest = count - np.intp(above)
        if rank <= np.intp(below):
            source, lower, count = lower, source, np.intp(below)
        elif rank > rest:
            source, upper, count, rank = upper, source, count - rest, rank - rest
        else:
            return pivot
