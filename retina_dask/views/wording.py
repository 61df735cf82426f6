"""Numbers, names and messages as a reader of the report sees them."""

import math
import re
from collections.abc import Iterable

from retina_dask.basics.urls import is_url

_PATH = re.compile(r"""(?<![^\s'"(])(?:[\w+.-]+://|/)[^\s'"]*/[^\s'",;]*""")
_TITLES = {
    "calibre_mean": "Mean calibre",
    "calibre_median": "Median calibre",
    "calibre_p90": "Calibre, 90th percentile",
    "tortuosity_distance": "Tortuosity: length over chord",
    "tortuosity_curvature": "Tortuosity: curvature",
    "fov_fit": "Fit of the field's circle",
    "fov_diameter": "Diameter of the field",
    "fov_estimated": "Field estimated",
    "not_fundus": "Not a fundus",
    "uncertain_fov": "Uncertain field",
}


def title(name: str) -> str:
    """A column or flag in words."""
    name = name.removesuffix("_um")
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def figure(value: float | None) -> str:
    """Three significant figures, or four near 1, where ratios differ in the last."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:#.4g}" if 1 <= abs(value) < 2 else f"{value:#.3g}"


def percent(part: float, whole: float) -> str:
    """A share that never rounds to none or all unless it is."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "<0.1%" if share < 0.1 else ">99.9%"
    return f"{share:.1f}%".replace(".0%", "%")


def short_name(text: str) -> str:
    """A whole path or URL as its last part, since folders name people and projects."""
    if is_url(text):
        text = text.partition("?")[0]
    elif not text.startswith("/"):
        return text
    return text.rstrip("/").rpartition("/")[2]


def without_folders(message: str, paths: Iterable[str | None] = ()) -> str:
    """A message with each path shortened. Those in `paths` may hold spaces."""
    for path in sorted(filter(None, paths), key=len, reverse=True):
        message = message.replace(path, short_name(path))
    return _PATH.sub(lambda found: short_name(found[0]), message)
