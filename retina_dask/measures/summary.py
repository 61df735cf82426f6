"""One eye's row of measurements."""

import math
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Column, Row, Value
from retina_dask.measures.arcades import arcade_angle
from retina_dask.measures.columns import MEASURE_COLUMNS, part_name
from retina_dask.measures.eye import ZONES, Eye, within
from retina_dask.measures.fractal import fractal_dimension
from retina_dask.measures.gaps import count_ends
from retina_dask.measures.network import Network, above_share
from retina_dask.measures.survey import LEAST_IN_VIEW, Survey, survey

_CAP = 0.85
# In FOV diameters. A longer segment counts for no more: whether it is one or two hangs on a twig.
_LONG = 0.08


def measure_mask(mask: Mask | Bytes, fov: Mask, diameter: float) -> Row:
    """The measurements that a mask alone gives; the arguments are those of `Eye`."""
    return measure_eye(Eye(mask, fov, diameter))


def measure_eye(eye: Eye) -> Row:
    """The `MEASURE_COLUMNS`."""
    seen = survey(eye)
    zones = {zone: eye.share_in_view(zone) for zone in eye.zones}
    visible = [zone for zone, share in zones.items() if share >= LEAST_IN_VIEW]
    found = dict(_densities(eye, visible)) | _equivalents(seen)
    found |= {f"zone_{zone}_in_view": share for zone, share in zones.items()}
    if seen.network.vessel.any():
        found |= _whole(seen) | _branching(seen.network) | dict(_parts(seen, visible))
    return {column.name: as_value(found.get(column.name), column) for column in MEASURE_COLUMNS}


def tortuosities(network: Network, diameter: float) -> dict[str, Array]:
    """Each segment's; NaN where it is too short to show a shape, or is a loop without a chord."""
    segments, nodes = network.segments, network.graph.nodes
    has_chord = np.isfinite(segments.winding) & (nodes[0] != nodes[1]) & (segments.chord > 1)
    chord = np.where(has_chord, segments.chord, np.nan)
    return {
        "tortuosity_distance": np.maximum(segments.length / chord, 1),
        "tortuosity_curvature": segments.squared_curvature * diameter**2,
        "tortuosity_density": segments.winding / segments.length * diameter,
    }


def as_value(found: Value, column: Column) -> Value:
    """A plain Python value of the column's type, or None for NaN."""
    if found is None or isinstance(found, str | bytes):
        return found
    if not math.isfinite(found):
        return None
    return int(found) if column.dtype == "int64" else float(found)


def _densities(eye: Eye, zones: list[str]) -> Iterator[tuple[str, Value]]:
    regions = {"": (np.s_[:, :], eye.fov)} | {zone: eye.zones[zone] for zone in zones}
    for zone, (window, region) in regions.items():
        if area := np.count_nonzero(region):
            for kind, cover in [("", eye.cover), *eye.covers.items()]:
                total = round(cv2.mean(cover[window], region.view(np.uint8))[0] * area)
                yield part_name("vessel_density", kind, zone), total / (255 * area)


def _whole(seen: Survey) -> Row:
    """What is measured over the whole field only."""
    eye, cuts = seen.eye, seen.cuts
    found: Row = {
        "vessel_length": seen.network.segments.length.sum() / eye.diameter,
        "arcade_angle": arcade_angle(eye, cuts),
        "endpoint_count": count_ends(seen.network.graph, eye.diameter),
        "blur": seen.blur,
    }
    for kind, cover in [("", eye.cover), *eye.covers.items()]:
        vessel = cover > 0 if eye.mask.dtype == bool else above_share(cover, 1 / 2)
        if vessel.any():
            found[part_name("fractal_dimension", kind)] = fractal_dimension(vessel, eye.diameter)
    if len(cuts):
        found["calibre_source"] = seen.source
        found["calibre_reason"] = None if seen.in_focus else "out_of_focus"
    if len(cuts) and seen.in_focus:
        quantiles = np.quantile(cuts.width, [0.5, 0.9], weights=cuts.length, method="inverted_cdf")
        found["calibre_median"], found["calibre_p90"] = quantiles / eye.diameter
    return found


def _parts(seen: Survey, zones: list[str]) -> Iterator[tuple[str, Value]]:
    """What is measured for each kind and zone. The whole network is traced, and then selected."""
    eye, cuts, length = seen.eye, seen.cuts, seen.network.segments.length
    everywhere = np.ones(cuts.points.shape, bool)
    kinds = {"": everywhere} | (
        {"artery": seen.kind > 0, "vein": seen.kind < 0} if eye.covers else {}
    )
    places = {"": everywhere} | {
        zone: within(eye.radii(cuts.points), ZONES[zone]) for zone in zones
    }
    parts = list(product(kinds, places))
    # (parts, cuts) and (parts, segments): how much of each one's length lies in each part.
    chosen = np.array([kinds[kind] & places[zone] for kind, zone in parts])
    of_cuts = np.einsum("pcr->pc", chosen, dtype=float) * (cuts.length / chosen.shape[2])
    of_segments = np.array(
        [np.bincount(cuts.segment, some, len(length)) for some in of_cuts], float
    )
    of_segments[0] = length  # Those too short for a cut count in the whole alone.

    vote = np.minimum(length, _LONG * eye.diameter)
    votes = of_segments * (vote / np.maximum(length, 1e-9))
    shapes = tortuosities(seen.network, eye.diameter)
    found = {name: _means(_capped(values, vote), votes) for name, values in shapes.items()}
    found["length_density"] = of_segments.sum(axis=1) * eye.diameter / np.count_nonzero(eye.fov)
    if seen.in_focus:
        found["calibre_mean"] = _means(cuts.width, of_cuts) / eye.diameter
    for name, values in found.items():
        yield from zip((part_name(name, *part) for part in parts), values, strict=True)


def _capped(values: Array, weights: Array) -> Array:
    """No value above the `_CAP` quantile of the weight, so that no hairpin outweighs the rest."""
    order = np.argsort(values)[: np.count_nonzero(np.isfinite(values))]
    reached = weights[order].cumsum()
    if not len(order):
        return values
    return np.minimum(values, values[order[np.searchsorted(reached, _CAP * reached[-1])]])


def _means(values: Array, weights: Array) -> Array:
    """The mean of the known values for each row of weights; NaN where they have no weight."""
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return weights[:, known] @ values[known] / weights[:, known].sum(axis=1)


def _equivalents(seen: Survey) -> Row:
    counts = {"crae_vessels": seen.count("artery"), "crve_vessels": seen.count("vein")}
    found: Row = {"equivalents_reason": seen.why_no_equivalents()}
    if seen.eye.covers and seen.eye.disc is not None:
        found |= counts
    if not found["equivalents_reason"]:
        (arteries, veins), fewer = seen.equivalents.values(), min(counts.values())
        found["crae"], found["crve"] = (k.width() / seen.eye.diameter for k in (arteries, veins))
        found["avr"] = arteries.width(fewer) / veins.width(fewer)
    return found


def _branching(network: Network) -> Row:
    degree = network.graph.degree
    arms = network.segments.directions.ravel()[network.graph.forks()]
    angles = np.abs(np.angle(arms * np.roll(arms, 1, axis=1).conj(), deg=True)).min(axis=1)
    return {
        "junction_count": (degree >= 3).sum(),
        "bifurcation_count": (degree == 3).sum(),
        "crossing_count": (degree >= 4).sum(),
        "segment_count": len(network.graph.chains),
        "branching_angle": np.median(angles) if len(angles) else math.nan,
    }
