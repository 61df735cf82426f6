"""The table columns that come from a photograph's file rather than from its pixels."""

from retina_dask.basics.columns import Column

PHOTOGRAPH_COLUMNS = (
    Column("file_format", "string", "The format that the file's content has, whatever its name"),
    Column("laterality", "string", "The eye, `L` or `R`, from a DICOM header"),
    Column("camera", "string", "Maker and model, from a DICOM or EXIF header"),
    Column(
        "pixel_spacing_um",
        "float64",
        "The size of one of the photograph's pixels on the retina, if a DICOM header gives a "
        "plausible one",
        unit="um",
    ),
)
