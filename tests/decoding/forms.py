"""One photograph, saved in every way that archives hold it."""

import gzip
import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

UNDO_ORIENTATION = {6: 8, 8: 6}


def saved(pixels, file_format, mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, file_format, **options)
    return file.getvalue()


def turned(pixels, file_format, orientation, **options):
    """Stored on its side, with the tag that makes a viewer show it as `pixels`."""
    image = Image.fromarray(pixels)
    image.getexif()[274] = UNDO_ORIENTATION.get(orientation, orientation)
    exif = Image.Exif()
    exif[274] = orientation
    return saved(np.array(ImageOps.exif_transpose(image)), file_format, exif=exif, **options)


def deep(rgb, suffix, factor):
    return cv2.imencode(suffix, widened(rgb, factor)[..., ::-1])[1].tobytes()


def widened(pixels, factor):
    return np.rint(pixels * float(factor)).astype(np.uint16)


def tiff(pixels, photometric="rgb", **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric=photometric, **options)
    return file.getvalue()


def after_a_preview(pixels, photometric="rgb", subifds=None):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.zeros((40, 40, 3), np.uint8), subfiletype=1, subifds=subifds)
        writer.write(pixels, photometric=photometric)
    return file.getvalue()


def dicom(pixels, colours="RGB", stream=None, syntax=uid.ExplicitVRLittleEndian, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.OphthalmicPhotography8BitImageStorage, "OP"
    dataset.SOPInstanceUID = "1.2.3"
    dataset.PatientName, dataset.PatientID = "Doe^Jane", "MRN-4711"
    dataset.set_pixel_data(pixels, colours, 8 * pixels.itemsize, generate_instance_uid=False)
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    if stream:
        dataset.PixelData = encapsulate([stream])
        dataset["PixelData"].VR = "OB"
    dataset.update(tags)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def blank_png(side):
    """A valid black PNG, made without ever holding its pixels."""

    def chunk(kind, body):
        checksum = zlib.crc32(kind + body)
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)

    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    packer, row = zlib.compressobj(1), bytes(1 + (side + 7) // 8)
    rows = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def _jpeg(rgb, mode=None, **options):
    return saved(rgb, "JPEG", mode, quality=95, **options)


def _without_markers(stream):
    """An RGB JPEG as DICOM holds it: nothing in the stream says that it is not YCbCr."""
    stream = stream[:2] + stream[stream.index(b"\xff\xdb") :]
    stream = stream.replace(b"R\x11\x00G\x11\x00B", b"\x01\x11\x00\x02\x11\x00\x03")
    return stream.replace(b"\x03R\x00G\x00B", b"\x03\x01\x00\x02\x00\x03")


def _lossless_jpeg(samples, colours):
    options = {"colorspace": "RGB", "outcolorspace": "RGB", "bitspersample": 8 * samples.itemsize}
    stream = imagecodecs.jpeg8_encode(samples, lossless=True, **options)
    stream = stream[:2] + stream[stream.index(b"\xff\xc3") :]
    return dicom(samples, colours, stream, uid.JPEGLosslessSV1)


def _ybr(rgb):
    return convert_color_space(rgb, "RGB", "YBR_FULL")


LOSSLESS = {
    "plain.png": lambda rgb: saved(rgb, "PNG"),
    "alpha.png": lambda rgb: saved(rgb, "PNG", "RGBA"),
    "turned.png": lambda rgb: turned(rgb, "PNG", 6),
    "really-a-png.jpg": lambda rgb: saved(rgb, "PNG"),
    "16.png": lambda rgb: deep(rgb, ".png", 257),
    "16-shifted.png": lambda rgb: deep(rgb, ".png", 256),
    "12-in-16.png": lambda rgb: deep(rgb, ".png", 4095 / 255),
    "plain.tif": lambda rgb: saved(rgb, "TIFF"),
    "lzw.TIFF": lambda rgb: saved(rgb, "TIFF", compression="tiff_lzw"),
    "tiled.tif": lambda rgb: tiff(rgb, tile=(64, 64), compression="zlib", bigtiff=True),
    "planar.tif": lambda rgb: tiff(rgb.transpose(2, 0, 1), planarconfig="separate"),
    "16.tif": lambda rgb: deep(rgb, ".tif", 257),
    "16-big-endian.tif": lambda rgb: tiff(widened(rgb, 256), byteorder=">"),
    "16-planar.tif": lambda rgb: tiff(widened(rgb, 16).transpose(2, 0, 1), planarconfig="separate"),
    "12-in-16.tif": lambda rgb: deep(rgb, ".tif", 16),
    "16-planar-lzw.tif": lambda rgb: tiff(
        widened(rgb, 257).transpose(2, 0, 1), planarconfig="separate", compression="lzw"
    ),
    "16-zstd.tif": lambda rgb: tiff(widened(rgb, 257), compression="zstd"),
    "float.tif": lambda rgb: tiff(rgb / np.float32(255)),
    "imagej.tif": lambda rgb: tiff(widened(rgb, 16).transpose(2, 0, 1), "minisblack", imagej=True),
    "preview-first.tif": after_a_preview,
    "12-in-16.jp2": lambda rgb: imagecodecs.jpeg2k_encode(widened(rgb, 16), reversible=True),
    "high-throughput.jhc": lambda rgb: imagecodecs.htj2k_encode(rgb, reversible=True),
    "plain.ppm": lambda rgb: saved(rgb, "PPM"),
    "zipped.ppm.gz": lambda rgb: gzip.compress(saved(rgb, "PPM"), 1),
    "12-in-16.ppm": lambda rgb: deep(rgb, ".ppm", 16),
    "plain.bmp": lambda rgb: saved(rgb, "BMP"),
    "plain.webp": lambda rgb: saved(rgb, "WEBP", lossless=True, method=0, quality=0),
    "plain.jp2": lambda rgb: saved(rgb, "JPEG2000"),
    "rgb.dcm": dicom,
    "IM000001": lambda rgb: dicom(rgb, syntax=uid.ImplicitVRLittleEndian),
    "no-preamble": lambda rgb: dicom(rgb)[132:],
    "planar.dcm": lambda rgb: dicom(
        rgb, PlanarConfiguration=1, PixelData=rgb.transpose(2, 0, 1).tobytes()
    ),
    "12-in-16.dcm": lambda rgb: dicom(widened(rgb, 16), BitsStored=12, HighBit=11),
    "rgb-called-ybr.dcm": lambda rgb: dicom(rgb, "YBR_FULL"),
    "lossless.dcm": lambda rgb: _lossless_jpeg(rgb, "RGB"),
    "lossless-16.dcm": lambda rgb: _lossless_jpeg(widened(rgb, 257), "RGB"),
    "jpeg-ls.dcm": lambda rgb: dicom(
        rgb, stream=imagecodecs.jpegls_encode(rgb), syntax=uid.JPEGLSLossless
    ),
    "htj2k.dcm": lambda rgb: dicom(
        rgb, stream=imagecodecs.htj2k_encode(rgb, reversible=True), syntax=uid.HTJ2KLossless
    ),
    "jpeg2000-16.dcm": lambda rgb: dicom(
        widened(rgb, 257),
        stream=imagecodecs.jpeg2k_encode(widened(rgb, 257), codecformat="j2k", reversible=True),
        syntax=uid.JPEG2000Lossless,
    ),
    "jpeg2000.dcm": lambda rgb: dicom(
        rgb,
        stream=saved(rgb, "JPEG2000", no_jp2=True, mct=1),
        syntax=uid.JPEG2000Lossless,
        PhotometricInterpretation="YBR_RCT",
    ),
}

LOSSY = {
    "plain.JPG": _jpeg,
    "progressive.jpeg": lambda rgb: _jpeg(rgb, progressive=True),
    "cmyk.jpg": lambda rgb: _jpeg(rgb, "CMYK"),
    "turned.jpg": lambda rgb: turned(rgb, "JPEG", 8, quality=95),
    "padded-stream.jpg": lambda rgb: _jpeg(rgb)[:-2] + bytes(20) + b"\xff\xd9trailer",
    "long-padding.jpg": lambda rgb: _jpeg(rgb)[:-2] + bytes(200) + b"\xff\xd9",
    "no-end-marker.jpg": lambda rgb: _jpeg(rgb)[:-2],
    "12-bit.jpg": lambda rgb: imagecodecs.jpeg8_encode(widened(rgb, 16), 95, bitspersample=12),
    "jpeg.tif": lambda rgb: tiff(rgb, compression="jpeg", compressionargs={"level": 95}),
    "cmyk.tif": lambda rgb: saved(rgb, "TIFF", "CMYK"),
    "lossy.webp": lambda rgb: saved(rgb, "WEBP", quality=95, method=0),
    "lossy.jp2": lambda rgb: saved(rgb, "JPEG2000", irreversible=True, quality_layers=[5], mct=1),
    "palette.png": lambda rgb: _quantised(rgb, "PNG"),
    "palette.gif": lambda rgb: _quantised(rgb, "GIF"),
    "ybr.dcm": lambda rgb: dicom(_ybr(rgb), "YBR_FULL"),
    "ybr-called-rgb.dcm": lambda rgb: dicom(_ybr(rgb)),
    "ybr-lossless.dcm": lambda rgb: _lossless_jpeg(_ybr(rgb), "YBR_FULL"),
    "unmarked-ybr-jpeg-called-rgb.dcm": lambda rgb: dicom(
        rgb, stream=_without_markers(_jpeg(rgb, subsampling=0)), syntax=uid.JPEGBaseline8Bit
    ),
    "ybr-jpeg.dcm": lambda rgb: dicom(
        rgb,
        stream=_jpeg(rgb, subsampling=1),
        syntax=uid.JPEGBaseline8Bit,
        PhotometricInterpretation="YBR_FULL_422",
    ),
    "mislabelled-jpeg.dcm": lambda rgb: dicom(rgb, stream=_jpeg(rgb), syntax=uid.JPEGBaseline8Bit),
    "rgb-jpeg.dcm": lambda rgb: dicom(
        rgb, stream=_without_markers(_jpeg(rgb, keep_rgb=True)), syntax=uid.JPEGBaseline8Bit
    ),
}

GREY = {
    "grey.png": lambda grey: saved(grey, "PNG"),
    "grey-alpha.png": lambda grey: saved(grey, "PNG", "LA"),
    "grey-16.png": lambda grey: saved(widened(grey, 257), "PNG"),
    "grey-12-in-16.tif": lambda grey: saved(widened(grey, 16), "TIFF"),
    "grey-16.jp2": lambda grey: saved(widened(grey, 257), "JPEG2000"),
    "grey-float.tif": lambda grey: saved(grey / np.float32(255), "TIFF"),
    "white-is-zero.tif": lambda grey: tiff(~grey, "miniswhite", compression="lzw"),
    "white-is-zero-16.tif": lambda grey: tiff(~widened(grey, 257), "miniswhite"),
    "grey.pgm": lambda grey: saved(grey, "PPM"),
    "grey.gif": lambda grey: saved(grey, "GIF"),
    "grey.dcm": lambda grey: dicom(grey, "MONOCHROME2"),
    "grey-rle.dcm": lambda grey: dicom(grey, "MONOCHROME2", syntax=uid.RLELossless),
    "inverse-shape.dcm": lambda grey: dicom(~grey, "MONOCHROME2", PresentationLUTShape="INVERSE"),
    "inverted.dcm": lambda grey: dicom(widened(~grey, 4095 / 255), "MONOCHROME1"),
}


def _quantised(rgb, file_format):
    file = io.BytesIO()
    Image.fromarray(rgb).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, file_format)
    return file.getvalue()
