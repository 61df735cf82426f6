"""Smoothing digitised curves, and the turns that they make."""

import math
from itertools import pairwise

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.runs import Runs, unit

# Smoothing at scale s halves a wave 2 pi s points long and all but keeps one twice as long.
FINEST_SCALE = 2.5
_SCALES = FINEST_SCALE * 1.5 ** np.arange(1, 10)
# Rounding to whole pixels moves a curve by 1 / sqrt(12) = 0.29 px, root mean square.
ROUNDING = 0.3
# A bend of less than this is not a turn.
LEAST_TURN = math.radians(10)


def smooth(points: Array, curves: Runs, scale: Array) -> Array:
    """Whittaker's smoother with third differences, which does not flatten a steady bend.

    `points` are evenly spaced along each curve, and `scale` is given for each curve.
    """
    smoothed = points.copy()
    size = curves.sizes.max(initial=0) + 3
    _whittaker(smoothed, curves.bounds, scale**-6.0, np.zeros((size, 4)), np.zeros(size, complex))
    return smoothed


def smooth_away_pixels(points: Array, curves: Runs, pixel: float) -> Array:
    """Smooth each curve as far as rounding to `pixel` explains the change, less one step.

    No single scale serves: one that keeps a tight coil leaves the stairs on a shallow slope.
    """
    chosen = np.full(len(curves), FINEST_SCALE)
    trying = np.ones(len(curves), bool)
    for safe, scale in pairwise(_SCALES):
        some, raw = Runs.of_sizes(curves.sizes[trying]), points[trying[curves.owner]]
        fitted = smooth(raw, some, np.full(len(some), scale))
        sideways = ((raw - fitted) * unit(some.tangents(fitted)).conj()).imag
        trying[trying] = some.total(sideways**2) <= (pixel * ROUNDING) ** 2 * some.sizes
        chosen[trying] = safe
        trying &= curves.sizes > 2 * scale  # Beyond this the fit is a parabola at any scale.
        if not trying.any():
            break
    return smooth(points, curves, chosen)


def bends(points: Array, curves: Runs) -> Array:
    """The signed angle through which the curve turns at each point; zero at its ends."""
    steps = curves.steps(points)
    return np.angle(np.roll(steps, -1) * steps.conj() + 0.0)  # The angle of -0.0 would be pi.


def mean_squared_curvature(points: Array, curves: Runs) -> Array:
    """(1/L) x the integral of curvature squared, over all but each curve's end points."""
    spacing = np.maximum(np.abs(curves.tangents(points)), 1e-6)
    integral = curves.total(bends(points, curves) ** 2 / spacing)
    spacing[curves.ends] = 0
    return integral / curves.total(spacing)


def winding(points: Array, curves: Runs) -> Array:
    """((n-1)/n) x sum(L_i/C_i - 1) over the n turns between each curve's inflections."""
    heading = np.cumsum(bends(points, curves))
    cut = np.zeros(len(points), bool)
    _mark_inflections(heading, curves.bounds, cut)
    cut[curves.ends] = True
    at = np.flatnonzero(cut)
    within = curves.have_next()[at[:-1]]
    start, stop = at[:-1][within], at[1:][within]
    travelled = np.cumsum(np.abs(curves.steps(points)))
    chords = np.maximum(np.abs(points[stop] - points[start]), 1.0)
    excess = np.maximum((travelled[stop] - travelled[start]) / chords - 1, 0)
    turns = np.maximum(np.bincount(curves.owner[start], minlength=len(curves)), 1)
    return (turns - 1) / turns * np.bincount(curves.owner[start], excess, len(curves))


@kernel(fastmath=False)
def _whittaker(points: Array, bounds: Array, slack: Array, factor: Array, pull: Array) -> None:
    """Subtract D'u, where (DD' + slack I) u = D points and D takes third differences.

    DD' has the bands 20, -15, 6, -1. Row `i + 3` of `factor` holds row `i` of its LDL'
    factors: the reciprocal pivot, then the three entries left of the diagonal.
    """
    for curve in range(len(slack)):
        first = bounds[curve]
        rows = bounds[curve + 1] - first - 3
        for i in range(3, rows + 3):
            far = -1.0
            middle = 6.0 - far * factor[i - 2, 1]
            near = -15.0 - far * factor[i - 1, 2] - middle * factor[i - 1, 1]
            a, b, c = near * factor[i - 1, 0], middle * factor[i - 2, 0], far * factor[i - 3, 0]
            factor[i, 0] = 1 / (20.0 + slack[curve] - a * near - b * middle - c * far)
            factor[i, 1], factor[i, 2], factor[i, 3] = a, b, c
            at = first + i
            difference = points[at] - points[at - 3] - 3.0 * (points[at - 1] - points[at - 2])
            pull[i] = difference - a * pull[i - 1] - b * pull[i - 2] - c * pull[i - 3]
        for i in range(3, rows + 3):
            pull[i] *= factor[i, 0]
        for i in range(rows + 2, 2, -1):
            u = pull[i]
            for back in range(1, min(4, i - 2)):
                pull[i - back] -= factor[i, back] * u
            points[first + i] -= u
            points[first + i - 1] += 3.0 * u
            points[first + i - 2] -= 3.0 * u
            points[first + i - 3] += u


@kernel
def _mark_inflections(heading: Array, bounds: Array, cut: Array) -> None:
    """An inflection is an extreme of the heading with a real turn on each side of it."""
    for curve in range(len(bounds) - 1):
        low = high = bounds[curve]
        sense = 0
        for i in range(bounds[curve], bounds[curve + 1]):
            if heading[i] > heading[high]:
                high = i
            if heading[i] < heading[low]:
                low = i
            if sense <= 0 and heading[i] - heading[low] > LEAST_TURN:
                cut[low] = sense != 0
                sense, high = 1, i
            elif sense >= 0 and heading[high] - heading[i] > LEAST_TURN:
                cut[high] = sense != 0
                sense, low = -1, i
