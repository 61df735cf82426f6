"""The optic disc and the fovea."""

from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    """A position in pixels, whose centres are whole numbers."""

    y: float
    x: float


@dataclass(frozen=True)
class Landmarks:
    """Positions and lengths in the pixels of one array. What is out of view or unsure is None."""

    disc: Point | None = None
    disc_diameter: float | None = None
    fovea: Point | None = None
