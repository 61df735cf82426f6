"""The inner loops of the search: a block of distances, and the k smallest."""

from typing import Any

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, at_most, load, lowest_bit, spread, store

# Four running sums keep the processor's multipliers busy.
BLOCK = 4 * LANES
# Padding lies at infinity, so every real distance is at most this.
FARTHEST = np.finfo(np.float32).max
_FARTHEST_BITS = int(FARTHEST.view(np.int32))


def in_blocks(rows: Array, padding: float) -> Array:
    """Rows (n, ...) as (blocks, ..., BLOCK), with the last block padded."""
    filler = np.full((-len(rows) % BLOCK, *rows.shape[1:]), padding, rows.dtype)
    blocks = np.concatenate([rows, filler]).reshape(-1, BLOCK, *rows.shape[1:])
    return np.moveaxis(blocks, 1, -1).copy()


@kernel(inline="always")
def block_distances(blocks: Floats, block: int, query: Floats) -> tuple[Any, Any, Any, Any]:
    """Squared distances, as lanes, to one block of `blocks` (blocks x dimensions, BLOCK)."""
    a = b = c = d = spread(0)
    for axis in range(len(query)):
        here, row = spread(query[axis]), block * len(query) + axis
        to_a, to_b = here - load(blocks, row, 0), here - load(blocks, row, LANES)
        to_c, to_d = here - load(blocks, row, 2 * LANES), here - load(blocks, row, 3 * LANES)
        a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
    return a, b, c, d


@kernel(inline="always")
def store_block(out: Floats, row: int, values: tuple[Any, Any, Any, Any]) -> None:
    """Put what `block_distances` gave in a row of `out` (rows, BLOCK)."""
    store(out, row, 0, values[0])
    store(out, row, LANES, values[1])
    store(out, row, 2 * LANES, values[2])
    store(out, row, 3 * LANES, values[3])


@kernel
def radius_holding(distances: Floats, size: int, k: int) -> np.float32:
    """A radius that holds the `k` smallest of `size` distances, and no other unless it is tied.

    FARTHEST if there are too few. Counting vectorises where a heap does not, and floats that are
    not negative sort as their bits do, so this bisects on the bits.
    """
    low, high = -1, _FARTHEST_BITS
    while high - low > 1:
        middle = (low + high) >> 1
        radius, count = np.int32(middle).view(np.float32), np.int32(0)
        for i in range(size):
            count = np.int32(count + (distances[i] <= radius))
        if count < k:
            low = middle
        else:
            high = middle
            if count == k:
                break
    return np.int32(high).view(np.float32)


@kernel
def vote_within(distances: Floats, labels: Floats, size: int, radius: np.float32, k: int) -> float:
    """The mean label of the `k` nearest. Points exactly at `radius` share the places left."""
    inside = tied = inside_sum = tied_sum = zero = np.float32(0)
    for i in range(size):
        label = labels[i]
        inside += np.float32(distances[i] < radius)
        tied += np.float32(distances[i] == radius)
        inside_sum += label if distances[i] < radius else zero
        tied_sum += label if distances[i] == radius else zero
    places = min(int(tied), k - int(inside))
    return float(inside_sum + places * tied_sum / max(int(tied), 1)) / max(int(inside) + places, 1)


@kernel
def nearest_in(blocks: Floats, query: Floats, scratch: Floats, nearest: Array) -> None:
    """Fill `nearest` with the positions of that many points of `blocks` nearest to `query`."""
    count, flat = len(blocks) // len(query), scratch.ravel()
    for block in range(count):
        store_block(scratch, block, block_distances(blocks, block, query))
    radius = spread(radius_holding(flat, count * BLOCK, len(nearest)))
    found = 0
    for start in range(0, count * BLOCK, LANES):
        near = at_most(load(scratch, start // BLOCK, start % BLOCK), radius)
        while near and found < len(nearest):
            nearest[found] = start + lowest_bit(near)
            near &= near - 1
            found += 1
