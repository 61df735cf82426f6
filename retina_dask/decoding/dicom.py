"""DICOM photographs. Importing pydicom is slow, so this is imported only when one is met."""

import io
from collections.abc import Sequence
from typing import IO

import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, pixel_array

from retina_dask.basics.arrays import Bytes
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.decoding.formats import check_pixels
from retina_dask.decoding.raster import open_header, stored_pixels
from retina_dask.imaging.pixels import as_rgb

_OPHTHALMIC = {
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
}
# Older cameras and converters use these classes, which hold photographs under some modalities.
_GENERAL = {
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_PHOTOGRAPHIC_MODALITIES = {"OP", "XC", "OT", "SC", ""}
# How much retina a frame can span. Outside this, the spacing is a placeholder or a screen's.
_FRAME_MM = (2.0, 45.0)
_MAX_SPACING_MM = 0.1
_CAMERA = ("Manufacturer", "ManufacturerModelName")
# The JPEG marker that says "these channels are red, green and blue".
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def read_header(file: IO[bytes], *, with_pixels: bool = False) -> pydicom.Dataset:
    """Parse a file, and refuse it unless it is one photograph of a usable size."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=not with_pixels)
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    modality = dataset.get("Modality") or ""
    if not kind:
        raise ValueError("its header names no kind of object")
    if kind not in _OPHTHALMIC and not (kind in _GENERAL and modality in _PHOTOGRAPHIC_MODALITIES):
        raise ImageError(
            f"DICOM object is not a fundus photograph: it is {uid.UID(kind).name}, "
            f"modality {modality or 'unknown'}"
        )
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise ImageError(f"DICOM object has several frames: {frames}; save each as its own file")
    check_pixels(dataset.Rows, dataset.Columns)
    return dataset


def decode_dicom(data: bytes, keywords: Sequence[str]) -> tuple[Bytes, Row]:
    """The photograph in RGB, and those of its tags that identify nobody or were asked for."""
    dataset = read_header(io.BytesIO(data), with_pixels=True)
    side = _text(dataset, "ImageLaterality") or _text(dataset, "Laterality")
    metadata: Row = {
        "laterality": side if side in ("L", "R") else None,
        "camera": " ".join(filter(None, (_text(dataset, key) for key in _CAMERA))) or None,
        "pixel_spacing_um": _pixel_spacing_um(dataset),
    }
    asked: Row = {f"dicom_{keyword}": _text(dataset, keyword) for keyword in keywords}
    return _rgb(dataset), metadata | asked


def _rgb(dataset: pydicom.Dataset) -> Bytes:
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    colours = dataset.PhotometricInterpretation
    if syntax in uid.JPEGTransferSyntaxes:
        stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
        # Without a JFIF or Adobe marker, only the DICOM header can say that a stream is RGB.
        if colours == "RGB" and b"JFIF" not in stream[:64] and b"Adobe" not in stream[:64]:
            stream = stream[:2] + _ADOBE_RGB + stream[2:]
        pixels = stored_pixels(open_header(io.BytesIO(stream), "JPEG"), stream)
    elif (
        syntax in uid.JPEGLSTransferSyntaxes and not pydicom.pixels.get_decoder(syntax).is_available
    ):
        raise ImageError("unsupported format: JPEG-LS in DICOM; install pyjpegls to read it")
    else:
        pixels = pixel_array(dataset)
    rgb = as_rgb(apply_color_lut(pixels, dataset) if colours == "PALETTE COLOR" else pixels)
    return ~rgb if colours == "MONOCHROME1" else rgb


def _pixel_spacing_um(dataset: pydicom.Dataset) -> float | None:
    try:
        along_y, along_x = (float(value) for value in dataset.PixelSpacing)
    except (AttributeError, TypeError, ValueError):
        return None
    spacing = (along_y + along_x) / 2
    spans_a_retina = _FRAME_MM[0] <= spacing * max(dataset.Rows, dataset.Columns) <= _FRAME_MM[1]
    is_square = abs(along_y - along_x) <= 0.05 * spacing
    plausible = spans_a_retina and is_square and spacing <= _MAX_SPACING_MM
    return round(1000 * spacing, 6) if plausible else None


def _text(dataset: pydicom.Dataset, keyword: str) -> str | None:
    value = dataset.get(keyword)
    values = value if isinstance(value, MultiValue) else [] if value is None else [value]
    return "\\".join(map(str, values)).strip() or None
