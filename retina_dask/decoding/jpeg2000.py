"""JPEG 2000, also in its high-throughput form, as a bare stream or in boxes."""

import imagecodecs

from retina_dask.decoding import raster
from retina_dask.decoding.stored import Stored, Wanted

read_size = raster.read_size


def decode(data: bytes, wanted: Wanted) -> Stored:
    pixels = imagecodecs.jpeg2k_decode(data, numthreads=1)
    return Stored(pixels, pixels.shape[:2])
