"""What misleads a search for a bright disc and a dark fovea: lesions, glare, shadow and editing."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.methods.landmarks import looks
from retina_dask.methods.learned import tissue
from retina_dask.methods.learned.tissue import between, clouds

_STOCK = 24
_LEVELS = np.arange(256)[:, None, None] / 128


def blob(side: int, at: complex, spread: float) -> Floats:
    """A Gaussian of height 1."""
    axis = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    down, across = (
        np.exp(-0.5 * np.minimum(np.square((axis - float(c)) / float(spread)), 40))
        for c in (at.imag, at.real)
    )
    return np.outer(down, across)


class Mishaps:
    def __init__(self, details: Sequence[Bytes], random: Generator) -> None:
        self.random = random
        trees: list[Array] = [
            cv2.convertScaleAbs(cv2.subtract(np.full_like(d, 126), d), alpha=25) for d in details
        ]
        self._choroids = [looks.shrunk(tissue.choroid(trees, random), 320) for _ in range(_STOCK)]
        self._lesions = [looks.shrunk(tissue.lesions(random), 320) for _ in range(_STOCK)]
        self._grain = random.standard_normal((320, 320, 3), np.float32)

    def befall(
        self, rgb: Bytes, size: float, disc: complex, fovea: complex, strength: float = 1.0
    ) -> Bytes:
        """Spoil a view in which the disc is `size` across. Some views are left nearly alone."""
        strength *= 1 if self.random.random() < 0.75 else 0.25
        lit = self._light(rgb, size, disc, fovea, strength)
        return self._edit(self._camera(lit, strength), size, strength)

    def around_disc(self, rgb: Bytes, inside: Floats) -> Bytes:
        """A crescent or ring of atrophy or pigment, which is not part of the disc."""
        random, side = self.random, len(rgb)
        zoom, shift = random.uniform(0.72, 0.98), complex(*random.normal(0, 0.04, 2))
        halo = cv2.blur(looks.window(inside, shift, zoom, zoom * 1j, side), (5, 5))
        halo = (halo + 0.25 * clouds(side, 9, random) * (halo > 0.02) - 0.4).clip(0, 0.4) * 2.5
        # Vessels cross it unchanged, and the disc's own rim stays a little darker.
        halo *= 1 - cv2.blur(cv2.dilate(inside, np.ones((2, 2), np.uint8)), (3, 3))
        halo *= (1 + 0.3 * clouds(side, between(4, 20, random), random)) * random.uniform(
            -0.3, 0.55
        )
        colour = np.array([[random.uniform(0.3, 0.8)], [1], [random.uniform(0.8, 1.6)]], np.float32)
        return np.asarray(cv2.multiply(rgb, cv2.exp(halo[..., None] * colour.T), dtype=cv2.CV_8U))

    def nothing(self, rgb: Bytes) -> Bytes:
        """Clouds in the colours of a photograph."""
        random = self.random
        shade = clouds(len(rgb), between(3, 120, random), random, between(0.2, 5, random))
        level = np.array(cv2.mean(rgb)[:3], np.float32)
        return np.asarray(
            cv2.convertScaleAbs((1 + random.uniform(0, 0.3) * shade[..., None]) * level)
        )

    def _light(
        self, rgb: Bytes, size: float, disc: complex, fovea: complex, strength: float
    ) -> Array:
        random, side = self.random, len(rgb)

        def sometimes(chance: float) -> bool:
            return random.random() < chance * strength

        def anywhere() -> complex:
            return complex(*random.uniform(-0.45, 0.45, 2))

        light = clouds(side, side / random.uniform(1, 3), random) * np.float32(
            random.uniform(0, 0.3) * strength
        )
        if sometimes(0.4):
            light += blob(side, anywhere() / 4, 0.35) * np.float32(random.uniform(-0.5, 1.6))
        if sometimes(0.35):  # The shadow of a small pupil, or a reflection.
            light += blob(side, anywhere(), size * between(0.2, 1.8, random)) * np.float32(
                random.uniform(-1.2, 0.9)
            )
        if np.isfinite(disc) and sometimes(0.45):
            light += blob(side, disc, size * between(0.4, 1.2, random)) * np.float32(
                random.uniform(-0.6, 0.7)
            )
        if np.isfinite(fovea) and sometimes(0.4):
            near = fovea + size * complex(*random.normal(0, 0.2, 2))
            light += blob(side, near, size * between(0.3, 1.5, random)) * np.float32(
                random.uniform(-0.6, 0.35)
            )
        if sometimes(0.15):  # A scar that looks like a disc.
            scar = blob(side, anywhere(), size * between(0.2, 0.7, random)) + 0.08 * clouds(
                side, 8, random
            )
            scar = (5 * scar - 2).clip(0, 1) * np.float32(random.uniform(0.2, 0.9))
            light += scar * (1 - blob(side, disc, size)) if np.isfinite(disc) else scar
        gain = cv2.merge([light * np.float32(random.uniform(0.6, 1)), light, light])
        for stock, chance, most in ((self._choroids, 0.25, 0.5), (self._lesions, 0.3, 1.0)):
            if sometimes(chance):
                edge = min(0.7, 0.14 / size * random.uniform(0.6, 1.2)) * np.exp(
                    2j * np.pi * random.random()
                )
                texture = looks.window(stock[random.integers(_STOCK)], 0, edge, edge * 1j, side)
                gain = cv2.scaleAdd(texture, most * random.uniform(0.3, 1), gain)
        lit: Array = cv2.multiply(rgb, cv2.exp(gain), dtype=cv2.CV_32F)
        if sometimes(0.35):
            haze = random.uniform(0, 0.55) + 0.25 * clouds(
                side, side / random.uniform(1, 3), random
            )
            veil = np.empty_like(lit)
            veil[:] = cv2.mean(rgb)[:3] * np.exp(random.normal(0.1, 0.25, 3))
            haze = haze.clip(0, 0.85).astype(np.float32)
            lit = cv2.blendLinear(lit, veil, 1 - haze, haze)
        return lit

    def _camera(self, rgb: Array, strength: float) -> Bytes:
        random, side = self.random, len(rgb)
        if random.random() < 0.3 * strength:
            rgb = cv2.GaussianBlur(rgb, (7, 7), between(0.5, 1.8, random))
        mix = np.eye(3) + strength * random.normal(0, 0.05, (3, 3))
        if random.random() < 0.45 * strength:  # Sensors and lamps that are far less red.
            mix[2, 1] += random.uniform(0, 0.8)
            mix[0] *= random.uniform(0.5, 1)
        mix *= np.exp(strength * (random.normal(0, 0.15, (3, 1)) + random.uniform(-0.5, 0.45)))
        if random.random() < 0.12 * strength:
            mix *= between(0.15, 0.7, random)
        y, x = random.integers(len(self._grain) - side, size=2)
        grain = self._grain[y : y + side, x : x + side]
        rgb = cv2.scaleAdd(grain, strength * between(0.1, 2.5, random), cv2.transform(rgb, mix))
        gamma = np.exp(strength * (random.normal(0, 0.25) + random.normal(0, 0.1, 3)))
        curve = np.rint(128 * _LEVELS**gamma).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.LUT(cv2.convertScaleAbs(rgb), curve))

    def _edit(self, rgb: Array, size: float, strength: float) -> Bytes:
        choice, random = self.random.random(3) / strength, self.random
        if choice[0] < 0.15:  # Grey or red-free.
            weights = [0.3, 0.59, 0.11] if random.random() < 0.5 else [0.0, 1.0, 0.0]
            rgb = cv2.transform(rgb, np.tile(weights, (3, 1)))
        elif choice[0] < 0.19:  # Other colours, or some of them empty.
            rgb = cv2.transform(
                rgb, np.eye(3)[::-1] if choice[2] < 0.4 else np.diag([choice[2] < 0.7, 1.0, 0])
            )
        if choice[1] < 0.07:
            equaliser = cv2.createCLAHE(random.uniform(1.5, 4), (4, 4))
            rgb = cv2.merge([equaliser.apply(plane) for plane in cv2.split(rgb)])
        elif choice[1] < 0.13:  # Graham's subtraction of the local colour.
            reach = (int(len(rgb) * size * random.uniform(0.15, 0.7)) | 1,) * 2
            rgb = cv2.addWeighted(rgb, 4, cv2.blur(cv2.blur(rgb, reach), reach), -4, 128)
        elif choice[1] < 0.3:
            amount = random.uniform(0, 1.2)
            rgb = cv2.addWeighted(rgb, 1 + amount, cv2.blur(rgb, (3, 3)), -amount, 0)
        return rgb
