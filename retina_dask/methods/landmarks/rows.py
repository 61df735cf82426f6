"""One photograph's landmarks as a row, from what people gave and what the networks find."""

from collections.abc import Callable
from dataclasses import replace

from retina_dask.basics.columns import Row
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.imaging.placement import Placement
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.layout import Found, field_of, side_of

Find = Callable[[Landmarks], Found]


def landmark_row(
    placement: Placement,
    find: Find | None,
    stated: Landmarks,
    drawn: Landmarks | None = None,
    drawn_by: str = "manifest",
) -> Row:
    """`stated` and `drawn` are in the photograph's pixels. Without `find` there is no photograph.

    A drawn disc comes before a stated centre, and a blank drawing says that there is no disc.
    """
    reasons = []
    for name in ("disc", "fovea"):
        point = getattr(stated, name)
        if point and not point.within(placement.height, placement.width):
            stated = replace(stated, **{name: None})
            reasons.append(f"stated_{name}_outside")
    given = stated if drawn is None else replace(drawn, fovea=stated.fovea)
    on_grid = given.on_grid(placement)
    found = find(on_grid) if find else _from_given(on_grid, placement.side)
    seen = found.landmarks.on_photograph(placement)
    # What was given is kept to the last digit, not taken to the grid and back.
    marks = replace(seen, disc=given.disc or seen.disc, fovea=given.fovea or seen.fovea)
    missing = list(found.reasons)
    if drawn is not None:
        marks = replace(drawn, fovea=marks.fovea)
        missing = [reason for reason in missing if reason.startswith("fovea")]
        reasons += ["disc_out_of_view"] * (drawn.disc is None)
    reasons += missing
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


def _from_given(given: Landmarks, side: int) -> Found:
    disc, fovea = (looks.position_of_point(point, side) for point in (given.disc, given.fovea))
    axis = None if disc is None or fovea is None else fovea - disc
    span = abs(axis or looks.DISCS_PER_SPAN * (given.disc_diameter or 0) / side or looks.USUAL_SPAN)
    parts: dict[str, object] = {"disc": given.disc, "fovea": given.fovea}
    if given.disc:
        parts |= {"outline": given.disc_diameter}
    reasons = tuple(f"{name}_not_given" for name, part in parts.items() if part is None)
    return Found(given, side_of(axis), field_of(disc, fovea, axis, span), reasons)
