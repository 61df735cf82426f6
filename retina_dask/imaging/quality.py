"""Quality scores for one photograph, and the flags that no column can show.

Everything is taken from the green channel, which carries the vessels, at one fixed size, so that
scores compare across cameras and models. Contrast is taken on its logarithm, where it does not
depend on the exposure.
"""

import math

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats
from retina_dask.basics.columns import Row
from retina_dask.compiled.kernel import kernel
from retina_dask.imaging.fingerprint import fingerprint
from retina_dask.imaging.fov import Field
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.lines import line_depths, long_lines
from retina_dask.imaging.marks import marked_shares
from retina_dask.imaging.shrink import shrink

_SIDE = 288
_LEVELS = np.arange(256)
# Soft limits, so that the shares move with every change of exposure.
_TOO_DARK = 1 / (1 + (_LEVELS / 20) ** 4)
_WASHED_OUT = 1 / (1 + ((255 - _LEVELS) / 40) ** 4)
# The offset keeps the noise of the darkest levels from counting as contrast.
_LOG = np.log(_LEVELS + 10).astype(np.float32)
_VISIBLE_DEPTH = 0.05
_VISIBLE_LENGTH = 20


def assess(image: GridImage, field: Field) -> Row:
    """The values of `QUALITY_COLUMNS`. `field` is in the grid's pixels."""
    green, inside = _reduce(image)
    log = cv2.LUT(green, _LOG)
    smooth = cv2.GaussianBlur(log, (7, 7), 1.2)
    sharpness, detail, texture = _sharpness(log, smooth, inside)
    dark_lines, bright_lines = line_depths(np.asarray(cv2.blur(smooth, (3, 3))))
    contrast, strong = _percentiles(dark_lines, inside, 97, 98)
    shadow, highlight = _percentiles(cv2.blur(green, (25, 25)), inside, 5, 95)
    shares = cv2.calcHist([green], [0], inside, [256], [0, 256]).ravel() / np.count_nonzero(inside)
    under, over = float((shares * _TOO_DARK).sum()), float((shares * _WASHED_OUT).sum())
    evenness = (shadow + 1) / (highlight + 1)

    # No retina is so evenly lit, but one less its local mean is; its vessels have bright fringes.
    flattened = evenness > 0.85 and texture > 0.012
    # Vessels are dark lines alone. Noise, texture and everyday scenes have as many bright ones.
    bright = _percentiles(bright_lines, inside, 98)[0]
    lines_are_vessels = strong > (1.0 if flattened else 1.2) * bright
    busy = detail > (0.045 if lines_are_vessels else 0.035)
    red, mean_green, blue = image.rgb[::16, ::16][image.fov[::16, ::16]].sum(0)
    not_fundus = (
        blue > 1.15 * max(red, mean_green)
        or (busy and strong < bright and not flattened)
        or (field.fit < 0.6 and (busy or not lines_are_vessels))
    )
    enhanced = not not_fundus and (flattened or texture > 0.031)
    # Enhancement turns the vessels and their reflexes into black and white lines.
    glare, drawn = (None, None) if enhanced else marked_shares(image.rgb, image.fov)
    flags = {
        "not_fundus": not_fundus,
        "few_vessels": not lines_are_vessels,
        "enhanced": enhanced,
        "partial_field": np.count_nonzero(field.mask) < math.pi * field.diameter**2 / 8,
    }
    return {
        "picture_flags": ";".join(name for name, raised in flags.items() if raised) or None,
        "sharpness": sharpness,
        "vessel_contrast": contrast,
        "vessel_coverage": _coverage(dark_lines, inside),
        "underexposed": under,
        "overexposed": over,
        "evenness": evenness,
        "usable_share": max(0.0, 1 - under - over),
        "glare_share": glare,
        "drawn_share": drawn,
        "fingerprint": fingerprint(image.rgb, field),
    }


def _reduce(image: GridImage) -> tuple[Array, Array]:
    """Green at the fixed size, and the field (0 or 1) without its rim."""
    size = (_SIDE, _SIDE)
    green: Array = cv2.extractChannel(image.rgb, 1)
    # OpenCV is quick only when the factor is a whole number.
    if len(green) > _SIDE and len(green) % _SIDE:
        green = shrink(green, 0, 0, len(green), _SIDE, repeat_border=True)
    else:
        how = cv2.INTER_AREA if len(green) > _SIDE else cv2.INTER_CUBIC
        green = cv2.resize(green, size, interpolation=how)
    fov = cv2.resize(image.fov.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    inside = cv2.erode(fov, np.ones((9, 9), np.uint8), borderValue=(0,))
    return green, inside if inside[::2, ::2].any() else np.ones_like(inside)


def _sharpness(log: Array, smooth: Array, inside: Bytes) -> tuple[float, float, float]:
    """The slope of fine on coarse detail, which noise hardly moves; the mean and median coarse."""
    wide: Array = cv2.GaussianBlur(smooth, (15, 15), 3)
    across, squared, size = _detail_means(log, smooth, wide, inside)
    # The floor sends a featureless picture to 0 rather than to the ratio of its rounding errors.
    slope = across / (squared + 2e-5)
    return max(0.0, slope), size, _percentiles(cv2.absdiff(smooth, wide), inside, 50)[0]


@kernel
def _detail_means(log: Floats, smooth: Floats, wide: Floats, inside: Bytes) -> tuple[float, ...]:
    """Over every other row: the means of fine x coarse, of coarse squared, and of its size."""
    across = squared = size = count = np.float32(0)
    for y in range(0, len(log), 2):
        for x in range(log.shape[1]):
            weight = np.float32(inside[y, x])
            coarse = weight * (smooth[y, x] - wide[y, x])
            across += (log[y, x] - smooth[y, x]) * coarse
            squared += coarse * coarse
            size += abs(coarse)
            count += weight
    return float(across / count), float(squared / count), float(size / count)


def _coverage(depths: Array, inside: Bytes) -> float:
    """The share of the field within a twentieth of its diameter of a long visible line."""
    drawn = long_lines((depths > _VISIBLE_DEPTH) & inside.view(np.bool_), _VISIBLE_LENGTH)
    near = cv2.dilate(drawn, np.ones((25, 25), np.uint8))
    return cv2.countNonZero(cv2.bitwise_and(near, inside)) / cv2.countNonZero(inside)


def _percentiles(plane: Array, inside: Bytes, *percents: int) -> list[float]:
    values = _sample(plane, inside)
    values.sort()
    return [max(0.0, float(values[len(values) * percent // 100])) for percent in percents]


@kernel
def _sample(plane: Array, inside: Bytes) -> Floats:
    """The values inside, on every other row and column."""
    values, count = np.empty(plane.size, np.float32), np.uint64(0)
    for y in range(0, len(plane), 2):
        for x in range(0, plane.shape[1], 2):
            values[count] = plane[y, x]
            count += np.uint64(inside[y, x])
    return values[:count]
