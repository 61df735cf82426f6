"""What lies over the retina: reflections and lettering, which are white, and drawn lines."""

import numpy as np

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.compiled.kernel import kernel

# A mark is narrower than twice this share of the grid; the optic cup is wider.
_REACH = 0.01
# Exudates are yellow. A reflection adds this much to blue, and more than to red or green.
_GLARE_LEVELS = 55


def marked_shares(rgb: Bytes, fov: Mask) -> tuple[float, float]:
    """The shares of the field under thin white marks, and under thin dark ones."""
    white, dark, seen = _count(rgb.reshape(-1), fov, max(2, round(_REACH * len(fov))))
    return white / max(seen, 1), dark / max(seen, 1)


@kernel
def _count(pixels: Bytes, fov: Mask, reach: int) -> tuple[int, int, int]:
    """Compare a 16th of the pixels with the pair beside each, and the pair above and below."""
    side = len(fov)
    white = dark = seen = 0
    for y in range(reach, side - reach, 4):
        for x in range(reach + y // 4 % 4, side - reach, 4):
            if fov[y, x]:
                at = 3 * (y * side + x)
                mark = _mark(pixels, at, 3 * reach) | _mark(pixels, at, 3 * reach * side)
                white, dark, seen = white + (mark & 1), dark + (mark >> 1), seen + 1
    return white, dark, seen


@kernel(inline="always")
def _mark(pixels: Bytes, at: int, step: int) -> int:
    """1 if a pixel is much whiter than those a `step` to either side, and 2 if much darker."""
    a, here, b = np.uint32(at - step), np.uint32(at), np.uint32(at + step)
    one, two = np.uint32(1), np.uint32(2)
    red, green, blue = (
        np.int64(pixels[here]),
        np.int64(pixels[here + one]),
        np.int64(pixels[here + two]),
    )
    bluer = blue - max(pixels[a + two], pixels[b + two])
    if bluer > _GLARE_LEVELS:
        redder = red - max(pixels[a], pixels[b])
        greener = green - max(pixels[a + one], pixels[b + one])
        return int(bluer > max(redder, greener) or min(red, green, blue) > 245)
    # Blood is never so much darker than the retina, in red or even in green.
    in_red = 3 * red + 30 < min(pixels[a], pixels[b])
    return 2 * (in_red | (5 * green + 40 < min(pixels[a + one], pixels[b + one])))
