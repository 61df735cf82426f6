"""Quality scores and flags for one photograph.

Everything is taken from the green channel, which carries the vessels, at one fixed size, so that
scores compare across cameras and models. Contrast is taken on its logarithm, where it does not
depend on the exposure.
"""

import math

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.basics.columns import Row
from retina_dask.imaging.grid import Field, GridImage

_SIDE = 288
_LEVELS = np.arange(256)
# Soft limits, so that the shares move with every change of exposure.
_TOO_DARK = 1 / (1 + (_LEVELS / 20) ** 4)
_WASHED_OUT = 1 / (1 + ((255 - _LEVELS) / 40) ** 4)
# The offset keeps the noise of the darkest levels from counting as contrast.
_LOG = np.log(_LEVELS + 10).astype(np.float32)
# Turns the smoothed curvature across a typical vessel into its depth in log green.
_DEPTH = 6.0
_VISIBLE_DEPTH = 0.05
_VISIBLE_LENGTH = 20


def assess(image: GridImage, field: Field) -> Row:
    """The values of `QUALITY_COLUMNS`."""
    green, inside = _reduce(image)
    log = cv2.LUT(green, _LOG)
    smooth = cv2.GaussianBlur(log, (7, 7), 1.2)
    sharpness, detail = _sharpness(log, smooth, inside)
    dark_lines, bright_lines = _line_depths(smooth)
    contrast, strong = _percentiles(dark_lines, inside, 97, 98)
    shadow, highlight = _percentiles(cv2.blur(green, (25, 25)), inside, 5, 95)
    shares = cv2.calcHist([green], [0], inside, [256], [0, 256]).ravel() / np.count_nonzero(inside)
    under, over = float((shares * _TOO_DARK).sum()), float((shares * _WASHED_OUT).sum())
    coverage = _coverage(dark_lines, inside)
    evenness = (shadow + 1) / (highlight + 1)

    # Vessels are dark lines alone. Noise, texture and everyday scenes have as many bright ones.
    lines_are_vessels = strong > 1.2 * _percentiles(bright_lines, inside, 98)[0]
    busy = detail > (0.045 if lines_are_vessels else 0.035)
    red, _, blue = image.rgb[::16, ::16][image.fov[::16, ::16]].sum(0)
    flags = {
        "not_fundus": busy or blue > 1.15 * red or (field.fit < 0.5 and not lines_are_vessels),
        "few_vessels": contrast < 0.072 or coverage < 0.35 or not lines_are_vessels,
        "blurred": sharpness < 0.38,
        "underexposed": under > 0.25,
        "overexposed": over > 0.15,
        "uneven_light": evenness < 0.2,
        "uncertain_fov": field.fit < 0.6,
        "partial_field": np.count_nonzero(field.mask) < math.pi * field.diameter**2 / 8,
        "low_resolution": field.diameter < 200,
    }
    return {
        "quality_flags": ";".join(name for name, raised in flags.items() if raised) or None,
        "sharpness": sharpness,
        "vessel_contrast": contrast,
        "vessel_coverage": coverage,
        "underexposed": under,
        "overexposed": over,
        "evenness": evenness,
        "usable_share": max(0.0, 1 - under - over),
        "fov_fit": field.fit,
    }


def _reduce(image: GridImage) -> tuple[Array, Array]:
    """Green at the fixed size, and the field (0 or 1) without its rim."""
    size = (_SIDE, _SIDE)
    how = cv2.INTER_AREA if len(image.fov) > _SIDE else cv2.INTER_CUBIC
    green = cv2.resize(cv2.extractChannel(image.rgb, 1), size, interpolation=how)
    fov = cv2.resize(image.fov.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    inside = cv2.erode(fov, np.ones((9, 9), np.uint8), borderValue=(0,))
    return green, inside if inside[::2, ::2].any() else np.ones_like(inside)


def _sharpness(log: Array, smooth: Array, inside: Bytes) -> tuple[float, float]:
    """The slope of fine on coarse detail, which noise hardly moves; and the mean coarse detail."""
    coarse = (smooth - cv2.GaussianBlur(smooth, (15, 15), 3))[::2]
    fine, inside = log[::2] - smooth[::2], inside[::2]
    # The floor sends a featureless picture to 0 rather than to the ratio of its rounding errors.
    slope = _mean(fine * coarse, inside) / (_mean(coarse * coarse, inside) + 2e-5)
    return max(0.0, slope), _mean(np.abs(coarse), inside)


def _line_depths(smooth: Array) -> tuple[Array, Array]:
    """The depth of dark lines and the height of bright ones; blobs and edges count for little."""
    wider = cv2.blur(smooth, (3, 3))
    xx, yy, xy = (
        cv2.Sobel(wider, -1, dx, dy, scale=_DEPTH / 4) for dx, dy in ((2, 0), (0, 2), (1, 1))
    )
    # The Hessian's eigenvalues sum to `trace` and differ by `gap`; on a line the two are equal.
    trace, gap = xx + yy, np.sqrt((xx - yy) ** 2 + 4 * xy**2)
    # That is min(trace, 2 gap - trace), and the same for the negated picture.
    return gap - np.abs(trace - gap), gap - np.abs(trace + gap)


def _coverage(depths: Array, inside: Bytes) -> float:
    """The share of the field within a twentieth of its diameter of a long visible line."""
    visible: Mask = depths > _VISIBLE_DEPTH
    lines, _ = cv2.findContours(inside * visible, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    long = [line for line in lines if math.hypot(*cv2.boundingRect(line)[2:]) >= _VISIBLE_LENGTH]
    drawn = cv2.drawContours(np.zeros_like(inside), long, -1, (1,))
    return _mean(cv2.dilate(drawn, np.ones((25, 25), np.uint8)), inside)


def _percentiles(plane: Array, inside: Bytes, *percents: int) -> list[float]:
    values = np.sort(plane[::2, ::2][inside[::2, ::2].view(np.bool_)].astype(np.float32))
    return [max(0.0, float(values[len(values) * percent // 100])) for percent in percents]


def _mean(plane: Array, inside: Bytes) -> float:
    return float(cv2.mean(plane, inside)[0])
