"""Training views: lessons as if taken with another field, aim and camera, of a less healthy eye."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.imaging.landmarks import closed_curve, fill_curve
from retina_dask.methods.landmarks import looks
from retina_dask.methods.landmarks.lessons import Lesson
from retina_dask.methods.landmarks.looks import CLOSE_UP_SIDE, OVERVIEW_SIDE, Frame
from retina_dask.methods.landmarks.mishaps import Mishaps, blob
from retina_dask.methods.learned.tissue import between

_NAN = complex(np.nan, np.nan)
_FIELD_RADIUS = 0.465


class Scene(NamedTuple):
    """An overview and its truth. NaN is unknown, and an infinite position is out of view."""

    planes: Floats
    disc: complex
    fovea: complex
    axis: complex


class Detail(NamedTuple):
    """A close-up, the share of each output cell that is disc, and the fovea or NaN."""

    planes: Floats
    disc: Floats
    fovea: complex


class Scenes:
    def __init__(self, lessons: Sequence[Lesson], random: Generator) -> None:
        self.random = random
        self.mishaps = Mishaps([one.detail for one in lessons[:32]], random)

    def overview(self, lesson: Lesson) -> Scene:
        random, side = self.random, OVERVIEW_SIDE
        span = abs(lesson.axis or looks.USUAL_SPAN)
        frame, own_field = self._aim(lesson, span)
        rgb, known = looks.colours_and_fov(frame.cut(lesson.coarse, side))
        fov = known if own_field else self._field()
        if not own_field:
            # Real tissue is hidden too, or made-up tissue would tell the nasal side.
            if random.random() < 0.3:
                known = known & (blob(side, 0.6 * self._bearing(), 0.25) < 0.5)
            rgb = self._extended(lesson, frame, rgb, known)
        disc, fovea = (
            complex(frame.sees(_NAN if p is None else p)) for p in (lesson.disc, lesson.fovea)
        )
        axis = complex(frame.sees(frame.centre + (lesson.axis or _NAN)))
        size = span / abs(frame.across) / looks.DISCS_PER_SPAN
        if random.random() < 0.02:  # No eye at all.
            rgb, disc, fovea, axis = self.mishaps.nothing(rgb), np.inf, np.inf, _NAN
        rgb = self.mishaps.befall(rgb, size, disc, fovea)
        if not self._shows(known, disc) and self._shows(fov, disc):
            disc = _NAN
        if not self._shows(known, fovea) and self._shows(fov, fovea):
            fovea = _NAN
        if np.isnan(fovea) and abs(disc + axis) > _FIELD_RADIUS + size:
            fovea = np.inf
        disc, fovea = (p if np.isnan(p) or self._shows(fov, p) else np.inf for p in (disc, fovea))
        return Scene(_input(rgb, fov), disc, fovea, axis)

    def disc(self, lesson: Lesson) -> Detail:
        assert lesson.centroid is not None and lesson.radii is not None
        random, side = self.random, CLOSE_UP_SIDE
        diameter = 2 * float(lesson.radii.mean())
        width = looks.CLOSE_UP_WIDTH * diameter * np.exp(random.uniform(-0.3, 0.35))
        frame = self._frame(lesson.centroid + diameter * self._scatter(0.1), width, 0.08)
        edge = frame.sees(lesson.centroid + closed_curve(lesson.radii))
        inside = fill_curve(looks.pixel_of(edge, 2 * side), (2 * side, 2 * side))
        share = looks.shrunk(inside.astype(np.float32), side)
        rgb, fov = self._close(lesson, frame)
        rgb = self.mishaps.around_disc(rgb, share) if random.random() < 0.4 else rgb
        rgb = self.mishaps.befall(rgb, diameter / width, complex(edge.mean()), _NAN, 0.7)
        return Detail(_input(rgb, fov), looks.shrunk(share, side // 2), _NAN)

    def fovea(self, lesson: Lesson) -> Detail:
        assert lesson.fovea is not None
        diameter = abs(lesson.axis or looks.USUAL_SPAN) / looks.DISCS_PER_SPAN
        width = looks.CLOSE_UP_WIDTH * diameter * np.exp(self.random.uniform(-0.2, 0.2))
        frame = self._frame(lesson.fovea + diameter * self._scatter(0.15), width, 0.04)
        rgb, fov = self._close(lesson, frame)
        at = complex(frame.sees(lesson.fovea))
        rgb = self.mishaps.befall(rgb, diameter / width, _NAN, at, 0.7)
        no_disc = np.zeros((CLOSE_UP_SIDE // 2,) * 2, np.float32)
        return Detail(_input(rgb, fov), no_disc, at)

    def _aim(self, lesson: Lesson, span: float) -> tuple[Frame, bool]:
        """A view, and whether it keeps the photograph's own field."""
        random = self.random
        choice = random.random()
        if choice < 0.35 or lesson.disc is None:
            centre = self._scatter(0.012)
            return self._frame(centre, np.exp(random.uniform(-0.06, 0.06)), 0.03), True
        # From about 25 to 65 degrees.
        width = span / between(0.25, 0.62, random)
        if choice < 0.62:
            centre = lesson.disc + width * self._scatter(0.06)
        elif choice < 0.84:
            centre = lesson.disc + (lesson.axis or 0) * random.uniform(0.4, 1.15)
            centre += width * self._scatter(0.05)
        elif choice < 0.91:  # The macula alone, where a lesion is easily taken for the disc.
            width = span / random.uniform(0.5, 0.68)
            centre = lesson.disc + (lesson.axis or 0) + width * self._scatter(0.04)
        else:
            centre = self._scatter(0.2)
        return self._frame(centre, width, 0.04), False

    def _frame(self, centre: complex, width: float, squeeze: float) -> Frame:
        """Mostly upright, since the fovea is a little below the disc, but not always."""
        random = self.random
        angle = random.normal(0, 0.13) if random.random() < 0.85 else random.uniform(0, 2 * np.pi)
        turn, stretch = width * np.exp(1j * angle), np.exp(random.normal(0, squeeze / 2))
        mirror = 1 if random.random() < 0.5 else -1
        return Frame(
            complex(centre), complex(turn * mirror * stretch), complex(turn * 1j / stretch)
        )

    def _field(self) -> Bytes:
        """A circle, often cut flat."""
        random, side = self.random, OVERVIEW_SIDE
        fov = np.zeros((side, side), np.uint8)
        radius = round(2 * side * _FIELD_RADIUS * random.uniform(0.96, 1.04))
        cv2.circle(fov, (side - 1, side - 1), radius, (1,), -1, shift=1)
        for plane, chance in ((fov, 0.4), (fov.T, 0.12)):
            if random.random() < chance:
                cut = int(side * random.uniform(0.05, 0.2))
                plane[:cut] = plane[-cut:] = 0
        return fov

    def _extended(self, lesson: Lesson, frame: Frame, rgb: Bytes, known: Bytes) -> Bytes:
        """Make up what the photograph does not show: its own vessels, turned about the disc."""
        assert lesson.disc is not None
        side = len(rgb)
        weight = cv2.blur(cv2.erode(known, np.ones((7, 7), np.uint8)).astype(np.float32), (7, 7))
        sums = looks.shrunk(
            cv2.merge([*cv2.split(rgb), np.ones_like(known)]) * weight[..., None], 20
        )
        sums = cv2.GaussianBlur(sums, (0, 0), 1.5) + 0.01 * sums.mean((0, 1)) + 1e-6
        tissue = cv2.resize(sums[..., :3] / sums[..., 3:], (side, side))
        vessels = np.ones((side, side), np.float32)
        for way in (-1j, 1j):
            turn = np.exp(way * self.random.uniform(1.7, 2.9))
            centre = lesson.disc + turn * (frame.centre - lesson.disc)
            detail = Frame(centre, turn * frame.across, turn * frame.down).cut(
                255 - lesson.detail, side
            )
            vessels -= (
                (detail > 110)
                * (detail - np.float32(127))
                * np.float32(self.random.uniform(0.3, 0.9) / 128)
            )
        made = cv2.convertScaleAbs(tissue * cv2.merge([(1 + vessels) / 2, vessels, vessels]))
        return np.asarray(cv2.blendLinear(rgb, made, weight, 1 - weight))

    def _close(self, lesson: Lesson, frame: Frame) -> tuple[Bytes, Bytes]:
        rgb, fov = looks.colours_and_fov(frame.cut(lesson.fine, CLOSE_UP_SIDE))
        if self.random.random() < 0.25:  # The rim of a narrower field.
            fov &= blob(CLOSE_UP_SIDE, self.random.uniform(0.75, 1.22) * self._bearing(), 1) > 0.49
        return rgb, fov

    def _scatter(self, spread: float) -> complex:
        return complex(*self.random.normal(0, spread, 2))

    def _bearing(self) -> complex:
        return complex(np.exp(2j * np.pi * self.random.random()))

    @staticmethod
    def _shows(fov: Bytes, position: complex) -> bool:
        """Whether a position is in the field, or within two pixels of it."""
        if not abs(position) < 0.6:
            return False
        pixel = looks.pixel_of(position, len(fov))
        y, x = round(pixel.imag), round(pixel.real)
        return bool(fov[max(y - 2, 0) : max(y + 3, 0), max(x - 2, 0) : max(x + 3, 0)].any())


def _input(rgb: Bytes, fov: Bytes) -> Array:
    return cv2.merge(looks.planes(rgb, fov))
