"""A row's flags and grade, from its columns alone. What a row lacks is not held against it.

The limits on scores come from `benchmarks/grade.py`, which harms good photographs. A flag is raised
about where the measurements move as much as two photographs of one eye usually differ, and it
rejects at twice that, which one such pair in twenty reaches.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from retina_dask.basics.columns import Row
from retina_dask.imaging.columns import QUALITY_FLAGS

# The width of a field on the retina, from about 10 degrees to the widest cameras' 200.
_FIELD_MM = (3.0, 50.0)


class Limit(NamedTuple):
    """Past `usable` a score raises `flag`, and past `reject`, which lies further on, it rejects."""

    flag: str
    score: str
    usable: float
    reject: float


LIMITS = (
    Limit("few_vessels", "vessel_contrast", 0.08, 0.05),
    Limit("few_vessels", "vessel_coverage", 0.5, 0.35),
    Limit("blurred", "blur", 0.002, 0.0028),
    Limit("underexposed", "underexposed", 0.25, 0.6),
    Limit("overexposed", "overexposed", 0.13, 0.35),
    Limit("uneven_light", "evenness", 0.08, 0.03),
    Limit("low_resolution", "fov_diameter", 350, 250),
    # These three flag early, since a plain photograph has none of them.
    Limit("glare", "glare_share", 0.0015, 0.012),
    Limit("drawn_on", "drawn_share", 0.0005, 0.008),
    Limit("oval_field", "squash", 0.04, 0.17),
    # These lie just outside the range of good photographs.
    Limit("blurred", "sharpness", 0.48, 0.45),
    Limit("few_vessels", "vessel_density", 0.04, 0.02),
    Limit("uncertain_fov", "fov_fit", 0.6, 0.2),
    Limit("narrow_field", "disc_share", 0.26, 0.3),
    Limit("unfamiliar", "unfamiliarity", 3.0, 4.2),
)
# Of the flags in `picture_flags`, whether each rejects. Older versions wrote others there too,
# which `LIMITS` now decides.
_SEEN = {
    "not_fundus": True,
    "few_vessels": True,
    "partial_field": True,
    "enhanced": False,
    "fov_estimated": False,
}
# Reflections are harmless, like the sheen of a young retina, if vessels are seen in this share.
_CLEAR_COVERAGE = 0.6

_DERIVED = ("squash", "disc_share")
READS = (
    *(limit.score for limit in LIMITS if limit.score not in _DERIVED),
    *("picture_flags", "fov_aspect", "fov_count", "pixel_spacing_um", "disc_diameter_px"),
    *("laterality", "image_laterality", "landmarks_reason"),
)


def grade(row: Mapping[str, Any]) -> Row:
    """The values of `GRADE_COLUMNS`."""
    # NaN passes no limit.
    known = {name: math.nan if row.get(name) is None else row[name] for name in READS}
    known["squash"] = abs(math.log(known["fov_aspect"]))
    known["disc_share"] = known["disc_diameter_px"] / known["fov_diameter"]
    seen = (row.get("picture_flags") or "").split(";")
    rejects = {flag: _SEEN[flag] for flag in seen if flag in _SEEN}
    for flag, score, usable, reject in LIMITS:
        progress = (known[score] - usable) / (reject - usable)
        if progress > 0:
            rejects[flag] = rejects.get(flag, False) or progress > 1
    if "glare" in rejects and known["vessel_coverage"] < _CLEAR_COVERAGE:
        rejects["glare"] = True
    if known["fov_count"] > 1:
        rejects["several_fields"] = True
    if {"disc_unsure", "disc_out_of_view"} & {*(row.get("landmarks_reason") or "").split(";")}:
        rejects["no_disc"] = False
    if {known["laterality"], known["image_laterality"]} == {"L", "R"}:
        rejects["laterality_mismatch"] = False
    spacing = row.get("pixel_spacing_um")
    if spacing is not None and not is_possible_spacing(spacing, known["fov_diameter"]):
        rejects["impossible_scale"] = False
    faults = rejects.keys() - {"fov_estimated"}
    return {
        "quality_grade": "reject" if any(rejects.values()) else "usable" if faults else "good",
        "quality_flags": ";".join(flag for flag in QUALITY_FLAGS if flag in rejects) or None,
    }


def is_possible_spacing(pixel_spacing_um: float, fov_diameter: float) -> bool:
    """Whether pixels of this size make a field that fits in an eye."""
    return _FIELD_MM[0] <= pixel_spacing_um * fov_diameter / 1000 <= _FIELD_MM[1]
