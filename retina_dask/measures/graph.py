"""A skeleton as a graph: chains of pixels between free ends and junctions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.measures.runs import Runs, unit
from retina_dask.measures.skeleton import depths, thin

# Pixels allowed, beyond the vessel's own width, for the roughness of a drawn edge.
SLACK = 2.0
# The direction in which a segment leaves a node is taken over this many pixels.
DIRECTION_SPAN = 16
SHARPEST_CROSSING = np.radians(25)
# A vessel that bends by more than this at a junction is not taken to pass through it.
GREATEST_KINK = np.radians(20)


@dataclass(frozen=True)
class Graph:
    """Vertices at `points`, each `radius` from the vessel's edge, strung into chains.

    `path` lists the vertices of each of the `chains`. A chain ends at a free end (degree 1) or a
    junction (degree 3 or more), unless it is a ring.
    """

    points: Array
    radius: Array
    degree: Array
    path: Array
    chains: Runs

    @cached_property
    def nodes(self) -> Array:
        """(2, chains): the vertices at which each chain starts and ends."""
        return self.path[self.chains.ends]

    @cached_property
    def lengths(self) -> Array:
        """The length of each chain in raw pixel steps."""
        return self.chains.total(np.abs(self.chains.steps(self.points[self.path])))

    def forks(self) -> Array:
        """(bifurcations, 3): the arms of each, as positions in the flattened `nodes`."""
        arms = np.flatnonzero(self.degree[self.nodes] == 3)
        return arms[np.argsort(self.nodes.ravel()[arms], kind="stable")].reshape(-1, 3)

    def cut_at(self, items: Array) -> "Graph":
        """With chains divided at these items of the path, none of which ends a chain."""
        path = np.insert(self.path, items, self.path[items])
        bounds = self.chains.bounds + np.searchsorted(items, self.chains.bounds)
        bounds = np.sort(np.concatenate([bounds, items + 1 + np.arange(len(items))]))
        return replace(self, path=path, chains=Runs(bounds))

    def links(self, chosen: Mask) -> Array:
        """(links, 2): the pairs of neighbouring vertices along the chosen chains."""
        first = np.flatnonzero(chosen[self.chains.owner] & self.chains.have_next())
        return np.column_stack([self.path[first], self.path[first + 1]])


def skeleton_graph(mask: Mask) -> Graph:
    """The graph of a mask with an empty border, without spurs and with close junctions merged."""
    skeleton = thin(mask)
    pixels = np.flatnonzero(skeleton)
    y, x = np.divmod(pixels, skeleton.shape[1])
    graph = connect(x + 1j * y, depths(mask, pixels) - 0.5, _neighbours(skeleton, pixels))
    for _ in range(2):  # Merging can leave a loop, and dropping that can leave a short chain.
        graph = _prune(graph)
        graph = _merge(graph, _within_a_junction(graph))
    return _merge(graph, _shared_by_crossing(graph))


def _neighbours(skeleton: Mask, pixels: Array) -> Array:
    """Pairs of touching pixels. A diagonal counts only where no two straight steps replace it."""
    width = skeleton.shape[1]
    west, east, south_west, south, south_east = (
        skeleton.ravel()[pixels + step] for step in (-1, 1, width - 1, width, width + 1)
    )
    linked = {
        1: east,
        width: south,
        width - 1: south_west & ~south & ~west,
        width + 1: south_east & ~south & ~east,
    }
    first = np.concatenate([np.flatnonzero(present) for present in linked.values()])
    second = np.concatenate([pixels[present] + step for step, present in linked.items()])
    return np.column_stack([first, np.searchsorted(pixels, second)])


def connect(points: Array, radius: Array, links: Array) -> Graph:
    ends = links.ravel()
    degree = np.bincount(ends, minlength=len(points))
    path, bounds = np.empty(len(ends), np.int64), np.zeros(len(links) + 1, np.int64)
    count = _follow(ends, degree, np.zeros_like(degree), np.zeros(len(links), bool), path, bounds)
    return Graph(points, radius, degree, path[: bounds[count]], Runs(bounds[: count + 1]))


def _prune(graph: Graph) -> Graph:
    """Drop branches and specks shorter than the vessel is wide, and loops around pinholes."""
    width = 2 * graph.radius[graph.nodes].max(axis=0) + SLACK
    spur = (graph.degree[graph.nodes] == 1).any(axis=0) & (graph.lengths < width)
    pinhole = (graph.nodes[0] == graph.nodes[1]) & (graph.lengths < np.pi * width)
    kept = ~(spur | pinhole)
    return graph if kept.all() else connect(graph.points, graph.radius, graph.links(kept))


def _merge(graph: Graph, short: Mask) -> Graph:
    """Shrink the `short` chains to nothing, making one node of the junctions that they join."""
    if not short.any():
        return graph
    group = np.arange(len(graph.points))
    _unite(group, graph.nodes[0, short], graph.nodes[1, short])

    size = np.maximum(np.bincount(group, minlength=len(group)), 1)
    centres = np.zeros_like(graph.points)
    np.add.at(centres, group, graph.points)
    centres /= size
    reach = np.zeros(len(group))
    np.maximum.at(reach, group, graph.radius + np.abs(graph.points - centres[group]))
    return connect(centres, reach, replace(graph, path=group[graph.path]).links(~short))


def _within_a_junction(graph: Graph) -> Mask:
    """The chains between junctions that are closer than the vessel is wide there."""
    between_junctions = (graph.degree[graph.nodes] > 2).all(axis=0)
    return between_junctions & (graph.lengths < graph.radius[graph.nodes].sum(axis=0) + SLACK)


def _shared_by_crossing(graph: Graph) -> Mask:
    """The chains along which two vessels overlap as they cross at a sharp angle.

    Such a chain forks at both ends, and each arm carries straight on as an arm of the other fork.
    """
    chains, forks = graph.chains, graph.forks()
    skipped = np.minimum(2 * graph.radius[graph.nodes].astype(int) + 3, (chains.sizes - 1) // 3)
    near = chains.inwards(skipped)
    far = chains.inwards(skipped + DIRECTION_SPAN)
    heading = unit(graph.points[graph.path[far]] - graph.points[graph.path[near]]).ravel()

    others = np.zeros((2, heading.size), complex)
    others[:, forks] = heading[[np.roll(forks, 1, axis=1), np.roll(forks, 2, axis=1)]]
    here, there = others.reshape(2, 2, -1).swapaxes(0, 1)
    kink = np.minimum(*(np.abs(here + arms).max(axis=0) for arms in (there, there[::-1])))
    half_sine = (np.abs(here[0] - here[1]) + np.abs(there[0] - there[1])) / 4
    width = graph.radius[graph.nodes].sum(axis=0) + SLACK
    overlap = width / np.maximum(half_sine, np.sin(SHARPEST_CROSSING / 2))
    forked = (graph.degree[graph.nodes] == 3).all(axis=0) & (graph.nodes[0] != graph.nodes[1])
    return forked & (kink < GREATEST_KINK) & (graph.lengths < overlap)


@kernel
def _follow(ends: Array, degree: Array, pair: Array, used: Mask, path: Array, bounds: Array) -> int:
    """Walk links into chains and return their number. Link `i` has `ends[2i]` and `ends[2i+1]`."""
    for end in range(len(ends)):
        pair[ends[end]] ^= end  # At a vertex of two links, either end then gives the other.
    count = filled = 0
    for rings in range(2):
        for start in range(len(ends)):
            if used[start >> 1] or (degree[ends[start]] == 2 and not rings):
                continue
            path[filled] = ends[start]
            filled += 1
            end = start
            while not used[end >> 1]:
                used[end >> 1] = True
                vertex = ends[end ^ 1]
                path[filled] = vertex
                filled += 1
                if degree[vertex] == 2:
                    end = pair[vertex] ^ end ^ 1
            count += 1
            bounds[count] = filled
    return count


@kernel
def _unite(group: Array, first: Array, second: Array) -> None:
    """Union-find: each vertex ends with the lowest number among those joined to it."""
    for i in range(len(first)):
        a, b = first[i], second[i]
        while group[a] != group[b]:
            if group[a] < group[b]:
                a, b = b, a
            above = group[a]
            group[a] = group[b]
            a = above
    for vertex in range(len(group)):
        group[vertex] = group[group[vertex]]
