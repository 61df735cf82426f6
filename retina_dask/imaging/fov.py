"""The field of view (FOV): the disc of retina that a photograph shows.

A thumbnail gives the circle and any straight edges that cut it. The rim is then located along
rays in the photograph itself.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.imaging.circle import (
    Circle,
    as_contour,
    as_points,
    consensus_circle,
    enclosing_circle,
    polish,
)
from retina_dask.imaging.flattened import flattened_field
from retina_dask.imaging.outline import (
    Outline,
    find_outline,
    in_frame,
    off_the_box,
    pixels_at,
)
from retina_dask.imaging.pixels import largest_channel
from retina_dask.imaging.placement import Placement

# No vessel can be made out in a field of fewer pixels across.
MIN_DIAMETER = 32
_MAX_ELONGATION = 10
_RAYS = np.exp(2j * np.pi * (np.arange(256) + 0.5) / 256)
# The rim is sought this many thumbnail pixels to either side of where the thumbnail puts it.
_REACH = 3.0
# The mask may pass its circle by this factor, which leaves out a camera's orientation notch.
_OVERHANG = 1.008
# A vessel outside the mask is lost, so the mask errs outwards, to the foot of the rim's slope:
# by this share of the radius, up to so many pixels. On a pale surround it errs inwards.
_MARGIN_SHARE, _MAX_MARGIN = 0.0045, 1.2


@dataclass(frozen=True)
class Field:
    """The field of view (FOV) in the pixels of one array: its visible part and its fitted circle.

    Pixel centres are whole numbers. `fit` runs from 0 (no circle seen) to 1 (a clean one).
    `aspect` is an oval's width over its height, and `count` how many fields the picture shows.
    """

    mask: Mask
    centre_y: float
    centre_x: float
    diameter: float
    fit: float = 1.0
    aspect: float = 1.0
    count: int = 1

    def row(self) -> Row:
        """The values of `FIELD_COLUMNS`."""
        return {"fov_fit": float(self.fit), "fov_aspect": self.aspect, "fov_count": self.count}

    def on_grid(self, placement: Placement, mask: Mask) -> "Field":
        """The same field in the grid's pixels, where it is `mask`."""
        y, x = placement.point_to_grid(self.centre_y, self.centre_x)
        diameter = placement.length_to_grid(self.diameter)
        return replace(self, mask=mask, centre_y=y, centre_x=x, diameter=diameter)


def find_field(rgb: Bytes) -> Field:
    """The field of an (height, width, 3) photograph; the whole frame if no rim is seen."""
    _check_frame(rgb.shape[:2])
    if flattened := flattened_field(rgb):
        visible, kept = flattened
        lit = np.dstack([visible * np.uint8(200)] * 3)
        field = _round_field(lit, *find_outline(lit))
        return replace(field, diameter=field.diameter / kept)
    outline, scale = find_outline(rgb)
    if outline and outline.aspect != 1:
        return _oval_field(rgb, outline.aspect)
    return _round_field(rgb, outline, scale)


def _oval_field(rgb: Bytes, aspect: float) -> Field:
    """A field that resizing has squeezed: found with the squeeze undone, held by its long axis."""
    fx, fy = min(1, 1 / aspect), min(1, aspect)
    rounded: Array = cv2.resize(rgb, None, fx=fx, fy=fy)
    outline, scale = find_outline(rounded)
    if outline and outline.aspect != 1:
        outline = replace(outline, circle=enclosing_circle(as_points(outline.contour)), explained=0)
    field = _round_field(rounded, outline, scale)
    mask = cv2.resize(field.mask.view(np.uint8), rgb.shape[1::-1]).view(np.bool_)
    y, x = (field.centre_y + 0.5) / fy - 0.5, (field.centre_x + 0.5) / fx - 0.5
    roundness = fx * fy
    return Field(
        mask, y, x, field.diameter / roundness, field.fit * roundness**3, aspect, field.count
    )


def _round_field(rgb: Bytes, outline: Outline | None, scale: float) -> Field:
    height, width = rgb.shape[:2]
    if outline is None:
        whole = np.ones((height, width), np.bool_)
        return Field(whole, (height - 1) / 2, (width - 1) / 2, math.hypot(height, width), 0.0)
    centre = (outline.circle.centre + 0.5 + 0.5j) * scale - (0.5 + 0.5j)
    circle = Circle(centre, (outline.circle.radius + 0.5) * scale)
    expected = np.minimum(_distance_to_cuts(outline) * scale, circle.radius)
    radii, seen = _locate_rim(rgb, centre, expected, _REACH * scale)
    rim = centre + radii * _RAYS
    fit = 0.0
    if outline.explained:
        uncut = in_frame(rim, rgb.shape, scale) & (expected > circle.radius - scale)
        if np.count_nonzero(seen & uncut) >= 8:
            circle = Circle(centre, float(np.median(radii[seen & uncut])))
            circle = polish(circle, rim[seen & uncut], (2 * scale, 0.01 * circle.radius + 0.5))
        on_circle = seen & (np.abs(circle.beyond(rim)) <= 0.012 * circle.radius + 0.5)
        fit = float(on_circle[uncut].sum() / max(uncut.sum(), 1))
        # More of the rim outside than a notch explains: the field is slightly oval.
        excess = float(np.sort(circle.beyond(rim) * seen)[-len(rim) // 12])
        circle = Circle(circle.centre, max(circle.radius, (circle.radius + excess) / _OVERHANG))
    _check_size(2 * circle.radius)
    margin = min(_MARGIN_SHARE * circle.radius, _MAX_MARGIN)
    mask = _fill(
        rim, circle, -margin / 2 if _is_pale(rgb, centre, radii, scale) else margin, (height, width)
    )
    return Field(
        mask, circle.centre.imag, circle.centre.real, 2 * circle.radius, fit, 1.0, outline.count
    )


def field_from_mask(mask: Mask) -> Field:
    """The field that a supplied mask marks. The mask itself is kept as it is."""
    _check_frame(mask.shape)
    mask = np.ascontiguousarray(mask)
    step = max(1, min(mask.shape) // 400)
    coarse = np.ascontiguousarray(mask[::step, ::step]).view(np.uint8)
    contours, _ = cv2.findContours(coarse, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        raise ImageError("no field of view: its mask is empty")
    contour = np.concatenate(contours)
    points = as_points(contour)
    circle, fit = enclosing_circle(points), 0.0
    free = points[off_the_box(contour)]
    tolerance = 0.5 + 0.01 * circle.radius
    fitted = consensus_circle(free, tolerance, 2 * circle.radius)
    if fitted and np.mean(fitted.beyond(points) > tolerance) < 0.06:
        on_circle = float(np.mean(np.abs(fitted.beyond(free)) <= tolerance))
        if on_circle >= 0.5:
            circle, fit = fitted, on_circle
    centre, diameter = circle.centre * step, (2 * circle.radius + 1) * step
    _check_size(diameter)
    return Field(mask, centre.imag, centre.real, diameter, fit)


def _check_frame(shape: tuple[int, ...]) -> None:
    _check_size(min(shape))
    # The square round a strip's circle would take gigabytes.
    if max(shape) > _MAX_ELONGATION * min(shape):
        raise ImageError(
            f"no field of view: the image is a strip of {shape[1]} x {shape[0]} pixels"
        )


def _check_size(pixels: float) -> None:
    if pixels < MIN_DIAMETER:
        raise ImageError(
            f"image too small: it is {pixels:.0f} pixels across, and {MIN_DIAMETER} are needed"
        )


def _distance_to_cuts(outline: Outline) -> Array:
    """How far each ray runs from the centre before it meets a straight, sharp edge."""
    start = as_points(cv2.approxPolyDP(cv2.convexHull(outline.contour), 0.7, True))
    along = np.roll(start, -1) - start
    probes = start[:, None] + along[:, None] * np.linspace(0.1, 0.9, 9)
    # On film, a glow carries a round outline a little past the edge.
    slack = np.ones((5, 5) if outline.explained else (1, 1), np.uint8)
    sharp = pixels_at(cv2.dilate(outline.sharp.view(np.uint8), slack), probes)
    normal = -1j * along / np.abs(along)
    middle = start + along / 2
    distance = ((middle - outline.circle.centre) * normal.conj()).real + 0.5
    is_cut = (
        (sharp.mean(1) > 0.6)
        & (np.abs(along) > 0.2 * outline.circle.radius)
        & (distance < outline.circle.radius - 1.5)
        & (distance > 0)
        & in_frame(middle, outline.sharp.shape, 0.75)
    )
    facing = (_RAYS[:, None] * normal[is_cut].conj()).real
    return (distance[is_cut] / np.maximum(facing, 1e-6)).min(1, initial=np.inf)


def _locate_rim(rgb: Bytes, centre: complex, expected: Array, reach: float) -> tuple[Array, Mask]:
    """The radius of the steepest step near `expected` on each ray, and whether there was one."""
    offsets, spacing = np.linspace(-reach, reach, 25, retstep=True)
    probes = centre + (expected[:, None] + offsets) * _RAYS[:, None]
    where = as_contour(probes).reshape(*probes.shape, 2)
    profiles = cv2.remap(rgb, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    profiles = cv2.blur(profiles.astype(np.float32), (2, 3), anchor=(0, 1))
    slopes = largest_channel(np.abs(profiles[:, 2:] - profiles[:, :-2]))[:, :-1]
    positions = offsets[1:-2] + spacing / 2
    # Steps further out count for less: the edge of a white page may lie just beyond the rim.
    peak = np.argmax(slopes * (1 - 0.8 * positions.clip(0) / reach), axis=1)[:, None]
    steepest = np.take_along_axis(slopes, peak, 1)
    # The centre of the peak, which is finer than the spacing of the probes.
    close = np.abs(np.arange(len(positions)) - peak) <= 2
    weights = np.maximum(slopes - steepest / 2, 0) * close + 1e-9
    shift = (weights * positions).sum(1) / weights.sum(1)
    rim = centre + (expected + shift) * _RAYS
    seen = (steepest[:, 0] >= 1.5) & in_frame(rim, rgb.shape, 0)
    neighbours = (np.arange(len(_RAYS))[:, None] + np.arange(-3, 4)) % len(_RAYS)
    return expected + np.sort((shift * seen)[neighbours], axis=1)[:, 3], seen


def _is_pale(rgb: Bytes, centre: complex, radii: Array, step: float) -> bool:
    """Whether the surround is lighter than the rim, whose dark fringe then looks like a vessel."""
    inner, outer = centre + (radii + np.array([[-step], [step]])) * _RAYS
    seen = in_frame(inner, rgb.shape, 0) & in_frame(outer, rgb.shape, 0)
    lighter = pixels_at(rgb, outer[seen])[:, 1] > pixels_at(rgb, inner[seen])[:, 1]
    return bool(2 * lighter.sum() > len(lighter))


def _fill(rim: Array, circle: Circle, margin: float, shape: tuple[int, int]) -> Mask:
    """The pixels inside both the rim and the circle, and `margin` more."""
    spokes = rim - circle.centre
    lengths = np.abs(spokes)
    kept = np.minimum(lengths, circle.radius * _OVERHANG) + margin
    corners = as_contour(circle.centre + spokes * kept / np.maximum(lengths, 1e-9))
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [cv2.convexHull(np.rint(corners * 16).astype(np.int32))], (1,), shift=4)
    return mask.view(np.bool_)
