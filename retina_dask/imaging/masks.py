"""What a mask image marks, however it was drawn, resized and saved."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.errors import ImageError
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.pixels import as_bytes, as_rgb, largest_channel

# A mask with no more levels than this may number its classes, such as arteries and veins.
_MAX_CLASSES = 6
# Among many levels, lower ones than this are the noise of compression.
_NOISE = 32
# No vessel is as wide as this share of a photograph's shorter side.
_SOLID = 0.04
_SQUARE = np.ones((3, 3), np.uint8)


def as_drawing(pixels: Array) -> Bytes:
    """Pixels of any depth in 8 bits: (h, w) if they are grey, and otherwise (h, w, 3)."""
    if pixels.ndim == 2:
        return np.ascontiguousarray(as_bytes(pixels))
    colours = as_rgb(pixels)
    if pixels.shape[2] in (2, 4) and not colours.any() and not pixels[..., -1].all():
        return np.ascontiguousarray(as_bytes(pixels[..., -1]))  # Black ink on a clear sheet.
    red, green, blue = cv2.split(colours)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    return np.asarray(red, np.uint8) if is_grey else colours


def as_mask(drawing: Bytes) -> Mask:
    """The region that a drawing marks, such as a field of view."""
    strength = _distance(drawing, np.zeros(3))
    if _corners(drawing).min() > 200:  # Dark ink on a white sheet?
        ink = _distance(drawing, np.full(3, 255))
        inked = (ink > 127).view(np.uint8)
        _, _, width, height = cv2.boundingRect(inked)
        # It is if it spans the sheet, and is as sparse as vessels or as solid as a field.
        if 4 * width * height > ink.size and not 0.25 < inked.sum() / (width * height) < 0.7:
            strength = ink
    low, high = cv2.minMaxLoc(strength)[:2]
    if low == high:
        return strength > 0
    if np.count_nonzero(_histogram(_sample(strength))) <= _MAX_CLASSES:
        return strength > int(low + (high - low) / 8)
    _refuse_middle_tones(strength, low, high)
    return strength > max(int(low + high) // 2, _NOISE)


def as_vessels(drawing: Bytes) -> Vessels:
    """The vessels in a drawing: what is thin, and differs from the background between them."""
    background = _background(drawing)
    strength = _distance(drawing, background)
    # A surround fills at least three corners, which a vessel may only touch.
    patches = (strength[::down, ::across][:4, :4] for down in (1, -1) for across in (1, -1))
    surround = sorted(patch.min() for patch in patches)[1]
    if surround > _NOISE:
        strength = strength * _inside(strength < surround // 2)
    mask = _marked(strength)
    # With nothing inside it, what was taken for a surround is the outside of a region.
    if _is_solid(mask) or (surround > _NOISE and mask.mean() < 0.002):
        raise _not_vessels("it marks a solid area, as a mask of the field or of the disc does")
    return _with_kinds(drawing, mask)


def _background(drawing: Bytes) -> Array:
    """The colour of most of the middle. It is flat, or else noise about black or white."""
    height, width = drawing.shape[:2]
    middle = _sample(drawing[height // 6 : height - height // 6, width // 6 : width - width // 6])
    colours = middle.reshape(len(middle) * middle.shape[1], -1)
    typical = np.median(colours, axis=0)
    if np.mean((colours == typical).all(1)) > 0.3:
        return typical
    if typical.max() < 0.15 * colours.max():
        return np.zeros_like(typical)
    if 255 - typical.min() < 0.15 * (255 - colours.min()):
        return np.full_like(typical, 255)
    raise _not_vessels("it has no plain background, like a photograph")


def _inside(background: Mask) -> Bytes:
    """What a figure's margins, or a colour for "outside the field", leave free: 0 or 1."""
    solid = cv2.morphologyEx(background.view(np.uint8), cv2.MORPH_OPEN, _SQUARE, iterations=3)
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    inside = np.zeros_like(solid)
    if contours:
        cv2.fillConvexPoly(inside, cv2.convexHull(np.concatenate(contours)), (1,))
    return np.asarray(cv2.erode(inside, _SQUARE, iterations=2))


def _marked(strength: Bytes) -> Mask:
    """Every class counts whole, and an edge that resizing has softened is cut halfway up."""
    counts = _histogram(strength)
    levels = np.flatnonzero(counts[1:]) + 1
    if len(levels) < 2:
        return strength > 0
    top = int(levels[-1])
    if top == 255 and levels[-2] < _MAX_CLASSES and counts[1:255].sum() > counts[255] / 4:
        return _marked(strength * (strength < 255))  # Beside small numbers, 255 means "ignore".
    peak, foot = cv2.dilate(strength, _SQUARE), cv2.erode(strength, _SQUARE)
    if len(levels) < _MAX_CLASSES:
        edge = (strength > 0) & (foot == 0)
        if np.count_nonzero(edge & (peak > strength)) < 0.2 * np.count_nonzero(edge):
            return strength > top // 8
    else:
        _refuse_middle_tones(strength, 0, top)
    flat = _histogram(strength, (peak == foot).view(np.uint8))
    flat[: max(1, top // _MAX_CLASSES)] = 0
    classes = np.flatnonzero(flat > max(0.1 * flat.sum(), 0.02 * counts[1:].sum()))
    if len(classes) and classes[0] < 0.75 * top:
        return (strength > cv2.dilate(peak, _SQUARE) // 2) & (strength > classes[0] // 2)
    return strength > max(top // 2, _NOISE * (len(levels) >= _MAX_CLASSES))


def _is_solid(mask: Mask) -> bool:
    """Whether most of what is marked is wider than any vessel."""
    step = max(1, min(mask.shape) // 200)
    small = np.ascontiguousarray(mask[::step, ::step]).view(np.uint8)
    square = np.ones((max(7, round(_SOLID * min(small.shape))),) * 2, np.uint8)
    wide = cv2.morphologyEx(small, cv2.MORPH_OPEN, square)
    return 2 * cv2.countNonZero(wide) > cv2.countNonZero(small)


def _with_kinds(drawing: Bytes, mask: Mask) -> Vessels:
    """Arteries and veins, if there is both red and blue: one colour alone is just ink."""
    artery, vein = np.zeros_like(mask), np.zeros_like(mask)
    if drawing.ndim == 3 and mask.any():
        at = np.flatnonzero(mask)
        colours = drawing.reshape(-1, 3)[at].T
        red, green, blue = colours > colours.max(0) * 0.6
        only_red, only_blue = red & ~green & ~blue, blue & ~red & ~green
        if min(only_red.mean(), only_blue.mean()) > 0.02:
            crossing = (green & ~red & ~blue) | (red & blue & ~green)
            artery.flat[at], vein.flat[at] = only_red | crossing, only_blue | crossing
    return Vessels(mask, artery, vein)


def _refuse_middle_tones(strength: Bytes, low: float, high: float) -> None:
    if np.mean(np.abs(_sample(strength) - (low + high) / 2) < (high - low) / 4) > 0.25:
        raise ImageError("not a mask: it is full of middle tones, like a photograph")


def _not_vessels(why: str) -> ImageError:
    return ImageError(f"not a vessel mask: {why}")


def _distance(drawing: Bytes, colour: Array) -> Bytes:
    """How far each pixel is from `colour`, in the channel where that is furthest."""
    apart = cv2.absdiff(drawing, np.resize(colour, 4).astype(float)) if colour.any() else drawing
    return np.asarray(apart if apart.ndim == 2 else largest_channel(apart))


def _corners(drawing: Bytes) -> Bytes:
    return drawing[[0, 0, -1, -1], [0, -1, 0, -1]]


def _sample(drawing: Bytes) -> Bytes:
    return drawing[:: 1 + len(drawing) // 256, :: 1 + drawing.shape[1] // 256]


def _histogram(plane: Bytes, where: Bytes | None = None) -> Array:
    return cv2.calcHist([np.ascontiguousarray(plane)], [0], where, [256], [0, 256]).ravel()
