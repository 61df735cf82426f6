"""Make one photograph look as if another camera had taken it, of a less healthy eye."""

import cv2
import numpy as np
from numpy.random import Generator

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.imaging.grid import GridImage

_LUMINANCE = np.array([0.299, 0.587, 0.114])
_GREEN = np.array([0.0, 1.0, 0.0])


def degrade(
    image: GridImage, vessel: Floats, strength: float, random: Generator
) -> tuple[Bytes, Floats]:
    """A green plane with other tissue, optics, light and sensor, and the labels to match.

    `vessel` is the share of each pixel that is vessel. `strength` runs from 0 to 1, and sets both
    how often each change is made and how far it goes.
    """

    def sometimes(chance: float) -> bool:
        return random.random() < chance * strength

    def up_to(most: float) -> float:
        return random.uniform(0, most * strength)

    mix = _GREEN + (_LUMINANCE - _GREEN) * (random.random() if sometimes(0.25) else 0)
    plane: Array = cv2.transform(image.rgb.astype(np.float32), mix[None] / 255)
    side = len(plane)
    if sometimes(0.6):  # Some vessels fainter than others, as arteries are beside veins.
        plane = _fade_vessels(plane, vessel, up_to(0.6) * _clouds(side, 40, random).clip(-1, 1.2))
    if sometimes(0.4):
        plane *= np.exp(up_to(0.05) * _clouds(side, random.uniform(2.5, 10), random))
    if sometimes(0.5):
        plane *= np.exp(_lesions(vessel, random))
    if sometimes(0.5):
        sigma = 0.4 + up_to(2.2 if sometimes(0.15) else 1.0)
        plane = cv2.GaussianBlur(plane, (0, 0), sigma)
        # Observers mark what they see, so a blurred vessel is labelled somewhat wider.
        vessel = np.asarray(cv2.GaussianBlur(vessel, (0, 0), 0.7 * sigma), np.float32)
    plane *= np.exp(up_to(0.2) * _clouds(side, random.uniform(80, 250), random))
    if sometimes(0.3):
        plane *= np.exp(random.uniform(-1.2, 1.0) * _rim(image, random))
    level = max(cv2.mean(plane, image.fov.view(np.uint8))[0], 0.01)
    plane = cv2.pow(plane / np.float32(level), np.exp(up_to(0.9) - 0.65 * strength))
    exposure = np.exp(random.uniform(np.log(0.16), np.log(0.6)))
    plane = plane * np.float32(255 * level * (exposure / level) ** up_to(1))
    if sometimes(0.7):
        grain: Array = random.standard_normal(plane.shape, np.float32)
        grain = cv2.GaussianBlur(grain, (5, 5), random.uniform(0.2, 0.8))
        plane = plane + grain * image.fov * np.float32(
            up_to(6 if sometimes(0.1) else 2.2) / grain.std()
        )
    if sometimes(0.25):
        plane += up_to(1.2) * (plane - cv2.GaussianBlur(plane, (0, 0), random.uniform(0.8, 2.5)))
    green = np.rint(plane).clip(0, 255).astype(np.uint8)
    if sometimes(0.2):
        _, data = cv2.imencode(".jpg", green, [cv2.IMWRITE_JPEG_QUALITY, int(95 - up_to(40))])
        green = np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE), np.uint8)
    return green, vessel


def _clouds(side: int, size: float, random: Generator) -> Array:
    """Smooth noise of about unit spread, in blobs `size` pixels across."""
    coarse = random.standard_normal((int(side / size) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _fade_vessels(plane: Array, vessel: Floats, fade: Array) -> Array:
    """Move vessels towards the tissue around them by the share `fade`, or away if negative."""
    near = cv2.GaussianBlur(cv2.dilate(vessel, np.ones((3, 3), np.uint8)), (5, 5), 0.8)
    clear = 1.001 - near
    tissue = cv2.blur(plane * clear, (13, 13)) / cv2.blur(clear, (13, 13))
    return np.maximum(plane + fade * near * (tissue - plane), 0)


def _lesions(vessel: Floats, random: Generator) -> Array:
    """The log gain of ragged patches: bright like exudates and scars, or dark like bleeding."""
    side = len(vessel)
    gain = np.zeros((side, side), np.float32)
    for sign in random.choice([-1, 1, 1], 3):
        size = np.exp(random.uniform(np.log(3), np.log(50)))
        shape = _clouds(side, size, random) + 0.25 * _clouds(side, max(size / 3, 2), random)
        shape += 0.7 * _clouds(side, 90, random) - random.uniform(1.6, 2.8)
        patches = (shape * random.uniform(1, 5)).clip(0, 1)
        patches *= random.uniform(0.1, 0.5) if sign < 0 else random.uniform(0.1, 1.0)
        if sign > 0 and size > 12:  # The pigment that borders a scar or the optic disc.
            border = (1 - np.abs(shape) * size / random.uniform(3, 8)).clip(0, 1)
            patches -= border * (0.2 * _clouds(side, 30, random)).clip(0, 0.4)
        # Vessels lie in front of most lesions, and keep their labels, so they must stay visible.
        gain += np.float32(sign) * patches * (1 - 0.4 * vessel)
    return gain


def _rim(image: GridImage, random: Generator) -> Array:
    """A band along the edge of the field, from 0 to 1, for shadow or glare."""
    depth = cv2.distanceTransform(image.fov.view(np.uint8), cv2.DIST_L2, 5)
    width = len(depth) * np.exp(random.uniform(np.log(0.008), np.log(0.08)))
    patchy = (0.6 + 0.4 * _clouds(len(depth), 200, random)).clip(0, 1)
    return patchy * np.exp(-np.square(np.maximum(depth - 3, 0) / np.float32(width)))
