"""Quality scores and flags for one photograph."""

from retina_dask.columns import Row
from retina_dask.imaging.columns import QUALITY_COLUMNS
from retina_dask.imaging.grid import Field, GridImage


def assess(image: GridImage, field: Field) -> Row:
    """The values of `QUALITY_COLUMNS`."""
    green = image.rgb[::4, ::4, 1][image.fov[::4, ::4]]
    dark, bright = float((green < 12).mean()), float((green > 240).mean())
    row: Row = dict.fromkeys(column.name for column in QUALITY_COLUMNS)
    return row | {
        "quality_flags": "underexposed" if dark > 0.5 else None,
        "underexposed": dark,
        "overexposed": bright,
        "usable_share": 1 - dark - bright,
        "fov_fit": field.fit,
    }
