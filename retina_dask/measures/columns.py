"""The declaration of every vessel measurement, for an image and for one segment.

In the formulas B is the vessel mask, R the visible field of view (FOV), L the length of a
centreline and C its chord.
"""

from dataclasses import replace

from retina_dask.basics.columns import Column

_LENGTH = "FOV diameters"
_WIDTH = "edge-to-edge width along the centreline's normal, junctions left out"
_CURVATURE = "(1/L) x integral of curvature squared"
_TURNS = "((n-1)/n) x (1/L) x sum(L_i/C_i - 1) over the n turns between inflections"

MICROMETRES = "_um"


def _in_both_units(*columns: Column) -> tuple[Column, ...]:
    """Lengths in FOV diameters, then their twins in micrometres."""
    twins = (
        replace(
            column,
            name=column.name + MICROMETRES,
            meaning=f"{column.meaning}; null unless a pixel size was given",
            unit="micrometres",
        )
        for column in columns
    )
    return (*columns, *twins)


MEASURE_COLUMNS: tuple[Column, ...] = (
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
        "minus the slope of log box count on log box side, for the mask: sides of 3, 6, 12 and "
        "24 pixels in a field of 540; each count is (2 x least + mean) / 3 over "
        "all grid offsets",
    ),
    *_in_both_units(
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
    ),
    Column(
        "tortuosity_distance",
        "float64",
        "How much longer vessels are than their chords: 1 when straight",
        "ratio",
        "L / C of each smoothed junction-free segment, weighted by length",
    ),
    Column(
        "tortuosity_curvature",
        "float64",
        "How sharply vessels bend: 0 when straight",
        "1 / FOV diameter^2",
        f"{_CURVATURE} for each segment, weighted by length",
    ),
    Column(
        "tortuosity_density",
        "float64",
        "How much vessels wind from side to side: 0 for a line or a single arc",
        "1 / FOV diameter",
        f"{_TURNS}, for each segment, weighted by length",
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
        "nodes with one segment, after pruning spurs",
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

SEGMENT_COLUMNS: tuple[Column, ...] = (
    Column("segment", "int64", "Number of the segment within its image, from 0"),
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
    *_in_both_units(
        Column("length", "float64", "Length of the smoothed centreline", _LENGTH, "L"),
        Column("chord", "float64", "Distance between the segment's ends", _LENGTH, "C"),
        Column("calibre_mean", "float64", "Mean width", _LENGTH, f"mean of the {_WIDTH}"),
    ),
    Column("tortuosity_distance", "float64", "Length over chord", "ratio", "L / C"),
    Column("tortuosity_curvature", "float64", "Bending", "1 / FOV diameter^2", _CURVATURE),
    Column("tortuosity_density", "float64", "Winding", "1 / FOV diameter", _TURNS),
)
