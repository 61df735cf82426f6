"""The shape of each segment of the graph: its smooth centreline and its widths."""

from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.measures.curves import (
    FINEST_SCALE,
    bends,
    mean_squared_curvature,
    smooth,
    smooth_away_pixels,
    winding,
)
from retina_dask.measures.edges import distance_to_edge
from retina_dask.measures.graph import DIRECTION_SPAN, Graph
from retina_dask.measures.runs import OUTWARDS, Runs, unit

# A segment with fewer pixels than this clear of its nodes is too short to show a shape.
SHORTEST_SHAPE = 8
# Each width is the mean of this many neighbouring cross-sections.
WIDTH_SPAN = 15
# Where rays sample a vessel's tip, in radii from its axis.
_ACROSS_TIP = np.array([-0.9, -0.7, -0.2, 0.0, 0.2, 0.7, 0.9])


@dataclass(frozen=True)
class Widths:
    """Samples of the width: where, in which segment, and the length that each stands for."""

    points: Array
    segment: Array
    width: Array
    weight: Array


@dataclass(frozen=True)
class Segments:
    """One value for each chain of the graph, in pixels; NaN where it is too short to tell.

    `ends` and `directions`, which point from a node into the segment, are (2, segments).
    """

    ends: Array
    directions: Array
    length: Array
    calibre: Array
    squared_curvature: Array
    winding: Array
    widths: Widths

    @property
    def chord(self) -> Array:
        return np.abs(self.ends[1] - self.ends[0])


def trace_segments(graph: Graph, cover: Bytes) -> Segments:
    """Centre each chain between the vessel's edges, smooth it and carry it on to its nodes."""
    chains = graph.chains
    rough = smooth(graph.points[graph.path], chains, np.full(len(chains), 1.5 * FINEST_SCALE))
    travelled = np.cumsum(np.abs(chains.steps(rough)))
    clear_from, clear_to = _clear_stretch(graph, travelled)
    clear = (travelled >= clear_from[chains.owner]) & (travelled <= clear_to[chains.owner])
    centred, widths = _cross_sections(graph, cover, rough, clear)
    area = np.bincount(widths.segment, widths.width * widths.weight, len(chains))
    with np.errstate(invalid="ignore"):
        calibre = area / np.bincount(widths.segment, widths.weight, len(chains))

    # Until shown otherwise, a segment runs straight from node to node.
    ends = graph.points[graph.nodes]
    directions = unit(ends[::-1] - ends)
    length = np.maximum(np.abs(ends[1] - ends[0]), np.diff(travelled[chains.ends], axis=0)[0])
    squared_curvature, wound = np.full((2, len(chains)), np.nan)

    long = (clear_to - clear_from >= SHORTEST_SHAPE) & (calibre > 0)
    curves, stations = _even_stations(clear_from[long], clear_to[long])
    if len(curves):
        # Adding its number to each chain's distances keeps it apart from the next chain.
        stations += np.flatnonzero(long)[curves.owner]
        resampled = np.interp(stations, travelled + chains.owner, centred)
        line = smooth_away_pixels(resampled, curves)
        free = graph.degree[graph.nodes[:, long]] == 1
        ends[:, long], added = _carry_on(line, curves, cover, ends[:, long], free, calibre[long])
        directions[:, long] = unit(line[curves.inwards(DIRECTION_SPAN)] - line[curves.ends])
        length[long] = curves.total(np.abs(curves.steps(line))) + added.sum(axis=0)
        squared_curvature[long] = mean_squared_curvature(line, curves)
        wound[long] = winding(line, curves)
    return Segments(ends, directions, length, calibre, squared_curvature, wound, widths)


def _clear_stretch(graph: Graph, travelled: Array) -> Array:
    """(2, chains): where each chain is clear of its junctions and of the hooks at free ends."""
    chains = graph.chains
    usual_radius = chains.total(graph.radius[graph.path]) / chains.sizes
    degree = graph.degree[graph.nodes]
    margin = np.where(degree == 1, 1.5 * usual_radius, 1.5 * graph.radius[graph.nodes]) + 1
    return travelled[chains.ends] - OUTWARDS * margin * (degree != 2)


def _cross_sections(graph: Graph, cover: Bytes, rough: Array, clear: Mask) -> tuple[Array, Widths]:
    """Move the points midway between the edges, and give the widths of those that are clear."""
    tangents = graph.chains.tangents(rough)
    normals = 1j * unit(tangents)
    limits = 1.5 * graph.radius[graph.path] + 2
    # On an exact diagonal, rays from the pixels themselves would all meet the stairs alike.
    stagger = np.arange(len(rough)) - graph.chains.ends[0, graph.chains.owner]
    origins = rough + tangents * (stagger % 3 - 1) / 3
    left, right = distance_to_edge(cover, origins, OUTWARDS * normals, limits)
    seen = (left + right > 0) & (tangents != 0)
    centred = np.where(seen, rough + normals * (right - left) / 2, rough)
    kept = seen & clear
    segment, weight = graph.chains.owner[kept], np.abs(tangents[kept])
    return centred, Widths(
        centred[kept], segment, _local_mean((left + right)[kept], segment), weight
    )


def _local_mean(values: Array, segment: Array) -> Array:
    """Average along each segment, since a single cross-section is a whole number of pixels."""
    runs = Runs.of_sizes(np.bincount(segment))
    at = np.arange(len(values))
    start = np.maximum(at - WIDTH_SPAN // 2, runs.bounds[segment])
    stop = np.minimum(at + WIDTH_SPAN // 2 + 1, runs.bounds[segment + 1])
    total = np.concatenate([[0], np.cumsum(values)])
    return (total[stop] - total[start]) / (stop - start)


def _even_stations(start: Array, stop: Array) -> tuple[Runs, Array]:
    """Positions about a pixel apart from each `start` to its `stop`."""
    curves = Runs.of_sizes(np.ceil(stop - start) + 1)
    rank = np.arange(len(curves.owner)) - curves.ends[0, curves.owner]
    return curves, start[curves.owner] + rank * ((stop - start) / (curves.sizes - 1))[curves.owner]


def _carry_on(
    line: Array, curves: Runs, cover: Bytes, nodes: Array, free: Mask, calibre: Array
) -> tuple[Array, Array]:
    """Continue each curve, still bending, to its nodes: the new ends and the lengths added."""
    last = line[curves.ends]
    step = last - line[curves.inwards(1)]
    heading = unit(step)
    curvature = OUTWARDS * bends(line, curves)[curves.inwards(1)] / np.abs(step)
    added = np.maximum(((nodes - last) * heading.conj()).real, 0)
    radius = np.broadcast_to(calibre / 2, free.shape)[free]
    aim = heading[free] * np.exp(0.5j * curvature[free] * (added[free] + radius))
    tip = _distance_to_tip(cover, last[free], aim, radius, added[free] + 3 * radius + 3)
    added[free] = np.where(np.isnan(tip), added[free], tip)
    return last + added * heading * np.exp(0.5j * curvature * added), added


def _distance_to_tip(cover: Bytes, last: Array, aim: Array, radius: Array, limit: Array) -> Array:
    """A centreline ends at the centre of a rounded tip, but runs right up to a cut."""
    across = _ACROSS_TIP[:, None] * np.maximum(radius - 0.5, 0)
    reach = distance_to_edge(cover, last + 1j * aim * across, aim, limit)
    axial = np.abs(_ACROSS_TIP) < 0.5
    cap = np.sqrt(radius**2 - across**2)
    bulge, round_bulge = (x[axial].mean(axis=0) - x[~axial].mean(axis=0) for x in (reach, cap))
    # A thin tip has too few pixels to tell the two apart, and stays halfway between them.
    roundness = np.clip(0.5 + (bulge - round_bulge / 2) / np.maximum(round_bulge / 2, 0.6), 0, 1)
    return np.maximum(reach[axial].mean(axis=0) - roundness * radius, 0)
