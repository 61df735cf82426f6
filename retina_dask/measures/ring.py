"""The arteries and veins around zone B.

Each kind is traced by itself, so that a vessel stays whole where one of the other kind crosses it
or runs beside it.
"""

from dataclasses import dataclass, replace

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.imaging.landmarks import ZONE_B
from retina_dask.measures.cuts import Cuts
from retina_dask.measures.eye import Eye, within
from retina_dask.measures.gaps import GAP, bridged
from retina_dask.measures.graph import Graph
from retina_dask.measures.network import CORNER, trace_network
from retina_dask.measures.runs import Runs

# Vessels are traced this far inside the zone, in disc diameters, so that its edge cuts none.
_MARGIN = 0.3
# Each limb of a V reaches at least this far out from its point, in disc diameters.
_LIMB = 0.15
# A vessel's true width changes by about this share from cut to cut.
_UNEVENNESS = 0.05


@dataclass(frozen=True)
class Ring:
    """The vessels around zone B. `points` follow the graph's path; `kind` is 1 or -1 by chain."""

    graph: Graph
    points: Array
    radii: Array
    kind: Array
    cuts: Cuts

    def crosses(self, circles: Array) -> Mask:
        """(circles, chains): which chains cross each circle about the disc."""
        starts = self.graph.chains.bounds[:-1]
        inner, outer = (most.reduceat(self.radii, starts) for most in (np.minimum, np.maximum))
        return (inner <= circles[:, None]) & (circles[:, None] < outer)

    def line(self, chain: int) -> Array:
        """The points of a chain, from where it enters the zone to where it last leaves."""
        inside = np.flatnonzero((self.graph.chains.owner == chain) & within(self.radii, ZONE_B))
        return self.points[inside[0] : inside[-1] + 1] if len(inside) else self.points[:0]

    def widths(self, eye: Eye, width: Array, error: Array) -> Array:
        """Each chain's width in the zone, from the widths of the cuts and their relative errors.

        A chain with little or nothing clear of its junctions is judged by the mask's thickness.
        """
        cuts, graph, count = self.cuts, self.graph, len(self.kind)
        inside = within(eye.radii(cuts.points), ZONE_B).mean(axis=1)
        weight = cuts.length * np.maximum(inside, 0.1) / (1 + (error / _UNEVENNESS) ** 2)
        thickness = 2 * graph.chains.total(graph.radius[graph.path]) / graph.chains.sizes + 0.5
        thickness *= np.average(width / thickness[cuts.segment], weights=cuts.length * width**2)
        chains = np.concatenate([cuts.segment, np.arange(count)])
        return _middle_means(chains, np.r_[width, thickness], np.r_[weight, np.ones(count)])


def trace_ring(eye: Eye) -> Ring | None:
    """Trace both kinds at once, side by side in one array. None if there is nothing to trace."""
    window, ring = eye.ring((ZONE_B[0] - _MARGIN, ZONE_B[1] + _MARGIN / 3))
    if not ring.any():
        return None
    space = np.zeros((len(ring), int(2 * GAP * eye.diameter) + 4), np.uint8)
    artery, vein = (cover[window] * ring for cover in eye.covers.values())
    both = np.hstack([artery, space, vein])
    network = trace_network(both > 0 if eye.mask.dtype == bool else both, np.array(True))
    graph, apart = bridged(network.graph, eye.diameter), ring.shape[1] + space.shape[1]

    def on_grid(points: Array) -> Array:
        is_vein = points.real > apart - space.shape[1] / 2
        return points + complex(window[1].start, window[0].start) - is_vein * apart

    graph = graph.cut_at(
        _turning_points(eye.radii(on_grid(graph.points[graph.path])), graph.chains)
    )
    network = replace(network, graph=graph)
    if not len(network.cuts):
        return None
    points = on_grid(network.sections.centred - CORNER)
    cuts = replace(network.cuts, points=on_grid(network.cuts.points))
    is_vein = graph.points[graph.nodes[0]].real > apart - space.shape[1] / 2
    return Ring(graph, points, eye.radii(points), np.where(is_vein, -1, 1), cuts)


def _turning_points(radii: Array, chains: Runs) -> Array:
    """The items at which a chain turns back from the disc: two branches whose stem is not seen."""
    nearest = np.lexsort([radii, chains.owner])[chains.bounds[:-1]]
    return nearest[radii[chains.ends].min(axis=0) > radii[nearest] + _LIMB]


def _middle_means(group: Array, values: Array, weights: Array) -> Array:
    """For each group, the mean of the middle half of its weight."""
    order = np.lexsort([values, group])
    group, values, weights = group[order], values[order], weights[order]
    shares = weights / np.bincount(group, weights)[group]
    upper = shares.cumsum()
    upper -= (upper - shares)[np.searchsorted(group, group)]
    middle = upper.clip(0.25, 0.75) - (upper - shares).clip(0.25, 0.75)
    return np.bincount(group, 2 * middle * values)
