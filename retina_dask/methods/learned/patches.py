"""Training patches: pieces of lessons, as if other cameras had taken them of other eyes."""

from collections.abc import Sequence
from copy import copy

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.compiled.kernel import kernel
from retina_dask.methods.learned import tissue
from retina_dask.methods.learned.contrast import as_numbers, contrast
from retina_dask.methods.learned.lessons import FINER, Lesson
from retina_dask.methods.learned.settings import Settings
from retina_dask.methods.learned.tissue import between, clouds

_TEXTURES = 32
# Arteries differ from veins by shades that hard changes wipe out, so some patches are spared.
_SPARED, _SPARING = 0.4, 0.25
_LUMINANCE = np.array([0.299, 0.587, 0.114])


class Patches:
    """Cuts `patch`-pixel patches. `augmentation` sets how often each change is made."""

    def __init__(self, lessons: Sequence[Lesson], settings: Settings) -> None:
        random = np.random.default_rng(settings.seed)
        self.side, self.strength = settings.patch, settings.augmentation
        trees = [
            np.ascontiguousarray(one.truth[..., 0]) for one in lessons[:: len(lessons) // 16 + 1]
        ]
        # Textures cost more than a step does, so a stock is made once and cut anew for each patch.
        count = min(_TEXTURES, 1 + settings.steps // 30)
        self._choroids = [tissue.choroid(trees, random) for _ in range(count)]
        self._lesions = [tissue.lesions(random) for _ in range(count)]
        self._grain = [_grain(2 * self.side, random) for _ in range(8)]

    def cut(self, lesson: Lesson, random: Generator) -> tuple[Floats, Bytes, Mask]:
        """The network's (side, side, 3) input, the (side, side, 4) truth, and the FOV."""
        cutter = copy(self)
        if random.random() < _SPARED:
            cutter.strength *= _SPARING
        return cutter._cut(lesson, random)

    def _cut(self, lesson: Lesson, random: Generator) -> tuple[Floats, Bytes, Mask]:
        zoom = FINER * np.exp(random.uniform(-0.3, 0.25) * min(1, 0.3 + self.strength))
        view = self._view(len(lesson.picture), zoom, random)
        picture, truth = (self._warp(x, view) for x in (lesson.picture, lesson.truth))
        inside: Array = cv2.extractChannel(picture, 3)
        if self._sometimes(0.08, random):  # A field that is cut off by the frame.
            edge = int(self.side * random.uniform(0.05, 0.3))
            np.rot90(inside, int(random.integers(4)))[:edge] = 0
        elif self._sometimes(0.1, random):  # A smaller one.
            rim = np.zeros_like(inside)
            x, y = (int(at) for at in self.side * random.uniform(0.2, 0.8, 2))
            inside &= cv2.circle(rim, (x, y), int(self.side * random.uniform(0.5, 0.8)), (255,), -1)
        rgb = self._eye(picture, truth, inside, random)
        rgb = self._edit(self._camera(rgb, random), random)
        fov = inside >= 128
        return as_numbers(contrast(rgb, fov)), truth, fov

    def _sometimes(self, chance: float, random: Generator) -> bool:
        return random.random() < chance * self.strength

    def _view(self, source_side: int, zoom: float, random: Generator) -> Array:
        """A random turn, mirror and slight squeeze, from a patch's pixels to its source's."""
        angle, squeeze = random.uniform(0, 2 * np.pi), np.exp(random.uniform(-0.08, 0.08))
        mirror = random.choice([-1, 1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = zoom * turn * [squeeze * mirror, 1 / squeeze]
        reach = max(0.47 * source_side - 0.36 * zoom * self.side, 0) * np.sqrt(random.random())
        bearing = random.uniform(0, 2 * np.pi)
        centre = source_side / 2 + reach * np.array([np.cos(bearing), np.sin(bearing)])
        return np.column_stack([linear, centre - linear.sum(axis=1) * self.side / 2])

    def _warp(self, source: Array, view: Array) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(source, view, (self.side, self.side), flags=flags)

    def _texture(self, stock: Sequence[Floats], random: Generator) -> Array:
        view = self._view(tissue.SIDE, between(0.7, 1.2, random), random)
        return self._warp(stock[int(random.integers(len(stock)))], view)

    def _eye(self, picture: Bytes, truth: Bytes, inside: Array, random: Generator) -> Array:
        """Other tissue, seen through other media under other light."""
        gain: Array = np.zeros((self.side, self.side, 3), np.float32)
        if self._sometimes(0.3, random):
            cv2.scaleAdd(
                self._texture(self._choroids, random), between(0.08, 0.6, random), gain, gain
            )
        if self._sometimes(0.35, random):
            cv2.scaleAdd(self._texture(self._lesions, random), random.uniform(0.4, 1), gain, gain)
        level = np.array(cv2.mean(picture[::8, ::8])[:3], np.float32)
        light: Array = 1 + self.strength * random.uniform(0, 0.2) * clouds(self.side, 160, random)
        haze: Array = np.zeros_like(light)
        if self._sometimes(0.4, random):
            haze = random.uniform(0, 0.5) + 0.2 * clouds(
                self.side, between(50, 250, random), random
            )
        if self._sometimes(0.25, random):  # The rim is in shadow, or in glare.
            reach = 2 * int(between(2, 30, random)) + 1
            rim = (2 - cv2.blur(inside, (reach, reach)) * np.float32(2 / 255)).clip(0, 1)
            light *= 1 + random.uniform(-1, 0.5) * rim
        if self._sometimes(0.1, random):
            shadow = clouds(self.side, between(100, 300, random), random) * between(1, 3, random)
            light *= 1 - random.uniform(0.3, 0.8) / (1 + np.exp(2 - 2 * shadow))
        veil = level * np.exp(random.normal(0.1, 0.15, 3)).astype(np.float32)
        cv2.exp(gain, gain)
        _compose(picture, truth, gain, light, haze, veil)
        return gain

    def _camera(self, rgb: Array, random: Generator) -> Array:
        """Other optics, colour response, sensor and compression."""
        if self._sometimes(0.35, random):
            rgb = cv2.GaussianBlur(rgb, (0, 0), between(0.5, 1.2 + (random.random() < 0.3), random))
        mix = np.eye(3) + self.strength * random.normal(0, 0.05, (3, 3))
        mix *= np.exp(self.strength * (random.normal(0, 0.15, (3, 1)) + random.uniform(-0.5, 0.3)))
        if self._sometimes(0.1, random):
            mix *= between(0.25, 1, random)
        rgb = cv2.transform(rgb, mix)
        side = self.side
        if self._sometimes(0.35, random):
            side = int(side * random.uniform(0.55, 0.95))
            rgb = cv2.resize(rgb, (side, side))
        if self._sometimes(0.7, random):
            y, x = random.integers(self.side, size=2)
            grain = self._grain[random.integers(len(self._grain))][y : y + side, x : x + side]
            rgb = cv2.scaleAdd(grain, between(0.3, 2.5, random), rgb)
        if self._sometimes(0.15, random):
            soft, amount = (
                cv2.GaussianBlur(rgb, (7, 7), random.uniform(0.8, 2)),
                random.uniform(0, 1.2),
            )
            rgb = cv2.addWeighted(rgb, 1 + amount, soft, -amount, 0)
        gamma = np.exp(self.strength * (random.normal(0, 0.2) + random.normal(0, 0.08, 3)))
        curve = 128 * (np.arange(256)[:, None, None] / 128) ** gamma
        taken: Array = cv2.convertScaleAbs(rgb)
        taken = cv2.LUT(taken, np.rint(curve).clip(0, 255).astype(np.uint8))
        if self._sometimes(0.2, random):
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))]
            _, data = cv2.imencode(".jpg", cv2.cvtColor(taken, cv2.COLOR_RGB2BGR), quality)
            taken = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
            taken = cv2.cvtColor(taken, cv2.COLOR_BGR2RGB)
        return cv2.resize(taken, (self.side, self.side), interpolation=cv2.INTER_CUBIC)

    def _edit(self, rgb: Array, random: Generator) -> Array:
        """What people do to photographs before they share them."""
        if self._sometimes(0.07, random):  # Grey or red-free.
            weights = _LUMINANCE if random.random() < 0.5 else np.array([0.0, 1, 0])
            rgb = cv2.transform(rgb, np.tile(weights, (3, 1)))
        elif self._sometimes(0.04, random):  # An empty channel or two.
            rgb = cv2.transform(
                rgb, np.diag(random.choice(np.array([[0.0, 1, 1], [0, 1, 0], [1, 1, 0]])))
            )
        if self._sometimes(0.05, random):
            equaliser = cv2.createCLAHE(random.uniform(1.5, 4), (4, 4))
            rgb = cv2.merge([equaliser.apply(plane) for plane in cv2.split(rgb)])
        elif self._sometimes(0.06, random):  # Graham's subtraction of the local colour.
            reach = int(random.integers(15, 45))
            rgb = cv2.addWeighted(
                rgb, 4, cv2.blur(cv2.blur(rgb, (reach, reach)), (reach, reach)), -4, 128
            )
        return rgb


def _grain(side: int, random: Generator) -> Array:
    """Sensor noise of unit spread, partly shared between colours and between neighbours."""
    noise = random.standard_normal((side, side, 3), np.float32)
    noise += random.standard_normal((side, side, 1), np.float32) * np.float32(
        random.uniform(0, 1.5)
    )
    smooth: Array = cv2.GaussianBlur(noise, (5, 5), random.uniform(0.2, 0.8))
    return smooth / smooth.std()


@kernel
def _compose(
    picture: Bytes, truth: Bytes, gain: Floats, light: Floats, haze: Floats, veil: Floats
) -> None:
    """Turn `gain` into the picture that it, the light and the haze make."""
    one = np.float32(1)
    for y in range(len(picture)):
        for x in range(len(picture)):
            # Vessels lie in front of the tissue and keep their labels, so they must stay visible.
            behind = one - np.float32(0.6 / 255) * truth[y, x, 0]
            hidden = min(max(haze[y, x], np.float32(0)), np.float32(0.8))
            for c in range(3):
                seen = picture[y, x, c] * (one + behind * (gain[y, x, c] - one))
                gain[y, x, c] = light[y, x] * (seen + hidden * (veil[c] - seen))
