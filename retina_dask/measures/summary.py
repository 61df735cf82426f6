"""One vessel mask on the working grid to rows of measurements."""

import math
from collections.abc import Mapping

import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Column, Row, Value
from retina_dask.imaging.placement import Placement
from retina_dask.measures.columns import MEASURE_COLUMNS, MICROMETRES, SEGMENT_COLUMNS
from retina_dask.measures.fractal import fractal_dimension
from retina_dask.measures.network import BORDER, Network, trace_network


def measure_mask(
    mask: Mask | Bytes, fov: Mask, diameter: float, pixel_um: float | None = None
) -> Row:
    """The `MEASURE_COLUMNS` of the vessels inside `fov`, which may be any region of the field.

    `mask` is boolean or, if it was resampled, the share of each pixel that is vessel, 0 to 255.
    `diameter` is the field's in pixels, and `pixel_um` the size of a pixel where it is known.
    """
    network = trace_network(mask, fov)
    found: dict[str, float] = {}
    area = np.count_nonzero(fov)
    if area:
        found["vessel_density"] = network.cover.sum(dtype=np.int64) / (255 * area)
    if network.vessel.any():
        total = network.segments.length.sum()
        found["length_density"] = total * diameter / area
        found["fractal_dimension"] = fractal_dimension(network.vessel, diameter)
        found |= _in_units({"vessel_length": total, **_calibres(network)}, diameter, pixel_um)
        for name, values in _tortuosities(network, diameter).items():
            found[name] = _weighted_mean(values, network.segments.length)
        found |= _branching(network)
    return {column.name: _value(found.get(column.name), column) for column in MEASURE_COLUMNS}


def measure_segments(
    mask: Mask | Bytes,
    fov: Mask,
    diameter: float,
    pixel_um: float | None = None,
    placement: Placement | None = None,
) -> list[Row]:
    """The `SEGMENT_COLUMNS` of each segment; positions are the photograph's, given `placement`."""
    network = trace_network(mask, fov)
    graph, segments = network.graph, network.segments
    ends = segments.ends - BORDER * (1 + 1j)
    if placement:
        y, x = placement.point_to_photograph(ends.imag, ends.real)
        ends = x + 1j * y
    numbers = np.unique(graph.nodes, return_inverse=True)[1].reshape(2, -1)
    sizes = {"length": segments.length, "chord": segments.chord, "calibre_mean": segments.calibre}
    found = {"segment": np.arange(len(graph.chains))}
    for side, end in enumerate(("start", "end")):
        found[f"{end}_node"] = numbers[side]
        found[f"{end}_degree"] = graph.degree[graph.nodes[side]]
        found[f"{end}_y"], found[f"{end}_x"] = ends[side].imag, ends[side].real
    found |= _in_units(sizes, diameter, pixel_um) | _tortuosities(network, diameter)
    lists = [[_value(x, column) for x in found[column.name].tolist()] for column in SEGMENT_COLUMNS]
    names = [column.name for column in SEGMENT_COLUMNS]
    return [dict(zip(names, values, strict=True)) for values in zip(*lists, strict=True)]


def _in_units(pixels: Mapping[str, Array], diameter: float, pixel_um: float | None) -> dict:
    """Lengths in FOV diameters and in micrometres."""
    return {
        name + suffix: length * factor
        for name, length in pixels.items()
        for suffix, factor in (("", 1 / diameter), (MICROMETRES, pixel_um or math.nan))
    }


def _calibres(network: Network) -> dict[str, Array]:
    widths = network.segments.widths
    if not len(widths.width):
        return {}
    quantiles = np.quantile(widths.width, [0.5, 0.9], weights=widths.weight, method="inverted_cdf")
    return {
        "calibre_mean": np.average(widths.width, weights=widths.weight),
        "calibre_median": quantiles[0],
        "calibre_p90": quantiles[1],
    }


def _tortuosities(network: Network, diameter: float) -> dict[str, Array]:
    """Each segment's; NaN where it is too short to show a shape, or is a loop without a chord."""
    segments, nodes = network.segments, network.graph.nodes
    has_chord = np.isfinite(segments.winding) & (nodes[0] != nodes[1]) & (segments.chord > 1)
    chord = np.where(has_chord, segments.chord, np.nan)
    return {
        "tortuosity_distance": np.maximum(segments.length / chord, 1),
        "tortuosity_curvature": segments.squared_curvature * diameter**2,
        "tortuosity_density": segments.winding / segments.length * diameter,
    }


def _branching(network: Network) -> dict[str, float]:
    degree = network.graph.degree
    arms = network.segments.directions.ravel()[network.graph.forks()]
    angles = np.abs(np.angle(arms * np.roll(arms, 1, axis=1).conj(), deg=True)).min(axis=1)
    return {
        "junction_count": (degree >= 3).sum(),
        "bifurcation_count": (degree == 3).sum(),
        "crossing_count": (degree >= 4).sum(),
        "endpoint_count": (degree == 1).sum(),
        "segment_count": len(network.graph.chains),
        "branching_angle": np.median(angles) if len(angles) else math.nan,
    }


def _weighted_mean(values: Array, weights: Array) -> float:
    known = np.isfinite(values)
    return np.average(values[known], weights=weights[known]) if known.any() else math.nan


def _value(number: float | None, column: Column) -> Value:
    if number is None or not math.isfinite(number):
        return None
    return int(number) if column.dtype == "int64" else float(number)
