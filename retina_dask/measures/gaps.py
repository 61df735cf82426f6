"""Bridging the short gaps that a faint stretch leaves in a vessel."""

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.graph import Graph, connect
from retina_dask.measures.runs import Runs, unit

# The longest gap that is bridged, as a share of the field's diameter.
GAP = 0.025
# The heading of a free end is taken over this many pixels, and a hit as near to one is that end.
_TIP = 8
# Its last few are left out, since a skeleton hooks into the corner of a blunt end.
_HOOK = 4
# Ways to look from a free end. One that turns aside seems longer than it is.
_ANGLES = np.radians(np.arange(-30, 31, 5))
_TURNS, _SEEMS = np.exp(1j * _ANGLES), 1 + 4 * _ANGLES**2
_FACING = np.cos(np.radians(45))


def bridged(graph: Graph, diameter: float) -> Graph:
    """Join free ends to what they point at, by straight chains with a vertex to each pixel."""
    start, stop = graph.path[_bridges(graph, GAP * diameter)]
    span = graph.points[stop] - graph.points[start]
    spans = Runs.of_sizes(np.abs(span).astype(int) + 2)
    origin = start[spans.owner]
    points = graph.points[origin] + (span / (spans.sizes - 1))[spans.owner] * spans.rank
    path = len(graph.points) + np.arange(len(points))
    path[spans.ends] = start, stop
    links = np.column_stack([path[:-1], path[1:]])[spans.have_next()[:-1]]
    return connect(
        np.concatenate([graph.points, points]),
        np.concatenate([graph.radius, graph.radius[origin]]),
        np.concatenate([graph.links(np.ones(len(graph.chains), bool)), links]),
    )


def count_ends(graph: Graph, diameter: float) -> int:
    """The free ends once gaps are bridged. A lone speck, no longer than a gap, has none."""
    free = graph.degree[graph.nodes] == 1
    free &= ~np.isin(graph.chains.ends, _bridges(graph, GAP * diameter), kind="table")
    return int(free[:, ~free.all(axis=0) | (graph.lengths > GAP * diameter)].sum())


def _bridges(graph: Graph, gap: float) -> Array:
    """(2, bridges): each free end that points at another chain nearby, and the item it meets."""
    chains, line, free = graph.chains, graph.points[graph.path], graph.degree[graph.nodes] == 1
    # A skeleton stops a radius short of each tip.
    longest = gap + np.minimum(2 * graph.radius[graph.path[chains.inwards(_HOOK)]], gap)
    y, x = np.rint([line.imag, line.real]).astype(np.intp)
    items = np.full((y.max(initial=0) + 1, x.max(initial=0) + 1), -1, np.int32)
    items[y, x] = np.arange(len(line))
    tips, met = chains.ends[free], np.full(np.count_nonzero(free), -1)
    skipped = np.minimum(_HOOK, (chains.sizes - 1) // 3)
    heading = unit(line[chains.inwards(skipped)] - line[chains.inwards(skipped + _TIP)])
    _look_ahead(items, chains.owner, line, tips, heading[free], longest[free], met)

    tips, ahead, met = tips[met >= 0], heading[free][met >= 0], met[met >= 0]
    chain = chains.owner[met]
    side = (chains.ends[1, chain] - met < met - chains.ends[0, chain]).astype(int)
    end, back = chains.ends[side, chain], heading[side, chain]
    at_end = free[side, chain] & (np.abs(end - met) < _TIP)
    way = unit(line[end] - line[tips]).conj()
    # Ends that do not face each other would be joined into a hairpin.
    sound = ~at_end | (np.minimum((ahead * way).real, -(back * way).real) > _FACING)
    tips, met = tips[sound], np.where(at_end, end, met)[sound]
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
