"""The vessels of one region as a network, on which every measurement is built."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.measures.cuts import Cuts, Sections, cross_sections
from retina_dask.measures.eye import within_region
from retina_dask.measures.graph import Graph, skeleton_graph
from retina_dask.measures.pinholes import pinholes
from retina_dask.measures.segments import Segments, trace_segments

# The empty border that the arrays of a network have on every side.
BORDER = 1
CORNER = BORDER * (1 + 1j)
# The cover, out of 255, below which a resampled speck is not traced.
FAINTEST = 32
# Tracing a little more than the outline holds keeps the thin links that resampling has weakened.
_TRACED = 0.42


@dataclass(frozen=True)
class Network:
    """The vessels in a region. Positions count from the corner of the border.

    `cover` is the share of each pixel that is vessel, 0 to 255, and `vessel` the mask
    that was traced.
    """

    cover: Bytes
    vessel: Mask
    graph: Graph
    resampled: bool
    pixel: float

    @cached_property
    def sections(self) -> Sections:
        """The centreline is that of whole pixels, so that its bends do not depend on resampling."""
        found = cross_sections(self.graph, self.cover)
        if not self.resampled:
            return found
        whole = self.vessel.view(np.uint8) * np.uint8(255)
        return replace(cross_sections(self.graph, whole), cuts=found.cuts)

    @cached_property
    def segments(self) -> Segments:
        return trace_segments(self.graph, self.sections, self.cover, self.pixel)

    @cached_property
    def cuts(self) -> Cuts:
        """The cuts, at the positions that they have without the border."""
        return replace(self.sections.cuts, points=self.sections.cuts.points - CORNER)


def trace_network(mask: Mask | Bytes, region: Mask, pixel: float = 1) -> Network:
    """Trace the vessels inside `region`: the field of view, or any zone of it.

    `mask` and `pixel` are as in `Eye`.
    """
    cover = np.pad(within_region(mask, region), BORDER)
    vessel = cover > 0 if mask.dtype == bool else above_share(cover, _TRACED)
    holes = pinholes(vessel)
    vessel.ravel()[holes], cover.ravel()[holes] = True, 255
    graph = skeleton_graph(vessel)
    return Network(cover, vessel, graph, mask.dtype != bool, pixel)


def above_share(cover: Bytes, share: float) -> Mask:
    """Above a share of the local peak, which keeps vessels that are thinner than half a pixel."""
    peak = cv2.dilate(cover, np.ones((3, 3), np.uint8))
    return (cover > cv2.convertScaleAbs(peak, alpha=share)) & (peak >= FAINTEST)
