"""The vessels of one region as a network, on which every measurement is built."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.measures.cuts import Cuts, Sections, cross_sections
from retina_dask.measures.graph import Graph, skeleton_graph
from retina_dask.measures.segments import Segments, trace_segments
from retina_dask.measures.skeleton import thin

# The empty border that the arrays of a network have on every side.
BORDER = 1
CORNER = BORDER * (1 + 1j)
# The longest gap that is bridged, as a share of the field's diameter.
GAP = 0.022
# The cover, out of 255, below which a resampled speck is not traced.
FAINTEST = 32


@dataclass(frozen=True)
class Network:
    """The vessels in a region. Positions count from the corner of the border.

    `cover` is the share of each pixel that is vessel, 0 to 255, and `vessel` the mask
    that was traced.
    """

    cover: Bytes
    vessel: Mask
    graph: Graph
    sections: Sections

    @cached_property
    def segments(self) -> Segments:
        return trace_segments(self.graph, self.sections, self.cover)

    @cached_property
    def cuts(self) -> Cuts:
        """The cuts, at the positions that they have without the border."""
        return replace(self.sections.cuts, points=self.sections.cuts.points - CORNER)


def trace_network(mask: Mask | Bytes, region: Mask, diameter: float | None = None) -> Network:
    """Trace the vessels inside `region`: the field of view, or any zone of it.

    `mask` is boolean or, if it was resampled, the share of each pixel that is vessel, 0 to 255.
    `diameter` is the field's, if the field does not fill the mask.
    """
    shares: Array = mask * np.uint8(255) if mask.dtype == bool else mask
    cover = np.pad(np.multiply(shares, region, order="C"), BORDER)
    vessel = traced(cover, mask.dtype == bool)
    depth = np.asarray(cv2.distanceTransform(vessel.view(np.uint8), cv2.DIST_L2, 5), np.float32)
    graph = skeleton_graph(thin(vessel), depth, GAP * (diameter or max(mask.shape)))
    return Network(cover, vessel, graph, cross_sections(graph, cover))


def traced(cover: Bytes, whole_pixels: bool) -> Mask:
    """The pixels that count as vessel."""
    if whole_pixels:
        return cover > 0
    # A share of the local peak, not of 255, keeps vessels that are thinner than half a pixel.
    peak = cv2.dilate(cover, np.ones((3, 3), np.uint8))
    return (cover > peak // 5 * 2) & (peak >= FAINTEST)
