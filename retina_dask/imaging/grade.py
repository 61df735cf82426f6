"""A row's flags and grade, from its columns alone."""

# The width of a field on the retina, from about 10 degrees to the widest cameras' 200.
_FIELD_MM = (3.0, 50.0)


def is_possible_spacing(pixel_spacing_um: float, fov_diameter: float) -> bool:
    """Whether pixels of this size make a field that fits in an eye."""
    return _FIELD_MM[0] <= pixel_spacing_um * fov_diameter / 1000 <= _FIELD_MM[1]
