"""Pixels of any depth and layout as 8-bit RGB."""

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.errors import ImageError

# The depths that cameras and converters put into 16-bit words.
_DEPTHS = (8, 10, 12, 14, 16)


def as_rgb(array: Array) -> Bytes:
    """An (height, width, 3) uint8 array in C order, from grey, grey + alpha, RGB or RGBA pixels.

    Whole numbers are scaled from the smallest usual depth that holds them, and floats from 0..1
    if they lie in it. What is wholly transparent becomes black.
    """
    pixels = np.asarray(array)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if (
        pixels.ndim != 3
        or pixels.shape[2] > 4
        or not pixels.size
        or pixels.dtype.kind not in "buif"
    ):
        raise ImageError(
            f"not an image: got {pixels.dtype} of shape {np.shape(array)}; "
            "give (height, width) or (height, width, 3) numbers"
        )
    channels = pixels.shape[2]
    colours = as_bytes(pixels[..., : 3 if channels >= 3 else 1])
    # An alpha channel of nothing but zeros is padding, not an invisible picture.
    if channels in (2, 4) and pixels[..., -1].any() and not pixels[..., -1].all():
        colours = colours * (pixels[..., -1:] != 0)
    colours = np.ascontiguousarray(colours)
    return colours if channels >= 3 else np.asarray(cv2.cvtColor(colours, cv2.COLOR_GRAY2RGB))


def largest_channel(pixels: Array) -> Array:
    """The maximum over three colours, several times faster than NumPy's."""
    red, green, blue = cv2.split(pixels)
    return np.maximum(np.maximum(red, green), blue)


def as_bytes(values: Array) -> Bytes:
    """Values of any depth in 8 bits."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    top = float(values.max())
    # Resampling leaves floats a little above 1.
    if values.dtype.kind in "bf" and top < 2:
        white = 1.0
    else:
        white = next((2.0**depth - 1 for depth in _DEPTHS if top < 2**depth), top)
    if white > 255 and values.dtype.kind in "ui":
        # Eight bits shifted up, rather than stretched, come back exactly.
        step = int(white + 1) // 256
        if not int(np.bitwise_or.reduce(values, axis=None)) % step:
            white = 255.0 * step
        elif top % 257 == 0 and not (values % 257).any():
            white = 65535.0
    scaled = values.astype(np.float32)
    scaled *= np.float32(255 / white)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
