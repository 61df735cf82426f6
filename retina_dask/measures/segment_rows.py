"""One eye's rows for the table of vessel segments."""

import math

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Row
from retina_dask.imaging.landmarks import ZONE_B, ZONE_C
from retina_dask.imaging.placement import Placement
from retina_dask.measures.columns import MICROMETRES, SEGMENT_COLUMNS
from retina_dask.measures.eye import Eye
from retina_dask.measures.network import CORNER
from retina_dask.measures.summary import as_value, tortuosities
from retina_dask.measures.survey import survey

_ZONE_EDGES = [0.5, *ZONE_B, ZONE_C[1]]
_ZONE_NAMES = np.array(["disc", "A", "B", "C", "beyond"])
_KIND_NAMES = np.array([None, "artery", "vein"])


def measure_segments(eye: Eye, placement: Placement, field_um: float | None = None) -> list[Row]:
    """The `SEGMENT_COLUMNS` of each segment. `field_um` is the field's diameter."""
    seen = survey(eye)
    graph, segments = seen.network.graph, seen.network.segments
    chains, count = graph.chains, len(graph.chains)
    line = graph.points[graph.path] - CORNER
    found: dict[str, Array] = {
        "segment": np.arange(count),
        "kind": _KIND_NAMES[np.sign(chains.total(eye.kind_at(line))).astype(int)],
        "zone": np.full(count, None),
        "calibre_source": np.full(count, seen.source),
    }
    if eye.disc is not None:
        middle = line[chains.ends.sum(axis=0) // 2]
        found["zone"] = _ZONE_NAMES[np.digitize(eye.radii(middle), _ZONE_EDGES)]

    ends, numbers = segments.ends - CORNER, np.unique(graph.nodes, return_inverse=True)[1]
    for side, end in enumerate(("start", "end")):
        found[f"{end}_node"] = numbers.reshape(2, -1)[side]
        found[f"{end}_degree"] = graph.degree[graph.nodes[side]]
        found[f"{end}_y"], found[f"{end}_x"] = placement.point_to_photograph(
            ends[side].imag, ends[side].real
        )
    calibre = seen.cuts.mean_by_segment(seen.cuts.width, count) * (1 if seen.in_focus else math.nan)
    sizes = {"length": segments.length, "chord": segments.chord, "calibre_mean": calibre}
    for name, pixels in sizes.items():
        found[name] = pixels / eye.diameter
        found[name + MICROMETRES] = found[name] * (field_um or math.nan)
    found |= tortuosities(seen.network, eye.diameter)

    lists = [[as_value(x, c) for x in found[c.name].tolist()] for c in SEGMENT_COLUMNS]
    names = [column.name for column in SEGMENT_COLUMNS]
    return [dict(zip(names, values, strict=True)) for values in zip(*lists, strict=True)]
