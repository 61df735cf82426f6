"""The table columns that describe a photograph's quality."""

from retina_dask.columns import Column

QUALITY_COLUMNS = (
    Column("quality_flags", "string", "What is wrong with the photograph, joined by `;`"),
    Column("sharpness", "float64", "Fine detail as a share of coarse detail"),
    Column("vessel_contrast", "float64", "How much darker the vessels are than their surroundings"),
    Column("underexposed", "float64", "Share of the field that is too dark"),
    Column("overexposed", "float64", "Share of the field that is washed out"),
    Column("evenness", "float64", "Light in the darkest parts as a share of the brightest"),
    Column("usable_share", "float64", "Share of the field that is neither dark nor washed out"),
    Column("fov_fit", "float64", "How well a circle fits the field's rim"),
)
