import gzip
import os
import time
import tracemalloc

import cv2
import fsspec
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file

from retina_dask.basics.errors import ImageError
from retina_dask.decoding.photographs import decode_mask, decode_photograph, read_bytes
from retina_dask.decoding.sources import Source, read_photograph
from retina_dask.imaging.pixels import as_rgb
from retina_dask.imaging.simulate import draw_fundus
from tests.decoding.forms import (
    GREY,
    LOSSLESS,
    LOSSY,
    after_a_preview,
    blank_png,
    dicom,
    saved,
    tiff,
    turned,
    widened,
)

RGB, LABEL, FOV = draw_fundus(1, (150, 171))
GREEN = RGB[..., 1].copy()
FORMS = LOSSLESS | LOSSY


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_forms_give_the_same_pixels(name):
    photograph = decode_photograph(LOSSLESS[name](RGB))
    np.testing.assert_array_equal(photograph.rgb, RGB)
    assert (photograph.height, photograph.width) == (150, 171)
    assert photograph.rgb.flags.c_contiguous


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_forms_keep_their_colours(name):
    assert np.abs(decode_photograph(LOSSY[name](RGB)).rgb - RGB.astype(int)).mean() < 3.5


@pytest.mark.parametrize("name", GREY)
def test_grey_forms_give_the_same_pixels(name):
    np.testing.assert_array_equal(decode_photograph(GREY[name](GREEN)).rgb, np.dstack([GREEN] * 3))


def test_lossless_jpeg_in_dicom():
    lossless, plain = (
        decode_photograph(read_bytes(get_testdata_file(name, download=False))).rgb
        for name in ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm")
    )
    np.testing.assert_array_equal(lossless, plain)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_shown_as_a_viewer_shows_it(orientation):
    forms = [turned(RGB, "PNG", orientation), turned(RGB, "TIFF", orientation)]
    forms.append(turned(RGB, "TIFF", orientation, compression="tiff_lzw"))
    stored = cv2.imdecode(np.frombuffer(forms[0], np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]
    for planes, config in ((stored, "contig"), (stored.transpose(2, 0, 1), "separate")):
        forms.append(
            tiff(widened(planes, 16), planarconfig=config, extratags=[(274, "H", 1, orientation)])
        )
    for data in forms:
        photograph = decode_photograph(data)
        np.testing.assert_array_equal(photograph.rgb, RGB)
        assert (photograph.height, photograph.width) == RGB.shape[:2]
    np.testing.assert_array_equal(decode_mask(turned(LABEL, "PNG", orientation)), LABEL)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("long_side, reduction", [(403, 1), (201, 2), (100, 4), (40, 8)])
def test_a_reduced_jpeg_maps_back_to_its_own_pixels(orientation, long_side, reduction):
    y, x = np.mgrid[:301, :403]
    spot = (255 * np.exp(-((y - 120) ** 2 + (x - 250) ** 2) / 800)).astype(np.uint8)
    small = decode_photograph(turned(spot, "JPEG", orientation, quality=98), long_side)
    assert (small.height, small.width, small.reduction) == (301, 403, reduction)
    moments = cv2.moments(small.rgb[..., 0])
    centre = np.array([moments["m01"], moments["m10"]]) / moments["m00"]
    assert (centre + 0.5) * reduction + small.origin - 0.5 == pytest.approx([120, 250], abs=0.2)


@pytest.mark.parametrize("step", [2, 3, 4])
def test_a_large_picture_is_reduced_without_growing_lighter(tmp_path, step):
    pixels = np.random.default_rng(0).integers(100, 102, (600, 600, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "large.png")
    small = read_photograph(Source(str(tmp_path / "large.png")), 300 // step).photograph
    assert small.reduction == step
    assert small.rgb.mean() == pytest.approx(pixels.mean(), abs=0.11)


@pytest.mark.parametrize("name", FORMS)
def test_a_truncated_file_fails(name):
    data = FORMS[name](RGB)
    for share in (0.02, 0.3, 0.6, 0.95):
        with pytest.raises(ImageError):
            decode_photograph(data[: int(share * len(data))], 64)


@pytest.mark.parametrize(
    "name", ["plain.JPG", "progressive.jpeg", "cmyk.jpg", "plain.png", "lzw.TIFF"]
)
def test_a_file_that_lost_its_middle_or_its_end_fails(name):
    data = FORMS[name](RGB)
    half = len(data) // 2
    for damaged in (
        data[:half] + data[-2:],
        data[:half] + bytes(half),
        data[:half] + data[half + 900 :],
    ):
        with pytest.raises(ImageError, match=r"^damaged"):
            decode_photograph(damaged)


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "empty file"),
        (b"<html>403 Forbidden</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 99 99\n", "not an image"),
        (gzip.compress(b"notes"), "not an image"),
        (b"\0\0\0\x18ftypheic" + bytes(99), "unsupported format"),
        (dicom(RGB, SOPClassUID=uid.OphthalmicTomographyImageStorage), "DICOM object is not a"),
        (
            dicom(RGB, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="CT"),
            "DICOM object is not a",
        ),
        (
            dicom(GREEN, "MONOCHROME2", ImageType=["ORIGINAL", "PRIMARY", "", "FA"]),
            "DICOM object is not",
        ),
        (dicom(RGB, ImageType=["DERIVED", "PRIMARY", "MONTAGE"]), "DICOM object is not a"),
        (after_a_preview(GREEN, "cfa", subifds=1), "unsupported format: a camera's raw"),
        (b"II*\0\x10\0\0\0CR\2" + bytes(99), "unsupported format: a camera's raw"),
        (dicom(np.stack([RGB, RGB])), "DICOM object has several frames"),
        (gzip.compress(saved(RGB, "PPM") + bytes(9_000_000), 1), "file too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_photograph_is_refused_by_kind(data, cause):
    with pytest.raises(ImageError, match=f"^{cause}"):
        decode_photograph(data)


@pytest.mark.parametrize(
    "start, size, cause",
    [
        (lambda: blank_png(12_000), 0, "image too large"),
        (lambda: blank_png(20_000), 0, "image too large"),
        (lambda: gzip.compress(b"P6 20000 9000 255\n" + bytes(99)), 0, "image too large"),
        (lambda: dicom(RGB, Rows=20_000, Columns=20_000), 0, "image too large"),
        (lambda: b"P6 12000 12000 255\n", 432_000_019, "image too large"),
        (lambda: b"junk", 900_000_000, "not an image"),
        (lambda: saved(RGB, "JPEG"), 3_000_000_000, "file too large"),
    ],
)
def test_an_oversized_file_is_refused_from_its_header(tmp_path, start, size, cause):
    path = tmp_path / "big"
    path.write_bytes(start())
    os.truncate(path, size or path.stat().st_size)
    tracemalloc.start()
    began = time.process_time()
    with pytest.raises(ImageError, match=f"^{cause}"):
        decode_photograph(read_bytes(str(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert time.process_time() - began < 1
    assert peak < 20e6


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(ImageError, match="not a regular file"):
        read_bytes(str(tmp_path / "pipe.png"))


def test_a_large_remote_file_is_checked_first():
    fsspec.filesystem("memory").pipe("/large/big.ppm", b"P6 12000 12000 255\n" + bytes(33_000_000))
    with pytest.raises(ImageError, match="image too large"):
        read_bytes("memory://large/big.ppm")
    fsspec.filesystem("memory").rm("/large", recursive=True)


def test_dicom_gives_what_identifies_nobody_unless_asked():
    data = dicom(
        RGB,
        ImageLaterality="L",
        Manufacturer="Acme",
        ManufacturerModelName="R9",
        PixelSpacing=[0.07, 0.07],
    )
    assert decode_photograph(data).metadata == {
        "file_format": "DICOM",
        "laterality": "L",
        "camera": "Acme R9",
        "pixel_spacing_um": 70.0,
    }
    asked = decode_photograph(data, dicom_tags=["PatientID", "StudyDate"]).metadata
    assert (asked["dicom_PatientID"], asked["dicom_StudyDate"]) == ("MRN-4711", None)
    assert (
        decode_photograph(saved(RGB, "PNG"), None, ["PatientID"]).metadata["dicom_PatientID"]
        is None
    )


@pytest.mark.parametrize(
    "spacing", [[1, 1], [0, 0], [0.2646, 0.2646], [0.0001, 0.0001], [0.03, 0.07], None]
)
def test_an_implausible_pixel_spacing_is_null(spacing):
    assert decode_photograph(dicom(RGB, PixelSpacing=spacing)).metadata["pixel_spacing_um"] is None


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"Exif\0\0junk and more junk", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0MM\0*"]
)
def test_broken_exif_does_not_cost_the_photograph(file_format, exif):
    assert (
        decode_photograph(saved(RGB, file_format, exif=exif, dpi=(72, 72))).rgb.shape == RGB.shape
    )


def test_the_camera_comes_from_exif():
    exif = Image.Exif()
    exif.update({271: "Canon", 272: "Canon EOS 20D"})
    assert decode_photograph(saved(RGB, "JPEG", exif=exif)).metadata["camera"] == "Canon EOS 20D"


@pytest.mark.parametrize(
    "array",
    [
        RGB / 255,
        RGB.astype(float),
        RGB.astype(int),
        widened(RGB, 4),
        np.asfortranarray(RGB),
        np.dstack([RGB, 0 * GREEN]),
    ],
)
def test_arrays_of_any_depth(array):
    np.testing.assert_array_equal(as_rgb(array), RGB)


def test_what_is_transparent_is_black():
    hidden = np.dstack([np.where(FOV[..., None], RGB, 200), FOV * np.uint8(255)])
    np.testing.assert_array_equal(as_rgb(hidden), RGB * FOV[..., None])


@pytest.mark.parametrize("array", [RGB.transpose(2, 0, 1), RGB[None], RGB[:0], "eye.png"])
def test_arrays_that_are_not_images(array):
    with pytest.raises(ImageError, match="not an image"):
        as_rgb(array)
