"""DICOM photographs. Importing pydicom is slow, so this is imported only when one is met."""

import io
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import cv2
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, pixel_array

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.columns import Row
from retina_dask.basics.errors import ImageError
from retina_dask.decoding import jpeg
from retina_dask.decoding.formats import check_pixels
from retina_dask.decoding.stored import Stored, Wanted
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
# Values of ImageType. In an angiogram the vessels are bright, and a montage has no one field.
_OTHER_PICTURES = {
    "FA": "a fluorescein angiogram",
    "ICG": "an indocyanine green angiogram",
    "MONTAGE": "a montage",
    "THUMBNAIL": "a thumbnail",
    "LOCALIZER": "the localiser of a scan",
}
_JPEG_XL = [f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112)]
# Black, in YCbCr taken for RGB and in RGB taken for YCbCr.
_MISREAD_BLACK = {False: (0, 128, 128), True: (0, 135, 0)}


def read_size(file: IO[bytes]) -> tuple[int, int]:
    """Also refuses whatever is not one photograph."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=True)
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    modality = dataset.get("Modality") or ""
    if not kind:
        raise ValueError("its header names no kind of object")
    if kind not in _OPHTHALMIC and not (kind in _GENERAL and modality in _PHOTOGRAPHIC_MODALITIES):
        raise _not_a_photograph(f"{uid.UID(kind).name}, modality {modality or 'unknown'}")
    for word in (_text(dataset, "ImageType") or "").upper().split("\\"):
        if word.strip() in _OTHER_PICTURES:
            raise _not_a_photograph(f"{_OTHER_PICTURES[word.strip()]}, by its ImageType")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise ImageError(f"DICOM object has several frames: {frames}; save each as its own file")
    return dataset.Rows, dataset.Columns


def decode(data: bytes, wanted: Wanted) -> Stored:
    """The photograph in RGB, and those of its tags that identify nobody or were asked for."""
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    side = _text(dataset, "ImageLaterality") or _text(dataset, "Laterality")
    metadata: Row = {
        "laterality": side if side in ("L", "R") else None,
        "camera": " ".join(filter(None, (_text(dataset, key) for key in _CAMERA))) or None,
        "pixel_spacing_um": _pixel_spacing_um(dataset),
    }
    metadata |= {f"dicom_{keyword}": _text(dataset, keyword) for keyword in wanted.dicom_tags}
    colours = dataset.PhotometricInterpretation
    read, ycbcr = _reader(dataset, wanted)
    stored = read(ycbcr)
    # Headers often name the wrong colours, but a photograph's surround shows which they are.
    if dataset.SamplesPerPixel == 3 and _has_surround(stored.pixels, _MISREAD_BLACK[ycbcr]):
        stored = read(not ycbcr)
    inverted = colours == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    pixels = ~stored.pixels if inverted else stored.pixels
    return Stored(pixels, stored.size, stored.reduction, metadata=metadata)


def _reader(dataset: pydicom.Dataset, wanted: Wanted) -> tuple[Callable[[bool], Stored], bool]:
    """What gives RGB, told whether the samples are YCbCr; and whether they are said to be."""
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    colours = dataset.PhotometricInterpretation
    # A JPEG 2000 decoder undoes YBR_RCT and YBR_ICT itself.
    said = colours.startswith(("YBR_FULL", "YBR_PARTIAL"))
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        samples = pixel_array(dataset, raw=True)
    else:
        stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
        if syntax in uid.JPEGTransferSyntaxes:
            check_pixels(*jpeg.read_size(io.BytesIO(stream)))
            if jpeg.is_ordinary(stream):
                own_word = jpeg.says_ycbcr(stream)
                return partial(_from_jpeg, stream, wanted), said if own_word is None else own_word
        samples = _decompressed(stream, syntax, dataset)
    if colours == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)
    elif samples.dtype.kind == "i" and samples.min() < 0:
        samples = samples.astype(np.int64) - samples.min()
    return partial(_from_samples, as_rgb(samples)), said


def _from_jpeg(stream: bytes, wanted: Wanted, ycbcr: bool) -> Stored:
    return jpeg.decode(jpeg.labelled(stream, ycbcr), wanted)


def _from_samples(samples: Bytes, ycbcr: bool) -> Stored:
    rgb = cv2.cvtColor(samples.take([0, 2, 1], 2), cv2.COLOR_YCrCb2RGB) if ycbcr else samples
    return Stored(rgb, rgb.shape[:2])


def _decompressed(stream: bytes, syntax: uid.UID, dataset: pydicom.Dataset) -> Array:
    """The samples as they are stored, in no more room than the header accounts for."""
    import imagecodecs

    room: Any = bytearray(4 * dataset.Rows * dataset.Columns * min(dataset.SamplesPerPixel, 4))
    if syntax in uid.JPEGTransferSyntaxes:
        return jpeg.decode_medical(stream, "RGB" if dataset.SamplesPerPixel == 3 else None)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_decode(stream, out=room)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return imagecodecs.jpeg2k_decode(stream, numthreads=1, out=room)
    if syntax in _JPEG_XL:
        return imagecodecs.jpegxl_decode(stream, numthreads=1, out=room)
    raise ImageError(f"unsupported format: DICOM compressed as {syntax.name}; decompress it")


def _has_surround(rgb: Bytes, colour: tuple[int, int, int]) -> bool:
    corners = rgb[[2, 2, -3, -3], [2, -3, 2, -3]] if min(rgb.shape[:2]) > 4 else rgb[0]
    return bool(np.abs(np.median(corners, axis=0) - colour).max() < 30)


def _not_a_photograph(what: str) -> ImageError:
    return ImageError(f"DICOM object is not a fundus photograph: it is {what}")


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
