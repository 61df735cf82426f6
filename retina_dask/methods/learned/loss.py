"""What the network is asked to get right, as the gradient of the loss at its outputs.

The loss is the vessel plane's cross-entropy and soft Dice, plus the cross-entropies of the
centrelines and, on labelled vessels, of artery against vein and of crossings. Left to PyTorch, its
gradient would take a third of each step.
"""

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel

# The weights of soft Dice, centrelines, artery against vein, and crossings.
WEIGHTS = (0.5, 0.2, 1.0, 0.3)
# Labelled vessels are counted against this share of the pixels, so that few do not weigh more.
USUAL_SHARE = 0.1


def gradient(chances: Floats, truth: Bytes, fov: Mask) -> Floats:
    """The gradient at the logits.

    `chances` are the logits' sigmoids, (batch, y/2, x/2, 16): four planes, each as the 2x2 pixels
    under a position. `truth` is a `Lesson`'s, (batch, y, x, 4).
    """
    slopes = np.zeros_like(chances)
    _fill(chances, truth, fov, np.array(WEIGHTS), slopes)
    return slopes


@kernel
def _fill(chances: Floats, truth: Bytes, fov: Mask, weights: Array, slopes: Floats) -> None:
    batch, height, width = fov.shape
    overlap, total, count = 1.0, 1.0, 1
    for n in range(batch):
        for y in range(height):
            for x in range(width):
                if fov[n, y, x]:
                    p, t = chances[n, y >> 1, x >> 1, 2 * (y & 1) + (x & 1)], truth[n, y, x, 0]
                    overlap += p * t * (2 / 255)
                    total += p + t * (1 / 255)
                    count += 1
    dice, each, each_vessel = overlap / total, 1 / count, 1 / (USUAL_SHARE * fov.size)
    for n in range(batch):
        for y in range(height):
            for x in range(width):
                if not fov[n, y, x]:
                    continue
                i, j, at = y >> 1, x >> 1, 2 * (y & 1) + (x & 1)
                p, t = chances[n, i, j, at], truth[n, y, x, 0] * (1 / 255)
                of_dice = weights[0] / total * (dice - 2 * t) * p * (1 - p)
                slopes[n, i, j, at] = (p - t) * each + of_dice
                miss = chances[n, i, j, 4 + at] - truth[n, y, x, 1] * (1 / 255)
                slopes[n, i, j, 4 + at] = weights[1] * each * miss
                if truth[n, y, x, 2] or truth[n, y, x, 3]:
                    artery, vein = truth[n, y, x, 2] * (1 / 255), truth[n, y, x, 3] * (1 / 255)
                    miss = abs(artery - vein) * (chances[n, i, j, 8 + at] - (artery > vein))
                    slopes[n, i, j, 8 + at] = weights[2] * each_vessel * miss
                    miss = max(artery, vein) * chances[n, i, j, 12 + at] - min(artery, vein)
                    slopes[n, i, j, 12 + at] = weights[3] * each_vessel * miss
