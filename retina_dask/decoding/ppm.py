"""PPM, PGM and PBM."""

import re

import cv2
import numpy as np

from retina_dask.decoding import raster
from retina_dask.decoding.stored import Stored, Wanted

read_size = raster.read_size


def decode(data: bytes, wanted: Wanted) -> Stored:
    kind, _, _, white, *_ = re.sub(rb"#.*", b"", data[:4096] + b"\n0").split()
    if kind not in (b"P3", b"P6") or int(white) <= 255:
        return raster.decode(data, wanted)
    # Pillow would keep the top byte of each colour: 4 bits of 12 that are held in 16.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels are cut short")
    return Stored(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), pixels.shape[:2])
