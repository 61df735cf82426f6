"""One photograph's landmarks as a row, from what people gave and what the networks find.

Landmarks here are in the photograph's pixels.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from retina_dask.basics.columns import Row
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.imaging.placement import Placement
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.layout import Found, field_of, side_of

_PARTS = "disc", "outline", "fovea"


def landmark_row(
    placement: Placement,
    source: Callable[[Landmarks], Found] | Mapping[str, Any],
    stated: Landmarks,
    drawn: Landmarks | None = None,
    drawn_by: str = "manifest",
) -> Row:
    """`source` finds the rest on the grid or, with no photograph, is the row as it was before.

    A drawn disc comes before a stated centre, and a blank drawing says that there is no disc.
    """
    reasons = []
    for name, point in (("disc", stated.disc), ("fovea", stated.fovea)):
        if point and not point.within(placement.height, placement.width):
            stated = replace(stated, **{name: None})
            reasons.append(f"stated_{name}_outside")
    given = stated if drawn is None else replace(drawn, fovea=stated.fovea)
    if callable(source):
        found = source(given.on_grid(placement))
        seen = found.landmarks.on_photograph(placement)
    else:
        found = _without_photograph(placement, source, given)
        seen = found.landmarks
    # What was given is kept to the last digit, not taken to the grid and back.
    marks = replace(drawn or seen, fovea=given.fovea or seen.fovea)
    if drawn is None:
        marks = replace(marks, disc=given.disc or seen.disc)
        reasons += found.reasons
    else:
        reasons += ["disc_out_of_view"] * (drawn.disc is None)
        reasons += [reason for reason in found.reasons if reason.startswith("fovea")]
    if marks.disc or marks.fovea:
        reasons += ["side_unsure"] * (found.laterality is None)
        reasons += ["field_unsure"] * (found.field is None)
    disc_source = drawn_by if drawn else "manifest" if stated.disc else "image"
    return marks.row() | {
        "disc_source": disc_source if marks.disc else None,
        "fovea_source": "manifest" if stated.fovea else "image" if marks.fovea else None,
        "field": found.field,
        "image_laterality": found.laterality,
        "landmarks_reason": ";".join(reasons) or None,
    }


def _without_photograph(placement: Placement, before: Mapping[str, Any], given: Landmarks) -> Found:
    """What is given, over whatever the photograph showed when it was in reach."""
    marks = old = Landmarks.of_row(before)
    source = before.get("disc_source")
    outlined_here = source == "image" or (source == "manifest" and given.disc is not None)
    if given.disc_diameter or not outlined_here:
        marks = given
    fovea = old.fovea if before.get("fovea_source") == "image" else None
    marks = replace(marks, disc=given.disc or marks.disc, fovea=given.fovea or fovea)

    on_grid, side = marks.on_grid(placement), placement.side
    start, end = looks.positions_of(on_grid, side)
    axis = None if start is None or end is None else end - start
    size = (on_grid.disc_diameter or 0) / side
    span = abs(axis or looks.DISCS_PER_SPAN * size or looks.USUAL_SPAN)
    eye, field = side_of(axis), field_of(start, end, axis, span)
    seen = "image" in (source, before.get("fovea_source")) or source == "correction"
    if seen and (axis is None or marks == old):
        eye, field = before.get("image_laterality"), before.get("field") or field

    was = {text.partition("_")[0]: text for text in before.get("landmarks_reason", "").split(";")}
    has = marks.disc, marks.disc_diameter or not marks.disc, marks.fovea
    lacking = (part for part, there in zip(_PARTS, has, strict=True) if not there)
    return Found(marks, eye, field, tuple(was.get(p, f"{p}_no_photograph") for p in lacking))
