"""Every stored array, declared once."""

import msgspec


class Variable(msgspec.Struct, frozen=True):
    """An array with an `image` axis before `dims`. Stored values over `unit` are its true ones.

    `fill` stands where an image has no value; None is NaN. Arrays of zeros and ones take less space
    if their `bits` are gathered first.
    """

    name: str
    dims: tuple[str, ...]
    dtype: str
    fill: int | None
    meaning: str
    unit: int = 1
    bits: bool = False

    @property
    def unset(self) -> float:
        return float("nan") if self.fill is None else self.fill


def plane(name: str, meaning: str) -> Variable:
    """A map of zeros and ones on the working grid."""
    return Variable(name, ("y", "x"), "uint8", 255, meaning, bits=True)


def scale_variable(name: str, meaning: str) -> Variable:
    """One plane of the scale space."""
    return Variable(name, ("scale", "y", "x"), "float32", None, meaning)


PROBABILITY = Variable("probability", ("y", "x"), "uint8", 0, "Vessel probability", unit=255)
HALF_PROBABILITY = msgspec.structs.replace(PROBABILITY, dims=("half_y", "half_x"))
MASK = plane("mask", "1 for vessel, 0 for background")
ARTERY = plane("artery", "1 for artery, crossings included")
VEIN = plane("vein", "1 for vein, crossings included")
FOV = plane("fov", "1 inside the field of view, 0 outside")
RGB = Variable("rgb", ("y", "x", "channel"), "uint8", 0, "The photograph, filled outside the FOV")
LABEL = Variable("label", ("y", "x"), "int16", -1, "Share of the pixel labelled vessel", unit=255)
