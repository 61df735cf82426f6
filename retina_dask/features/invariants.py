"""The first stage's features: measures of the scale space that do not depend on orientation."""

import numpy as np

from retina_dask.basics.arrays import Floats
from retina_dask.compiled.kernel import kernel
from retina_dask.compiled.lanes import LANES, larger, load, root, spread, store
from retina_dask.features.contrast import (
    BRIGHTNESS,
    BUSYNESS,
    CONTRAST,
    CONTRAST_1,
    INSIDE,
    NOISE,
    PLANES,
)

# The spacing of the finite differences at sigma 1, 2, 4 and 8.
_STEPS = (1, 2, 3, 6)
_COPIED = (CONTRAST, NOISE, BUSYNESS, BRIGHTNESS, INSIDE)
# For each of twelve directions, (dy, dx) of three points on one arm of a line 13 pixels long.
_ARMS = np.exp(1j * np.pi * np.arange(12) / 12)[:, None] * (2, 4, 6)
_LINES = np.rint(np.stack([_ARMS.imag, _ARMS.real], axis=-1)).astype(np.int64)

INVARIANTS = (
    *(
        f"{measure}({plane})"
        for plane in PLANES[CONTRAST_1 : CONTRAST_1 + len(_STEPS)]
        for measure in ("value", "gradient", "largest_curvature", "smallest_curvature")
    ),
    *(f"value({PLANES[plane]})" for plane in _COPIED),
    *(f"{which}_line(contrast_1)" for which in ("darkest", "brightest", "mean")),
)


@kernel
def describe_run(planes: Floats, start: int, count: int, out: Floats) -> None:
    """Write `INVARIANTS` as columns of `out`, for `count` pixels from the flat index `start`.

    Columns are written sixteen at a time, so `out` must have room for a multiple of that.
    """
    height, width = planes.shape[1:]
    rows = planes.reshape(-1, width)
    top, left = divmod(start, width)
    for column in range(0, count, LANES):
        x = left + column
        for scale in range(len(_STEPS)):
            y, step = (CONTRAST_1 + scale) * height + top, _STEPS[scale]
            centre = load(rows, y, x)
            west, east = load(rows, y, x - step), load(rows, y, x + step)
            north, south = load(rows, y - step, x), load(rows, y + step, x)
            falling = load(rows, y - step, x - step) + load(rows, y + step, x + step)
            rising = load(rows, y + step, x - step) + load(rows, y - step, x + step)
            dx, dy, twist = east - west, south - north, spread(0.5) * (falling - rising)
            trace = (east + west) + (south + north) - spread(4) * centre
            skew = (east + west) - (south + north)
            gap = root(skew * skew + twist * twist)
            store(out, 4 * scale, column, centre)
            store(out, 4 * scale + 1, column, root(dx * dx + dy * dy))
            store(out, 4 * scale + 2, column, trace + gap)
            store(out, 4 * scale + 3, column, trace - gap)
        row = 4 * len(_STEPS)
        for plane in _COPIED:
            store(out, row, column, load(rows, plane * height + top, x))
            row += 1
        y = CONTRAST_1 * height + top
        darkest, brightest, total = spread(-np.inf), spread(-np.inf), spread(0)
        for line in range(len(_LINES)):
            along = spread(0)
            for point in range(3):
                down, right = _LINES[line, point, 0], _LINES[line, point, 1]
                along += load(rows, y + down, x + right) + load(rows, y - down, x - right)
            darkest, brightest = larger(darkest, spread(0) - along), larger(brightest, along)
            total += along
        store(out, row, column, darkest)
        store(out, row + 1, column, brightest)
        store(out, row + 2, column, total)
