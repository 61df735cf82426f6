"""Circles through points, most but not all of which lie on one."""

from typing import NamedTuple

import cv2
import numpy as np

from retina_dask.basics.arrays import Array

# Trial circles pass through three points this share of the outline apart, from each start.
_SPREADS = np.array([1 / 3, 1 / 5, 1 / 12])
_STARTS = np.arange(16) / 16
_TRIPLES = (_STARTS[:, None] + np.arange(3)[:, None, None] * _SPREADS).reshape(3, -1) % 1
_JUDGES = 96


class Circle(NamedTuple):
    """Points are complex numbers, x + iy, in pixels."""

    centre: complex
    radius: float

    def beyond(self, points: Array) -> Array:
        """How far outside the circle each point lies; negative inside."""
        return np.abs(points - self.centre) - self.radius


def as_points(contour: Array) -> Array:
    """OpenCV's (n, 1, 2) coordinates as complex numbers."""
    return contour.reshape(-1, 2).astype(np.float64).view(np.complex128).ravel()


def as_contour(points: Array) -> Array:
    """The inverse of `as_points`, in float32."""
    return points.astype(np.complex64).view(np.float32).reshape(-1, 1, 2)


def enclosing_circle(points: Array) -> Circle:
    """The smallest circle that holds every point."""
    (x, y), radius = cv2.minEnclosingCircle(as_contour(points))
    return Circle(complex(x, y), radius)


def consensus_circle(points: Array, tolerance: float, largest: float) -> Circle | None:
    """The circle of radius under `largest` with most points on it and fewest outside.

    This is RANSAC without chance: `points` run along an outline, so spaced triples cover it.
    """
    if len(points) < 8:
        return None
    a, b, c = points[(_TRIPLES * len(points)).astype(np.intp)]
    b, c = b - a, c - a
    twice_area = (b.conj() * c).imag
    offset = 0.5j * b * c * (c - b).conj() / np.where(twice_area == 0, 1e-9, twice_area)
    radii = np.abs(offset)
    judges = points[:: max(1, len(points) // _JUDGES)]
    beyond = np.abs(judges - (a + offset)[:, None]) - radii[:, None]
    votes = np.maximum(1 - np.abs(beyond) / (2 * tolerance), 0).sum(1) - (
        beyond > 2 * tolerance
    ).sum(1)
    best = np.argmax(np.where((radii < largest) & (twice_area != 0), votes, -np.inf))
    circle = polish(
        Circle(a[best] + offset[best], radii[best]), points, (1.5 * tolerance, tolerance)
    )
    return circle if 2 * tolerance < circle.radius < largest else None


def polish(circle: Circle, points: Array, tolerances: tuple[float, ...]) -> Circle:
    """Refit, by least squares, to the points within each tolerance in turn."""
    for tolerance in tolerances:
        near = points[np.abs(circle.beyond(points)) <= tolerance]
        if len(near) < 6:
            break
        mean = near.mean()
        near = near - mean
        squares = (near * near.conj()).real
        # The normal equations of |z - centre|^2 = r^2, for points whose mean is zero.
        spread, skew, moment = squares.sum(), (near * near).sum(), (squares * near).sum()
        determinant = spread**2 - abs(skew) ** 2
        if determinant <= 1e-6 * spread**2:  # The points lie on a line.
            break
        centre = (spread * moment - skew * moment.conjugate()) / determinant
        circle = Circle(complex(mean + centre), float(np.abs(near - centre).mean()))
    return circle


def aspect_of(points: Array) -> float:
    """Width over height of the upright ellipse nearest to the points; 1 if none is plausible."""
    if len(points) < 24:
        return 1.0
    centred = points - points.mean()
    x, y = centred.real, centred.imag
    terms = np.stack([x * x - y * y, x, y, np.ones_like(x)], axis=1)
    flatness = np.linalg.lstsq(terms, x * x + y * y)[0][0]
    return float(np.sqrt((1 + flatness) / (1 - flatness))) if abs(flatness) < 0.6 else 1.0
