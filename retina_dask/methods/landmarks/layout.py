"""What the places of the disc and the fovea say of a photograph. Positions are those of `looks`."""

from typing import NamedTuple

from retina_dask.imaging.landmarks import Landmarks

# The disc is the centre of a field within about one disc diameter. A field aimed between the two
# landmarks counts as a macular one, as it does in screening. Both are shares of the span.
_ON_DISC, _ON_MACULA = 0.4, 0.65
# The cosine of the steepest line from fovea to disc that still has a left and a right.
_LEVEL = 0.6


class Found(NamedTuple):
    """Landmarks on the grid, the eye's side, the kind of field, and why a landmark is missing."""

    landmarks: Landmarks
    laterality: str | None
    field: str | None
    reasons: tuple[str, ...]


def side_of(axis: complex | None) -> str | None:
    """`L` or `R`, from the way from disc to fovea: a right eye's disc is on the right."""
    if not axis or abs(axis.real) < _LEVEL * abs(axis):
        return None
    return "R" if axis.real < 0 else "L"


def field_of(
    disc: complex | None, fovea: complex | None, axis: complex | None, span: float
) -> str | None:
    """What the field is centred on. `axis` stands in for a landmark that was not seen."""
    if axis and disc is not None and fovea is None:
        fovea = disc + axis
    elif axis and fovea is not None and disc is None:
        disc = fovea - axis
    if disc is not None and abs(disc) < _ON_DISC * span:
        return "disc"
    if fovea is not None and abs(fovea) < _ON_MACULA * span:
        return "macula"
    return None if disc is None or fovea is None else "other"
