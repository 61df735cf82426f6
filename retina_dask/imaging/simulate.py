"""Drawn fundus photographs with known vessels, for tests and trials that need no patient's data."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask

# Lengths below are in units of the field's radius, with the origin at its centre.
_FIELD_SHARE = 0.94
_STEP = 0.025
_THINNEST = 0.0045
_COLOUR = np.array([190, 100, 45], np.float32)
_VESSEL_DARKENING = np.array([0.16, 0.36, 0.2], np.float32)


def draw_fundus(seed: int = 0, size: int | tuple[int, int] = 576) -> tuple[Bytes, Mask, Mask]:
    """A photograph (height, width, 3), its vessel label and its field of view.

    `size` is the side of a square, or (height, width). One seed gives the same eye at any size.
    """
    height, width = (size, size) if isinstance(size, int) else size
    random = np.random.default_rng(seed)
    radius = _FIELD_SHARE * min(height, width) / 2
    y = (np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2) / radius
    x = (np.arange(width, dtype=np.float32) - (width - 1) / 2) / radius
    fov = x**2 + y**2 <= 1
    disc = complex(random.choice([-0.55, 0.55]), random.uniform(-0.08, 0.08))
    cover, depth = _draw_vessels(random, disc, (height, width), radius)

    def spot(centre: complex, spread: float) -> Array:
        return np.exp(-((x - centre.real) ** 2 + (y - centre.imag) ** 2) / (2 * spread**2))

    light = 0.7 + 0.3 * spot(0, 0.7) + 0.55 * spot(disc, 0.09) - 0.2 * spot(-0.15 * disc, 0.1)
    mottle = random.normal(1, 0.015, (24, 24)).astype(np.float32)
    light *= cv2.resize(mottle, (width, height), interpolation=cv2.INTER_CUBIC)
    colour = _COLOUR * random.uniform(0.88, 1.1, 3).astype(np.float32)
    rgb = (light * fov)[..., None] * colour * (1 - depth[..., None] * _VESSEL_DARKENING)
    rgb += 3 + 1.2 * random.standard_normal(rgb.shape, np.float32)
    return rgb.clip(0, 255).round().astype(np.uint8), (cover >= 0.5) & fov, fov


def _draw_vessels(
    random: np.random.Generator, disc: complex, shape: tuple[int, int], radius: float
) -> tuple[Array, Array]:
    """The share of each pixel that vessels cover, and how dark they make it (0 to 1)."""
    fine = max(1, round(800 / radius))
    canvas = np.zeros((shape[0] * fine, shape[1] * fine), np.uint8)
    middle = complex(canvas.shape[1] - 1, canvas.shape[0] - 1) / 2
    pieces: list[tuple[complex, complex, float]] = []
    for heading in np.arange(8) * math.tau / 8 + random.uniform(0, 0.7, 8):
        pieces += _grow(random, disc, heading, random.uniform(0.017, 0.03))
    for start, end, calibre in sorted(pieces, key=lambda piece: piece[2]):
        a, b = (middle + point * radius * fine for point in (start, end))
        ends = (round(a.real), round(a.imag)), (round(b.real), round(b.imag))
        darkness = round(255 * min(1, 0.35 + 28 * calibre))
        cv2.line(canvas, *ends, (darkness,), max(1, round(calibre * radius * fine)))
    cover, depth = (
        cv2.resize(plane.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
        for plane in (canvas > 0, canvas)
    )
    return cover, cv2.GaussianBlur(depth / 255, (0, 0), 0.003 * radius)


def _grow(
    random: np.random.Generator, point: complex, heading: float, calibre: float
) -> Iterator[tuple[complex, complex, float]]:
    """The straight pieces of a vessel that wanders, tapers and branches."""
    turn = 0.0
    while calibre > _THINNEST and abs(point) < 1.05:
        turn = 0.6 * turn + random.normal(0, 0.08)
        heading += turn
        end = point + _STEP * complex(math.cos(heading), math.sin(heading))
        yield point, end, calibre
        point, calibre = end, calibre * 0.988
        if random.random() < 0.085:
            side = random.choice([-1, 1])
            angle = side * random.uniform(0.6, 1.2)
            yield from _grow(random, point, heading + angle, calibre * random.uniform(0.45, 0.7))
            heading, calibre = heading - 0.2 * side, calibre * 0.93
