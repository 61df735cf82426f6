"""A fingerprint by which copies of one photograph are found, also if saved again or resized.

Its first bytes are the signs of the field's coarse cosine coefficients: they tell eyes apart, and
are searched by band. The rest are the mean brightness of 24 regions: they tell two shots of
one eye apart, since no two are lit alike. No vessel can be drawn from so little.
"""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.imaging.fov import Field

FINGERPRINT_BYTES = 64
_SIGN_BYTES = 40
# Copies differ by no more than this: in signs, and in mean grey levels of the regions.
_MOST_SIGNS, _MOST_LEVELS = 40, 0.3

_SIDE = 64
_Y, _X = np.indices((_SIDE, _SIDE))
_SPOKES = (_X + 0.5 + 1j * (_Y + 0.5)) * 2 / _SIDE - (1 + 1j)
_WINDOW = np.clip((0.95 - np.abs(_SPOKES)) / 0.2, 0, 1).astype(np.float32)
# The lowest frequencies hold what all eyes share: a bright disc and a dark macula.
_COEFFICIENTS = np.argsort((_Y**2 + _X**2).ravel(), kind="stable")[28 : 28 + 8 * _SIGN_BYTES]
_RINGS = np.concatenate(
    [r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in ((0.35, 8), (0.75, 16))]
)
_REGIONS = np.exp(-(np.abs(_SPOKES.ravel() - _RINGS[:, None]) ** 2) / 0.05).astype(np.float32)
# Light is kept to an eighth of a grey level, and so wraps round every 32 levels.
_STEPS = 8
# Each band is three bytes of signs, and no two bands share more than one.
_BANDS = [
    [(first + step) % _SIGN_BYTES for step in steps]
    for steps in ((0, 11, 25), (0, 7, 19))
    for first in range(_SIGN_BYTES)
]
# So many of a band's earlier holders are compared. This keeps a heap of copies linear in time.
_NEIGHBOURS = 8


def fingerprint(rgb: Bytes, field: Field) -> bytes:
    """Of a photograph and its field, both on the grid."""
    # JPEG keeps this mix of the colours best.
    small: Array = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    for _ in range(2):
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    inside = cv2.erode(field.mask[2::4, 2::4] * np.uint8(255), np.ones((7, 7), np.uint8))
    # The grid's own place is rounded and its scale has some play, so go by the circle.
    step = field.diameter / 4 / _SIDE
    top, left = (
        (middle + 0.5) / 4 - 0.5 - step * (_SIDE - 1) / 2
        for middle in (field.centre_y, field.centre_x)
    )
    grey, weight = (
        cv2.warpAffine(
            cv2.GaussianBlur(plane.astype(np.float32), (5, 5), step / 2),
            np.array([[step, 0, left], [0, step, top]]),
            (_SIDE, _SIDE),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for plane in (small, inside)
    )
    weight = weight * _WINDOW
    log = np.log(grey + 16)
    detail = log - cv2.GaussianBlur(log, (0, 0), 3)
    # Softly limited, or the disc alone would decide the signs.
    detail = np.tanh(detail / (3 * np.abs(detail[_WINDOW == 1]).mean() + 1e-6))
    signs = cv2.dct(detail * weight).ravel()[_COEFFICIENTS] > 0
    means = _REGIONS @ (weight * grey).ravel() / (_REGIONS @ weight.ravel() + 255)
    light = np.rint(_STEPS * means).astype(np.int64).astype(np.uint8)
    return np.packbits(signs).tobytes() + light.tobytes()


def differences(first: Bytes, second: Bytes) -> tuple[Array, Array]:
    """Between rows of fingerprints: the signs that differ, and the mean difference in light."""
    signs = np.bitwise_count(first[..., :_SIGN_BYTES] ^ second[..., :_SIGN_BYTES]).sum(-1)
    light = (first[..., _SIGN_BYTES:] - second[..., _SIGN_BYTES:]).view(np.int8) / _STEPS
    # Programs round differently, which moves all the regions alike by up to a level.
    offset = light.mean(-1, keepdims=True).clip(-1, 1)
    return signs, np.abs(light - offset).mean(-1)


def matches(first: Bytes, second: Bytes) -> Mask:
    """Which rows of two arrays of fingerprints show the same photograph."""
    signs, light = differences(first, second)
    return np.asarray((signs <= _MOST_SIGNS) & (light <= _MOST_LEVELS))


def matching_pairs(fingerprints: Bytes) -> Array:
    """Rows (earlier, later) of an (n, 64) array that match: enough pairs to join all copies."""
    count = len(fingerprints)
    # Each row's last partner, which later bands need not compare with it again.
    partner, pairs = np.full(count, -1), [np.empty(0, np.int64)]
    numbers = np.arange(count, dtype=np.uint64)
    columns = np.ascontiguousarray(fingerprints[:, :_SIGN_BYTES].T)
    for band in _BANDS:
        keys = numbers.copy()
        for place, column in enumerate(band):
            keys |= columns[column].astype(np.uint64) << np.uint64(40 + 8 * place)
        keys.sort()
        rows, keys = (keys & np.uint64(2**40 - 1)).astype(np.int64), keys >> np.uint64(40)
        seeking = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        for back in range(1, _NEIGHBOURS + 1):
            seeking = seeking[(seeking >= back) & (keys[seeking] == keys[seeking - back])]
            earlier, later = rows[seeking - back], rows[seeking]
            new = np.flatnonzero(partner[later] != earlier)
            new = new[matches(fingerprints[earlier[new]], fingerprints[later[new]])]
            partner[later[new]] = earlier[new]
            pairs.append(earlier[new] * count + later[new])
            seeking = seeking[partner[later] != earlier]
    return np.column_stack(np.divmod(np.unique(np.concatenate(pairs)), max(count, 1)))
