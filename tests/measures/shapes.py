"""Shapes whose measurements are known. Points are complex: x + iy."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

SIDE = 576
DIAMETER = 540
FRAME = np.ones((SIDE, SIDE), bool)


def placed(points, degrees, centre=288.3 + 287.6j):
    return centre + np.asarray(points) * np.exp(1j * np.radians(degrees))


def line(start, stop):
    return np.linspace(start, stop, int(4 * abs(stop - start)))


def arc(radius, degrees):
    angles = np.radians(np.linspace(-degrees / 2, degrees / 2, 3000))
    return radius * (np.exp(1j * angles) - 0.5)


def sine(amplitude, wavelength, periods):
    x = np.linspace(0, wavelength * periods, 4000)
    return x - x[-1] / 2 + 1j * amplitude * np.sin(2 * np.pi * x / wavelength)


def length(curve):
    return np.abs(np.diff(curve)).sum()


def stroke(curve, width, cut=False, side=SIDE):
    """The pixels within width / 2 of a finely sampled curve; its tips are round unless `cut`."""
    near = np.zeros((side, side), np.uint8)
    corners = np.column_stack([curve.real, curve.imag])
    cv2.polylines(near, [corners.round().astype(np.int32)], False, 1, int(width) + 5)
    y, x = np.nonzero(near)
    distance, nearest = cKDTree(corners).query(np.column_stack([x, y]))
    inside = distance <= width / 2
    if cut:
        inside &= (nearest > 0) & (nearest < len(curve) - 1)
    near[y, x] = inside
    return near > 0


def star(arm_degrees, widths, degrees, reach=120):
    """Straight arms that meet at one point."""
    arms = [line(0, reach * np.exp(1j * np.radians(arm))) for arm in arm_degrees]
    widths = np.broadcast_to(widths, len(arms))
    return np.any([stroke(placed(a, degrees), w) for a, w in zip(arms, widths, strict=True)], 0)


def rewritten(motif, depth):
    """The curve from 0 to 1 in which each step is replaced by `motif`, `depth` times."""
    points = np.array([0, 1], complex)
    for _ in range(depth):
        points = np.append((points[:-1, None] + np.diff(points)[:, None] * motif).ravel(), 1)
    return points


def koch(depth=5):
    return rewritten(np.array([0, 1 / 3, 0.5 + 1j * 3**0.5 / 6, 2 / 3]), depth) - 0.5 - 0.1j


def copies(corners, ratio, shifts, depth):
    """The polygons left when one is replaced by smaller copies, `depth` times."""
    polygons = np.array([corners], complex)
    for _ in range(depth):
        polygons = np.concatenate([polygons * ratio + shift for shift in shifts])
    return polygons


def gasket(depth=7):
    corners = np.exp(2j * np.pi * np.arange(3) / 3) / 3**0.5
    return copies(corners, 1 / 2, corners / 2, depth)


def carpet(depth=4, cells=(0, 1, 2, 3, 5, 6, 7, 8)):
    shifts = [complex(cell % 3 - 1, cell // 3 - 1) / 3 for cell in cells]
    return copies(np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2, 1 / 3, shifts, depth)


def drawn(polygons, width=0):
    """Filled polygons, or open lines of a given width."""
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    for points in np.atleast_2d(polygons):
        corners = np.column_stack([points.real, points.imag]).round().astype(np.int32)
        if width:
            cv2.polylines(canvas, [corners], False, 1, width)
        else:
            cv2.fillConvexPoly(canvas, corners, 1)
    return canvas > 0


DISC_CENTRE, DISC_DIAMETER = 288.3 + 287.6j, 80
FIELD = np.hypot(*np.mgrid[:SIDE, :SIDE] - 287.5) < DIAMETER / 2
ARTERIES, VEINS = (7.5, 7, 6, 5.5, 5, 4, 3), (10, 9, 8, 7, 6, 5, 3.5)


def spokes(widths, first_degrees, count=14):
    """(start, stop, width) of vessels that leave the disc, taking every other of `count` places."""
    turns = np.exp(1j * np.radians(first_degrees + 720 / count * np.arange(len(widths))))
    return [(40 * turn, 250 * turn, width) for turn, width in zip(turns, widths, strict=True)]


def depths(vessels, zoom=1, reflex=0.0):
    """How much of each pixel straight vessels darken, at `zoom` times the grid's size."""
    at = (np.arange(SIDE * zoom) + 0.5) / zoom - 0.5
    points = (at + 1j * at[:, None] - DISC_CENTRE).astype(np.complex64)
    depth = np.zeros(points.shape, np.float32)
    for start, stop, width in vessels:
        local = (points - start) * complex(abs(stop - start) / (stop - start))
        near = (abs(local.imag) < width) & (local.real > 0) & (local.real < abs(stop - start))
        across = abs(local.imag[near])
        cover = np.clip((width / 2 - across) * zoom + 0.5, 0, 1)
        depth[near] = np.maximum(depth[near], cover - reflex * np.exp(-32 * (across / width) ** 2))
    return depth


def photographed(depth, blur):
    """Unevenly lit, blurred by `blur` grid pixels, and noisy."""
    light = np.linspace(90, 150, len(depth), dtype=np.float32) * (1 - 0.3 * depth)
    green = cv2.GaussianBlur(light, (0, 0), blur * len(depth) / SIDE)
    green += np.random.default_rng(0).standard_normal(depth.shape, np.float32)
    return cv2.cvtColor(green.round().astype(np.uint8), cv2.COLOR_GRAY2RGB)
