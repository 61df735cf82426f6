"""Condense training samples into fewer neighbours that each stand for a small cell of them."""

import numpy as np

from retina_dask.basics.arrays import Array, Floats


def condense(points: Floats, labels: Array, most: int) -> tuple[Floats, Floats]:
    """The centres of at most `most` equally full cells, and the mean label in each.

    Cells are halved across their widest axis, as in a k-d tree. A vote of k cells counts many
    samples at the cost of few, so it resolves probabilities far below 1/k.
    """
    halvings = min(most, len(points)).bit_length() - 1
    kept = np.linspace(0, len(points) - 1, len(points) >> halvings << halvings).round().astype(int)
    cells = np.vstack([points[kept].T, labels[kept]]).astype(np.float32)[:, None, :]
    for _ in range(halvings):
        widest = np.ptp(cells[:-1], axis=2).argmax(axis=0)
        order = np.argsort(cells[widest, np.arange(len(widest))], axis=1, kind="stable")
        cells = np.take_along_axis(cells, order[None], axis=2)
        cells = cells.reshape(len(cells), 2 * len(widest), -1)
    means = cells.mean(axis=2)
    return np.ascontiguousarray(means[:-1].T), means[-1]
