"""The declaration of every vessel measurement, for an image and for one segment.

In the formulas B is the vessel mask, R the visible field of view (FOV), L the length of a
centreline and C its chord.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from retina_dask.basics.columns import Column

_LENGTH = "FOV diameters"
_WIDTH = "edge-to-edge width along the centreline's normal, junctions left out"
_CURVATURE = "(1/L) x integral of curvature squared"
_TURNS = "((n-1)/n) x (1/L) x sum(L_i/C_i - 1) over the n turns between inflections"

_SHAPE = (
    "of each smoothed junction-free segment, capped at the image's 85th percentile and weighted by "
    "length, up to 0.08 of the field"
)
_KNUDTSON = (
    "the six widest {} in zone B, each at its trunk, joined widest with narrowest as "
    "{} x sqrt(a^2 + b^2) until one is left"
)
_ZONES = {"b": "0.5 to 1", "c": "0.5 to 2"}

MICROMETRES = "_um"
# Written by `python -m benchmarks measurements --only repeatability,dictionary`.
ICC_FILE = Path(__file__).with_name("icc.json")
_ICC: dict[str, float] = json.loads(ICC_FILE.read_bytes())


def part_name(name: str, kind: str = "", zone: str = "") -> str:
    """The column that has a measure for one kind of vessel, for one zone, or for both."""
    of_kind = f"{kind}_{name.removeprefix('vessel_')}" if kind else name
    return f"{of_kind}_zone_{zone}" if zone else of_kind


def _part(column: Column, kind: str, zone: str) -> Column:
    which = {"": "", "artery": ", for arteries", "vein": ", for veins"}[kind]
    where = (
        zone and f", in zone {zone.upper()} ({_ZONES[zone]} disc diameters from the disc's edge)"
    )
    name = part_name(column.name, kind, zone)
    return replace(column, name=name, meaning=column.meaning + which + where)


def _with_icc(*columns: Column) -> tuple[Column, ...]:
    return tuple(replace(column, icc=_ICC.get(column.name)) for column in columns)


def _in_micrometres(columns: Iterable[Column]) -> tuple[Column, ...]:
    return tuple(
        replace(
            column,
            name=column.name + MICROMETRES,
            unit="micrometres",
            formula=f"{column.name} x fov_diameter_um",
        )
        for column in columns
    )


_WHOLE = (
    Column(
        "vessel_density",
        "float64",
        "Share of the visible field that is vessel",
        "fraction",
        "area of B in R / area of R",
    ),
    Column(
        "length_density",
        "float64",
        "Length of vessel for each unit of visible area",
        "1 / FOV diameter",
        "total centreline length / area of R",
    ),
    Column(
        "fractal_dimension",
        "float64",
        "How fully the vessels fill the field: 1 for a line, 2 for a plane",
        "dimensionless",
        "minus the slope of log box count on log box side, for the mask: four sides that double, "
        "from 4 pixels in a field of 640; each count is (2 x least + mean) / 3 over "
        "all grid offsets",
    ),
    Column(
        "calibre_mean",
        "float64",
        "Mean vessel width",
        _LENGTH,
        f"mean, weighted by length, of the {_WIDTH}",
    ),
    Column(
        "calibre_median",
        "float64",
        "Median vessel width",
        _LENGTH,
        f"median, weighted by length, of the {_WIDTH}",
    ),
    Column(
        "calibre_p90",
        "float64",
        "Width of the larger vessels",
        _LENGTH,
        f"90th percentile, weighted by length, of the {_WIDTH}",
    ),
    Column(
        "vessel_length",
        "float64",
        "Total length of the vessels",
        _LENGTH,
        "sum of L over the segments",
    ),
    Column(
        "tortuosity_distance",
        "float64",
        "How much longer vessels are than their chords: 1 when straight",
        "ratio",
        f"mean L / C {_SHAPE}",
    ),
    Column(
        "tortuosity_curvature",
        "float64",
        "How sharply vessels bend: 0 when straight",
        "1 / FOV diameter^2",
        f"{_CURVATURE} {_SHAPE}",
    ),
    Column(
        "tortuosity_density",
        "float64",
        "How much vessels wind from side to side: 0 for a line or a single arc",
        "1 / FOV diameter",
        f"{_TURNS} {_SHAPE}",
    ),
    Column(
        "junction_count",
        "int64",
        "Places where three or more segments meet",
        "count",
        "after pruning spurs and merging junctions closer than a vessel width",
    ),
    Column(
        "bifurcation_count",
        "int64",
        "Junctions at which one vessel becomes two",
        "count",
        "junctions of exactly three segments",
    ),
    Column(
        "crossing_count",
        "int64",
        "Junctions at which vessels cross",
        "count",
        "junctions of four or more segments",
    ),
    Column(
        "endpoint_count",
        "int64",
        "Free ends of vessels, those at the rim included",
        "count",
        "nodes with one segment, after pruning spurs, bridging gaps and dropping specks",
    ),
    Column(
        "segment_count",
        "int64",
        "Stretches of vessel between junctions and ends",
        "count",
        "edges of the centreline graph",
    ),
    Column(
        "branching_angle",
        "float64",
        "Typical angle between the two daughters of a bifurcation",
        "degrees",
        "median over bifurcations of the smallest angle between two of the three segments",
    ),
)

_AROUND_THE_DISC = (
    Column(
        "crae",
        "float64",
        "Central retinal artery equivalent",
        _LENGTH,
        _KNUDTSON.format("arteries", 0.88),
    ),
    Column(
        "crve",
        "float64",
        "Central retinal vein equivalent",
        _LENGTH,
        _KNUDTSON.format("veins", 0.95),
    ),
    Column(
        "avr",
        "float64",
        "Artery-to-vein ratio",
        "ratio",
        "CRAE / CRVE, both from as many vessels as the scarcer kind has",
    ),
    Column(
        "arcade_angle",
        "float64",
        "Angle at the disc between the temporal arcades, if both and the fovea are in view",
        "degrees",
        "between the mean directions of the vessels above and below the fovea, at 0.4 to 0.9 of "
        "its distance, weighted by length x width^4",
    ),
)

# How the measurements were made, and why any is missing.
CIRCUMSTANCES = (
    Column(
        "equivalents_reason",
        "string",
        "Why crae, crve and avr are null: no_artery_vein, no_disc, zone_out_of_view, "
        "out_of_focus, too_few_arteries or too_few_veins",
    ),
    Column(
        "crae_vessels", "int64", "Arteries found for crae: six are wanted, four needed", "count"
    ),
    Column("crve_vessels", "int64", "Veins found for crve: six are wanted, four needed", "count"),
    *(
        Column(
            f"zone_{zone}_in_view",
            "float64",
            f"Share of zone {zone.upper()} in the field; under a half, its measures are null",
            "fraction",
        )
        for zone in _ZONES
    ),
    Column("calibre_source", "string", "What widths were taken from: photograph or mask"),
    Column("calibre_reason", "string", "Why the vessels have no widths: out_of_focus"),
    Column(
        "blur",
        "float64",
        "How blurred the vessels' edges are: about 0.001 when sharp",
        _LENGTH,
        "standard deviation of the Gaussian that best explains the vessels' profiles",
    ),
)

_BY_ZONE = ("vessel_density", "calibre_mean", "tortuosity_distance")
_BY_KIND = (
    *_BY_ZONE,
    "length_density",
    "fractal_dimension",
    "tortuosity_curvature",
    "tortuosity_density",
)
_PARTS = tuple(
    _part(column, kind, zone)
    for zone in ("", *_ZONES)
    for kind in ("", "artery", "vein")
    for column in _WHOLE
    if (kind or zone) and column.name in (_BY_ZONE if zone else _BY_KIND)
)

# The measures that suit most studies, and those of all vessels in the whole field.
MAIN_MEASURES = _with_icc(*_AROUND_THE_DISC, *_WHOLE)
MEASURE_COLUMNS = (*MAIN_MEASURES, *_with_icc(*_PARTS), *CIRCUMSTANCES)
_LENGTHS = [column for column in (*MAIN_MEASURES, *_PARTS) if column.unit == _LENGTH]
LENGTHS = tuple(column.name for column in _LENGTHS)
SCALE_COLUMNS = _with_icc(
    Column(
        "scale_source",
        "string",
        "What gave the micrometres: pixel_spacing (stated), disc_to_fovea (taken as 4,760) or "
        "disc_diameter (taken as 1,800)",
    ),
    Column("fov_diameter_um", "float64", "The field's diameter on the retina", "micrometres"),
    *_in_micrometres(_LENGTHS),
)

_SIZES = (
    Column("length", "float64", "Length of the smoothed centreline", _LENGTH, "L"),
    Column("chord", "float64", "Distance between the segment's ends", _LENGTH, "C"),
    Column("calibre_mean", "float64", "Mean width", _LENGTH, f"mean of the {_WIDTH}"),
)
SEGMENT_COLUMNS: tuple[Column, ...] = (
    Column("segment", "int64", "Number of the segment within its image, from 0"),
    Column("kind", "string", "artery or vein, as most of the segment is; null if neither"),
    Column(
        "zone",
        "string",
        "Where the segment's middle is: disc; A, B or C, up to 0.5, 1 or 2 disc diameters from the "
        "disc's edge; or beyond. Measures of zone C take in B as well",
    ),
    *(
        column
        for end in ("start", "end")
        for column in (
            Column(f"{end}_node", "int64", f"Number of the node at the segment's {end}"),
            Column(
                f"{end}_degree",
                "int64",
                f"Segments that meet at the {end}: 1 a free end, 3 a bifurcation, 4 a crossing",
                "count",
            ),
            Column(f"{end}_y", "float64", f"Row of the {end} in the photograph", "pixels"),
            Column(f"{end}_x", "float64", f"Column of the {end} in the photograph", "pixels"),
        )
    ),
    *_SIZES,
    *_in_micrometres(_SIZES),
    Column("calibre_source", "string", "What the width was taken from: photograph or mask"),
    Column("tortuosity_distance", "float64", "Length over chord", "ratio", "L / C"),
    Column("tortuosity_curvature", "float64", "Bending", "1 / FOV diameter^2", _CURVATURE),
    Column("tortuosity_density", "float64", "Winding", "1 / FOV diameter", _TURNS),
)
