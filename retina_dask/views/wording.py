"""Numbers and names as a reader of the report or the review page sees them."""

import math
from collections.abc import Container, Iterable

import jinja2

from retina_dask.cohort.outliers import OUTLIER_MEASURES
from retina_dask.measures.columns import MICROMETRES

# What both pages show first.
KEY_MEASURES = OUTLIER_MEASURES
KEY_QUALITIES = ("sharpness", "vessel_contrast", "vessel_coverage")

_TITLES = {
    "crae": "CRAE",
    "crve": "CRVE",
    "avr": "AVR",
    "calibre_mean": "Mean calibre",
    "calibre_median": "Median calibre",
    "calibre_p90": "Calibre, 90th percentile",
    "tortuosity_distance": "Tortuosity",
    "tortuosity_curvature": "Tortuosity by curvature",
    "fov_fit": "Fit of the field's circle",
    "fov_diameter": "Diameter of the field",
    "fov_estimated": "Field estimated",
    "not_fundus": "Not a fundus",
    "uncertain_fov": "Uncertain field",
}
# A unit as it follows a number. One that is not here is written out.
_UNITS = {
    "micrometres": "\N{MICRO SIGN}m",
    **dict.fromkeys(("ratio", "fraction", "dimensionless", "count"), ""),
}


def title(name: str) -> str:
    """A column or flag in words."""
    name = name.removesuffix(MICROMETRES)
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def unit(declared: str) -> str:
    return _UNITS.get(declared, declared)


def in_best_unit(names: Iterable[str], filled: Container[str]) -> list[str]:
    """Those of `names` that are among the `filled` columns, in micrometres where that is."""
    chosen = (name + MICROMETRES if name + MICROMETRES in filled else name for name in names)
    return [name for name in chosen if name in filled]


def with_micrometres(names: Iterable[str], columns: Container[str]) -> list[str]:
    """The `columns` from which `in_best_unit` chooses."""
    return [one for name in names for one in (name, name + MICROMETRES) if one in columns]


def figure(value: float | None) -> str:
    """Three significant figures, or four near 1, where ratios differ in the last."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if abs(value) >= 99.95 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:#.4g}" if 1 <= abs(value) < 2 else f"{value:#.3g}"


def percent(part: float, whole: float) -> str:
    """A share that never rounds to none or all unless it is."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "<0.1%" if share < 0.1 else ">99.9%"
    return f"{share:.1f}%".replace(".0%", "%")


def counted(count: int, one: str, several: str = "") -> str:
    """Such as "1 person" and "1,200 photographs"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def template(name: str) -> jinja2.Template:
    """A page of `templates/`, in which whatever is filled in stays text."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("retina_dask.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"words": title, "unit": unit, "figure": figure, "of": percent}
    pages.filters |= {"counted": counted, "commas": "{:,}".format}
    return pages.get_template(name)
