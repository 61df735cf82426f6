"""The shape of each segment of the graph: its smooth centreline, and how that bends."""

from dataclasses import dataclass

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.measures.curves import bends, mean_squared_curvature, smooth_away_pixels, winding
from retina_dask.measures.cuts import Sections
from retina_dask.measures.edges import distance_to_edge
from retina_dask.measures.graph import DIRECTION_SPAN, Graph
from retina_dask.measures.runs import OUTWARDS, Runs, unit

# A segment with fewer pixels than this clear of its nodes is too short to show a shape.
SHORTEST_SHAPE = 8
# Where rays sample a vessel's tip, in radii from its axis.
_ACROSS_TIP = np.array([-0.9, -0.7, -0.2, 0.0, 0.2, 0.7, 0.9])


@dataclass(frozen=True)
class Segments:
    """One value for each chain of the graph, in pixels; NaN where it is too short to tell.

    `ends` and `directions`, which point from a node into the segment, are (2, segments).
    """

    ends: Array
    directions: Array
    length: Array
    squared_curvature: Array
    winding: Array

    @property
    def chord(self) -> Array:
        return np.abs(self.ends[1] - self.ends[0])


def trace_segments(graph: Graph, sections: Sections, cover: Bytes, pixel: float) -> Segments:
    """Smooth the line midway between each chain's edges, and carry it on to its nodes."""
    chains, travelled, (clear_from, clear_to) = graph.chains, sections.travelled, sections.clear
    calibre = sections.cuts.mean_by_segment(sections.cuts.width, len(chains))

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
        resampled = np.interp(stations, travelled + chains.owner, sections.centred)
        line = smooth_away_pixels(resampled, curves, pixel)
        free = graph.degree[graph.nodes[:, long]] == 1
        ends[:, long], added = _carry_on(line, curves, cover, ends[:, long], free, calibre[long])
        directions[:, long] = unit(line[curves.inwards(DIRECTION_SPAN)] - line[curves.ends])
        length[long] = curves.total(np.abs(curves.steps(line))) + added.sum(axis=0)
        squared_curvature[long] = mean_squared_curvature(line, curves)
        wound[long] = winding(line, curves)
    return Segments(ends, directions, length, squared_curvature, wound)


def _even_stations(start: Array, stop: Array) -> tuple[Runs, Array]:
    """Positions about a pixel apart from each `start` to its `stop`."""
    curves = Runs.of_sizes(np.ceil(stop - start) + 1)
    spacing = (stop - start) / (curves.sizes - 1)
    return curves, start[curves.owner] + curves.rank * spacing[curves.owner]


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
