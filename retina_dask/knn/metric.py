"""The learned metric: a small perceptron that maps features to the three dimensions of the vote."""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, larger, load, spread, store

# Three layers, each (1 + inputs, units) with the biases in its first row.
Metric: TypeAlias = tuple[Floats, Floats, Floats]
# A block's features, then the output of each layer; a column for each pixel.
Block: TypeAlias = tuple[Floats, Floats, Floats, Floats]

DIMENSIONS = 3
# Few enough that a block's features and hidden units stay in the first-level cache.
BLOCK_PIXELS = 3 * LANES
# The second and third targets only refine the first, so they count for less in a distance.
_TARGET_WEIGHTS = (1.0, 0.3, 0.15)
# The sums of six units over sixteen pixels fill twelve of the sixteen registers of AVX2.
_UNITS = 6
_BATCH = 512
_LEARNING_RATE = 4e-3


def learn_metric(
    features: Floats, targets: Mask, hidden: Sequence[int], epochs: int, seed: int
) -> Metric:
    """Fit a perceptron to three yes-or-no `targets` (n, 3), from standardised `features` (n, d).

    Its three log-odds, turned to their principal axes, are the space in which neighbours are near.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from threadpoolctl import threadpool_limits

    network = MLPClassifier(
        tuple(hidden),
        batch_size=min(_BATCH, len(features)),
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        for epoch in range(epochs):
            rate = _LEARNING_RATE * np.cos(np.pi / 2 * (epoch + 0.5) / epochs) ** 2
            network.set_params(learning_rate_init=rate).fit(features, targets)
    first, second, last = map(np.vstack, zip(network.intercepts_, network.coefs_, strict=True))
    last = last * _TARGET_WEIGHTS
    points = embed(_in_tiles(first, second, last), features)
    axes = np.linalg.eigh(np.cov(points, rowvar=False, bias=True)).eigenvectors[:, ::-1]
    return _in_tiles(first, second, last @ axes)


def on_raw_features(metric: Metric, mean: Floats, scale: Floats) -> Metric:
    """The same metric for features that have not been standardised."""
    weights = metric[0][1:].astype(np.float64) / scale[:, None]
    biases = metric[0][0] - (mean[:, None] * weights).sum(axis=0)
    return np.vstack([biases, weights]).astype(np.float32), metric[1], metric[2]


def checked_metric(layers: Sequence[Array], features: int) -> Metric:
    """Stored layers as a metric. The kernels check no bounds, so the shapes must be right."""
    first, second, last = (np.array(layer, np.float32, order="C") for layer in layers)
    for layer in (first, second, last):
        inputs, units = layer.shape
        if inputs != features + 1 or not units or units % _UNITS or not np.isfinite(layer).all():
            raise ValueError(f"a layer of shape {layer.shape} does not fit {features} inputs")
        features = units
    return first, second, last


def embed(metric: Metric, features: Floats) -> Floats:
    """The points (n, 3) of `features` (n, d)."""
    points = np.empty((DIMENSIONS, len(features)), np.float32)
    block = new_block(metric)
    for first in range(0, len(features), BLOCK_PIXELS):
        rows = features[first : first + BLOCK_PIXELS]
        block[0][:, : len(rows)] = rows.T
        embed_block(metric, block, points, first, len(rows))
    return points.T


def new_block(metric: Metric) -> Block:
    """Room for `BLOCK_PIXELS` pixels to pass through the layers."""
    rows = (len(metric[0]) - 1, *(layer.shape[1] for layer in metric))
    features, first, second, last = (_aligned(count, BLOCK_PIXELS) for count in rows)
    return features, first, second, last


@kernel
def embed_block(metric: Metric, block: Block, points: Floats, first: int, count: int) -> None:
    """Fill `count` columns of `points` (3, n), from `first` on, with those of the block."""
    for i in range(3):
        _apply_layer(metric[i], block[i], 0.0 if i < 2 else -np.inf, block[i + 1], count)
    last = block[3]
    for axis in range(DIMENSIONS):
        for i in range(count):
            points[axis, np.uint64(first + i)] = last[axis, i]


@kernel(inline="always")
def _apply_layer(layer: Floats, inputs: Floats, floor: float, outputs: Floats, count: int) -> None:
    """`outputs = max(floor, layer[0] + layer[1:].T @ inputs)`, with the sums in registers."""
    lowest = spread(floor)
    for tile in range(layer.shape[1] // _UNITS):
        u = _UNITS * tile
        for pixel in range(0, count, LANES):
            a, b, c = spread(layer[0, u]), spread(layer[0, u + 1]), spread(layer[0, u + 2])
            d, e, f = spread(layer[0, u + 3]), spread(layer[0, u + 4]), spread(layer[0, u + 5])
            for i in range(len(layer) - 1):
                values = load(inputs, i, pixel)
                a += values * spread(layer[i + 1, u])
                b += values * spread(layer[i + 1, u + 1])
                c += values * spread(layer[i + 1, u + 2])
                d += values * spread(layer[i + 1, u + 3])
                e += values * spread(layer[i + 1, u + 4])
                f += values * spread(layer[i + 1, u + 5])
            store(outputs, u, pixel, larger(a, lowest))
            store(outputs, u + 1, pixel, larger(b, lowest))
            store(outputs, u + 2, pixel, larger(c, lowest))
            store(outputs, u + 3, pixel, larger(d, lowest))
            store(outputs, u + 4, pixel, larger(e, lowest))
            store(outputs, u + 5, pixel, larger(f, lowest))


def _aligned(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(rows * columns + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


def _in_tiles(*layers: Array) -> Metric:
    """Pad with idle units to whole tiles, and zero the weights that decayed to slow denormals."""
    padded, idle = [], 0
    for layer in layers:
        kept = np.where(np.abs(layer) > 1e-12, layer, 0).astype(np.float32)
        padded.append(np.pad(kept, ((0, idle), (0, -layer.shape[1] % _UNITS))))
        idle = -layer.shape[1] % _UNITS
    first, second, last = padded
    return first, second, last
