"""Which files are images, and how large one may be."""

import re
import zlib

from retina_dask.basics.errors import ImageError

MAX_PIXELS = 100_000_000
MAX_SIDE = 30_000
MAX_FILE_BYTES = 1_000_000_000

# Enough of a file's start to tell its format, even when gzipped under a long name.
HEAD_BYTES = 1024
GZIP = b"\x1f\x8b\x08"

# DICOM and RAW come early because they may start as a TIFF does. Most names are Pillow's.
_SIGNATURES = {
    "DICOM": rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(UL|OB|CS|UI|.\x00\x00\x00)",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "RAW": rb"II\*\x00....CR\x02|IIR[OS]|IIU\x00|MMOR|FUJIFILMCCD|....ftypcrx ",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "PPM": rb"P[1-6]\s+(#|\d+\s+[\d#])",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\x00\x00\x00",
    "WEBP": rb"RIFF....WEBP",
    "JPEG2000": rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51",
    "AVIF": rb"....ftypavi[fs]",
    "HEIF": rb"....ftyp(hei[cx]|mif1)",
    "JXL": rb"\x00\x00\x00\x0cJXL ",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()),
    re.DOTALL,
)
_IMAGE_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|png|tiff?|p[bgnp]m|gif|bmp|webp|jp[2xh]|j2[kc]|jhc|jxl|avif|hei[cf]"
    r"|dcm|dicom)(\.gz)?\Z",
    re.IGNORECASE,
)


def format_of(head: bytes) -> str | None:
    """The image format with which a file starts, gzipped or not."""
    if head.startswith(GZIP):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head[:HEAD_BYTES], HEAD_BYTES)
        except zlib.error:
            return None
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


def image_stem(name: str) -> str | None:
    """A file name without its image extension, or None if it has no such extension."""
    found = _IMAGE_NAME.search(name)
    return name[: found.start()] if found else None


def check_pixels(height: int, width: int) -> None:
    """Refuse an image that is larger than any fundus camera makes."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise too_many_pixels(f"{width} x {height} pixels")


def raw_file() -> ImageError:
    """The error for a camera's raw file, of which a decoder would give only the preview."""
    return ImageError("unsupported format: a camera's raw file; develop it as TIFF or JPEG")


def too_many_pixels(size: str) -> ImageError:
    """The error for an image of this `size`."""
    return ImageError(
        f"image too large: {size}; reduce it to {MAX_PIXELS // 10**6} megapixels "
        f"and {MAX_SIDE} pixels a side"
    )
