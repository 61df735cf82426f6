"""Made-up tissue to lay over training patches: what is not a vessel, yet is taken for one."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats

SIDE = 640


def clouds(side: int, size: float, random: Generator, stretch: float = 1.0) -> Array:
    """Smooth noise of about unit spread, in blobs `size` pixels high, `stretch` times as wide."""
    shape = int(side / size) + 2, int(side / size / stretch) + 2
    coarse = random.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def between(low: float, high: float, random: Generator) -> float:
    """A number whose logarithm is uniform."""
    return float(low * (high / low) ** random.random())


def choroid(trees: Sequence[Bytes], random: Generator) -> Floats:
    """The log gain of a tessellated fundus: pale, wide, crowded vessels with pigment between."""
    bands: Array = np.zeros((SIDE, SIDE), np.float32)
    if random.random() < 0.5:
        for _ in range(random.integers(3, 8)):
            tree = trees[int(random.integers(len(trees)))]
            middle = len(tree) / 2
            zoom = between(0.8, 2.0, random) * 1.5 * SIDE / len(tree)
            turn: Array = cv2.getRotationMatrix2D((middle, middle), random.uniform(0, 360), zoom)
            turn[:, 2] += SIDE / 2 - middle + random.uniform(-150, 150, 2)
            layer = cv2.warpAffine(tree, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
            bands = np.maximum(bands, layer * np.float32(random.uniform(0.6, 1) / 255))
    else:
        y, x = np.indices((SIDE, SIDE), np.float32)
        for _ in range(random.integers(2, 4)):
            flow = clouds(SIDE, between(12, 30, random), random, between(1.5, 6, random))
            across, down = (axis + 25 * clouds(SIDE, 130, random) for axis in (x, y))
            flow = cv2.remap(flow, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            bands = np.maximum(bands, np.exp(-np.square(flow / between(0.2, 0.45, random))))
    bands = cv2.GaussianBlur(bands, (0, 0), between(1.0, 2.8, random))
    bands = (bands - bands.mean()) * (0.8 + 0.35 * clouds(SIDE, 200, random)).clip(0, 1.3)
    colour = np.array([random.uniform(0.8, 1.6), 1, random.uniform(0.3, 1)], np.float32)
    return np.asarray(bands[..., None] * colour, np.float32)


def lesions(random: Generator) -> Floats:
    """The log gain of ragged patches: bleeding, exudates, and scars with their pigment."""
    gain = np.zeros((SIDE, SIDE, 3), np.float32)
    for kind in random.choice(["blood", "exudate", "scar"], 3, p=[0.45, 0.35, 0.2]):
        size = between(*{"blood": (4, 35), "exudate": (3, 20), "scar": (25, 110)}[kind], random)
        stretch = between(1, 3, random) if kind == "blood" else 1
        shape = clouds(SIDE, size, random, stretch) + 0.25 * clouds(SIDE, max(size / 3, 2), random)
        shape += 0.7 * clouds(SIDE, 100, random) - random.uniform(1.4, 2.6)
        sharpness = size / between(2, 8, random) if kind == "scar" else random.uniform(1, 4)
        patches = (shape * sharpness).clip(0, 1) * (1 + 0.15 * clouds(SIDE, 6, random))
        if kind == "blood":
            colour = np.array([random.uniform(0.15, 0.6), 1, 0.6]) * -random.uniform(0.15, 0.6)
        else:
            colour = np.array([0.5, 1, random.uniform(0.4, 1.5)]) * random.uniform(0.2, 0.8)
        gain += patches[..., None] * colour.astype(np.float32)
        if kind == "scar":
            border = (1 - np.abs(shape) * size / random.uniform(3, 9)).clip(0, 1)
            gain -= (border * (0.1 + 0.2 * clouds(SIDE, 25, random)).clip(0, 0.5))[..., None]
    return gain
