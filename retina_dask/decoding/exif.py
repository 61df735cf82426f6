"""The two facts that are taken from EXIF tags."""

import struct

from PIL import ExifTags, Image

from retina_dask.basics.columns import Row


def read_exif(block: bytes | None) -> tuple[int, Row]:
    """The orientation and the camera. A viewer shows a photograph whose tags are broken."""
    tags = Image.Exif()
    try:
        tags.load(block or b"")
        make, model = tags.get(ExifTags.Base.Make), tags.get(ExifTags.Base.Model)
        return tags.get(ExifTags.Base.Orientation, 1), camera(make, model)
    except (SyntaxError, struct.error):
        return 1, {}


def camera(make: object, model: object) -> Row:
    make, model = (str(name or "").strip("\0 ") for name in (make, model))
    return {"camera": (model if model.startswith(make) else f"{make} {model}").strip() or None}
