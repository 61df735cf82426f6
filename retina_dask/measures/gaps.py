"""Finding the short gaps that a faint stretch leaves in a vessel."""

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.runs import Runs, unit

# The heading of a free end is taken over this many pixels, and a hit as near to one is that end.
_TIP = 8
# Ways to look from a free end. One that turns aside seems longer than it is.
_ANGLES = np.radians(np.arange(-30, 31, 5))
_TURNS, _SEEMS = np.exp(1j * _ANGLES), 1 + 4 * _ANGLES**2


def bridges(line: Array, chains: Runs, free: Mask, longest: Array) -> Array:
    """(2, bridges): each free end that points at another chain nearby, and the item it meets.

    `line` has each item's pixel. `free` and `longest` are (2, chains).
    """
    y, x = line.imag.astype(np.intp), line.real.astype(np.intp)
    items = np.full((y.max(initial=0) + 1, x.max(initial=0) + 1), -1, np.int32)
    items[y, x] = np.arange(len(line))
    tips, met = chains.ends[free], np.full(np.count_nonzero(free), -1)
    heading = unit(line[tips] - line[chains.inwards(_TIP)[free]])
    _look_ahead(items, chains.owner, line, tips, heading, longest[free], met)

    tips, met = tips[met >= 0], met[met >= 0]
    chain = chains.owner[met]
    for end, is_free in zip(chains.ends[:, chain], free[:, chain], strict=True):
        met = np.where(is_free & (np.abs(end - met) < _TIP), end, met)
    # Two ends that face each other make one bridge.
    pairs = np.unique(np.minimum(tips, met) * len(line) + np.maximum(tips, met))
    return np.array(np.divmod(pairs, len(line)))


@kernel
def _look_ahead(
    items: Array, owner: Array, line: Array, tips: Array, heading: Array, longest: Array, met: Array
) -> None:
    """For each tip, the item of another chain that seems nearest."""
    height, width = items.shape
    for end, tip in enumerate(tips):
        nearest = longest[end]
        for way in range(len(_TURNS)):
            for step in range(2, int(nearest / _SEEMS[way]) + 1):
                place = line[tip] + step * heading[end] * _TURNS[way]
                y, x = round(place.imag), round(place.real)
                item = items[y, x] if 0 <= y < height and 0 <= x < width else -1
                if item >= 0 and owner[item] != owner[tip]:
                    nearest, met[end] = step * _SEEMS[way], item
                    break
