"""Short stretches of vessel, clear of the junctions, across which a width is taken."""

from dataclasses import dataclass, fields

import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.measures.curves import FINEST_SCALE, smooth
from retina_dask.measures.edges import distance_to_edge
from retina_dask.measures.graph import Graph
from retina_dask.measures.runs import OUTWARDS, Runs, unit

# A cut averages about this many cross-sections, since one alone is a whole number of pixels.
CUT_SPAN = 14
# Where along a cut the photograph is read.
_RAYS = (np.arange(6) + 0.5) / 6


@dataclass(frozen=True)
class Cuts:
    """Each cut's segment, length and width. `points` and `normals` are (cuts, rays)."""

    segment: Array
    length: Array
    width: Array
    points: Array
    normals: Array

    def __len__(self) -> int:
        return len(self.segment)

    def __add__(self, other: "Cuts") -> "Cuts":
        names = [field.name for field in fields(self)]
        return Cuts(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    def mean_by_segment(self, values: Array, count: int) -> Array:
        """The mean of a value along each of `count` segments; NaN for one without a cut."""
        with np.errstate(invalid="ignore"):
            total = np.bincount(self.segment, values * self.length, count)
            return total / np.bincount(self.segment, self.length, count)


@dataclass(frozen=True)
class Sections:
    """For each item of a graph's path, the point midway between the edges, and how far along.

    `clear` is (2, chains): the values of `travelled` between which a chain is clear of its nodes.
    """

    centred: Array
    travelled: Array
    clear: Array
    cuts: Cuts


def cross_sections(graph: Graph, cover: Bytes) -> Sections:
    """Find the vessel's edges from each point of each chain."""
    chains = graph.chains
    rough = smooth(graph.points[graph.path], chains, np.full(len(chains), 1.5 * FINEST_SCALE))
    travelled = np.cumsum(np.abs(chains.steps(rough)))
    tangents = chains.tangents(rough)
    normals = 1j * unit(tangents)
    limits = 1.5 * graph.radius[graph.path] + 2
    # On an exact diagonal, rays from the pixels themselves would all meet the stairs alike.
    origins = rough + tangents * ((chains.rank % 3 - 1) / 3)
    left, right = distance_to_edge(cover, origins, OUTWARDS * normals, limits)
    seen = (left + right > 0) & (tangents != 0)
    shift = np.where(seen, (right - left) / 2, 0)

    clear = _clear_stretch(graph, travelled)
    start, stop = clear[:, chains.owner]
    kept = np.flatnonzero(seen & (travelled >= start) & (travelled <= stop))
    groups = _in_groups(chains.owner[kept])
    steps = np.abs(tangents[kept])
    length = groups.total(steps)
    width, offset = (groups.total(x[kept] * steps) / length for x in (left + right, shift))
    rays = kept[groups.bounds[:-1, None] + (groups.sizes[:, None] * _RAYS).astype(int)]
    points = rough[rays] + normals[rays] * offset[:, None]
    cuts = Cuts(chains.owner[rays[:, 0]], length, width, points, normals[rays])
    return Sections(rough + normals * shift, travelled, clear, cuts)


def _clear_stretch(graph: Graph, travelled: Array) -> Array:
    """(2, chains): where each chain is clear of its junctions and of the hooks at free ends."""
    chains = graph.chains
    usual_radius = chains.total(graph.radius[graph.path]) / chains.sizes
    degree = graph.degree[graph.nodes]
    margin = np.where(degree == 1, 1.5 * usual_radius, 1.5 * graph.radius[graph.nodes]) + 1
    return travelled[chains.ends] - OUTWARDS * margin * (degree != 2)


def _in_groups(segment: Array) -> Runs:
    """Divide the items of each segment evenly into groups of about `CUT_SPAN`."""
    items = Runs.of_sizes(np.bincount(segment))
    groups = Runs.of_sizes((items.sizes + CUT_SPAN - 1) // CUT_SPAN)
    size, count = items.sizes[groups.owner], groups.sizes[groups.owner]
    return Runs(np.append(items.bounds[groups.owner] + groups.rank * size // count, len(segment)))
