"""The rough outline of the field of view, on a thumbnail.

Whatever differs from the surround is traced at several thresholds, and the circle that most of the
sharp parts of an outline lie on is kept. Soft parts are shadows, and say nothing about the rim.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.errors import ImageError
from retina_dask.imaging.circle import (
    Circle,
    as_contour,
    as_points,
    aspect_of,
    consensus_circle,
    enclosing_circle,
)
from retina_dask.imaging.pixels import largest_channel

_THUMBNAIL_SIDE = 144
_NOISE = 3
# Grey levels away from the surround, likeliest first.
_THRESHOLDS = (12, 24, 6, _NOISE, 45, 85)


@dataclass(frozen=True)
class Outline:
    """One reading of a thumbnail, whose sharp edges are marked in `sharp`.

    `support` counts the outline's pixels that bear the reading out, and `explained` is their
    share of all that could: 0 for a shape that is not round. An oval has an `aspect` (width over
    height) other than 1. `count` is the number of fields in the picture, this one included.
    """

    contour: Array
    sharp: Mask
    circle: Circle
    support: float
    explained: float = 0.0
    aspect: float = 1.0
    count: int = 1


def find_outline(rgb: Bytes) -> tuple[Outline | None, float]:
    """The best outline, if a rim is seen, and the size of its pixels in the photograph's."""
    thumbnail, scale = _thumbnail(rgb)
    if all(np.ptp(channel) < _NOISE for channel in cv2.split(thumbnail)):
        raise ImageError("no field of view: the image is blank")
    best = _best_outline(thumbnail)
    return best and replace(best, count=_count_fields(thumbnail, best)), scale


def _best_outline(thumbnail: Bytes) -> Outline | None:
    best = None
    for plane in _differences_from_surround(thumbnail):
        sharp = _sharp_edges(plane)
        # The optic disc is round and sharp too, but a small part of all that is lit.
        smallest = max(0.015 * plane.size, 0.1 * np.count_nonzero(plane > 2 * _NOISE))
        for threshold in _THRESHOLDS:
            outline = _trace(plane > threshold, sharp, smallest)
            if outline and (best is None or outline.support > best.support):
                best = outline
                # A long, clean rim: most photographs end here, at their first outline.
                if best.explained > 0.9 and best.support > 2 * best.circle.radius:
                    return best
    if best is None or (best.explained < 0.4 and cv2.contourArea(best.contour) > 0.85 * plane.size):
        lens = _lens(largest_channel(thumbnail))
        if lens and (best is None or lens.support > best.support):
            best = lens
    return best


def _count_fields(thumbnail: Bytes, outline: Outline) -> int:
    """How many times the outline's area is filled with its own kind of colour."""
    hull = cv2.convexHull(outline.contour)
    area = cv2.contourArea(hull)
    if outline.aspect != 1 or area > 0.55 * outline.sharp.size:
        return 1
    inside = cv2.fillConvexPoly(np.zeros_like(outline.sharp, np.uint8), hull, (1,))
    colour = np.array(cv2.mean(thumbnail, inside)[:3])
    # White is a page or a label, and the corners' colour is the surround.
    alike: Array = cv2.inRange(
        thumbnail, 0.4 * colour - 5, np.minimum(2 * colour + 10, (255, 255, 240))
    )
    corner = thumbnail[2, 2].astype(float)
    alike[cv2.inRange(thumbnail, corner - 12, corner + 12) > 0] = 0
    centre, radius = outline.circle
    cv2.circle(alike, (round(centre.real), round(centre.imag)), round(1.05 * radius), (0,), -1)
    return 1 + int(cv2.countNonZero(alike) / max(area, 1) + 0.6)


def in_frame(points: Array, shape: tuple[int, ...], margin: float) -> Mask:
    """Which points lie at least `margin` inside an image of this shape."""
    height, width = shape[:2]
    x, y = points.real, points.imag
    return (x >= margin) & (y >= margin) & (x <= width - 1 - margin) & (y <= height - 1 - margin)


def pixels_at(plane: Array, points: Array) -> Array:
    """The nearest pixel to each point."""
    return plane[np.rint(points.imag).astype(np.intp), np.rint(points.real).astype(np.intp)]


def off_the_box(contour: Array) -> Mask:
    """The points away from the bounding box, where the frame or a flat cut would lie."""
    left, top, width, height = cv2.boundingRect(contour)
    return in_frame(as_points(contour) - complex(left, top), (height, width), 1)


def _thumbnail(rgb: Bytes) -> tuple[Bytes, float]:
    """A small copy without vessels or lettering. Its cost does not grow with the photograph."""
    height, width = rgb.shape[:2]
    scale = max(1.0, min(math.sqrt(height * width) / _THUMBNAIL_SIDE, min(height, width) / 16))
    doubled: Array = cv2.resize(rgb, None, fx=2 / scale, fy=2 / scale)
    even = doubled[: len(doubled) // 2 * 2, : doubled.shape[1] // 2 * 2]
    small: Array = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.medianBlur(small, 3)), scale


def _differences_from_surround(thumbnail: Bytes) -> Iterator[Bytes]:
    """How far each pixel is from each likely surround: the corners' colour, black, or a mix."""
    corners = thumbnail[[2, 2, -3, -3], [2, -3, 2, -3]].astype(np.int16)
    apart = np.sort(np.abs(corners[:, None] - corners).max(2), axis=1)
    typical = np.argmin(apart[:, 1] + apart[:, 2])
    colour = corners[typical]
    # Coloured corners that differ are retina: the photograph is cut from inside its field.
    if np.ptp(colour) > 20 and apart[typical, 2] > 2:
        colour = np.zeros(3, np.int16)
    from_corners = largest_channel(cv2.absdiff(thumbnail, np.append(colour, 0).astype(float)))
    yield from_corners
    from_black = largest_channel(thumbnail)
    if colour.max() > _NOISE:
        yield from_black
    if colour.max() > 16:
        yield np.minimum(from_black, from_corners)
    from_white = largest_channel(255 - thumbnail)
    if colour.min() < 250 and np.mean(from_white <= _NOISE) > 0.005:
        # A white page inside a frame. The line where the two meet is neither colour.
        neither = np.minimum(from_corners, from_white)
        yield np.asarray(cv2.morphologyEx(neither, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))


def _sharp_edges(plane: Bytes) -> Mask:
    """Where most of the change nearby happens in one step, and that step is a large one."""
    near, wide = np.ones((5, 5), np.uint8), np.ones((11, 11), np.uint8)
    top = cv2.dilate(plane, near)
    step = cv2.subtract(top, cv2.erode(plane, near))
    change = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, wide)
    return (step >= 3) & (step >= change // 8 * 5) & (step >= top // 5 * 2)


def _trace(inside: Mask, sharp: Mask, smallest: float) -> Outline | None:
    """The largest region as a circle, an oval, or a shape with sharp edges all round."""
    opened = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea, default=None)
    if contour is None or cv2.contourArea(contour) < smallest:
        return None
    points = as_points(contour)
    on_edge = pixels_at(sharp, points)
    outline = _as_round(contour, sharp, on_edge, 1.0)
    if outline is None or outline.explained < 0.9:
        oval = _as_round(contour, sharp, on_edge, aspect_of(points[on_edge & off_the_box(contour)]))
        # An ellipse fits anything more closely than a circle does, so it must fit very well.
        if oval and oval.explained > max(0.8, outline.explained + 0.1 if outline else 0):
            return oval
    if outline:
        return outline
    visible = in_frame(points, inside.shape, 1)
    convex = cv2.contourArea(contour) > 0.93 * cv2.contourArea(cv2.convexHull(contour))
    if convex and on_edge[visible].sum() >= max(24, 0.7 * visible.sum()):
        # Padding has a sharp outline too, so any fair part of a circle must outweigh this.
        return Outline(contour, sharp, enclosing_circle(points), 0.05 * on_edge[visible].sum())
    return None


def _lens(brightness: Bytes) -> Outline | None:
    """A hand-held lens, whose surround is a housing rather than one colour: a Hough transform."""
    side = min(brightness.shape)
    lifted = cv2.convertScaleAbs(np.sqrt(brightness, dtype=np.float32), alpha=16)
    found = cv2.HoughCircles(
        lifted, cv2.HOUGH_GRADIENT, dp=2, minDist=3,
        param1=100, param2=20, minRadius=side // 4, maxRadius=side * 2 // 3,
    )  # fmt: skip
    sharp = _sharp_edges(brightness)
    best = None
    for x, y, radius in () if found is None else found[0, :24].tolist():
        spokes = np.exp(1j * np.arange(0, 2 * np.pi, 1 / radius))
        inner, rim, outer = complex(x, y) + (radius + np.array([[-4], [0], [2]])) * spokes
        seen = in_frame(outer, brightness.shape, 0) & in_frame(inner, brightness.shape, 0)
        falls = pixels_at(brightness, outer[seen]) < 0.7 * pixels_at(brightness, inner[seen])
        support = int(np.sum(falls & pixels_at(sharp, rim[seen])))
        if support > max(0.2 * len(rim), best.support if best else 0):
            contour = np.rint(as_contour(rim[seen])).astype(np.int32)
            best = Outline(
                contour, sharp, Circle(complex(x, y), radius), support, support / len(rim)
            )
    return best


def _as_round(contour: Array, sharp: Mask, on_edge: Mask, aspect: float) -> Outline | None:
    """The reading of a contour as part of a circle, once its height is stretched by `aspect`."""
    points = as_points(contour)
    points.imag *= aspect
    free = off_the_box(contour)
    rim = points[on_edge & free]
    circle = consensus_circle(rim, 1.0, math.hypot(np.ptp(points.real), np.ptp(points.imag)))
    if circle is None:
        return None
    on_circle = np.count_nonzero(np.abs(circle.beyond(rim)) <= 1)
    outside = np.count_nonzero(circle.beyond(points) > 2)
    if on_circle < max(12, 0.45 * len(rim), 0.25 * free.sum()) or outside > 0.15 * len(points):
        return None
    return Outline(contour, sharp, circle, int(on_circle - outside), on_circle / free.sum(), aspect)
