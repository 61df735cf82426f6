"""The declaration of the landmarks' columns."""

from retina_dask.basics.columns import Column

_PIXELS = "px"
_ACROSS, _DOWN = "from the photograph's left", "from the photograph's top"

LANDMARK_COLUMNS = (
    Column("disc_x", "float64", f"The centre of the optic disc, {_ACROSS}", _PIXELS),
    Column("disc_y", "float64", f"The centre of the optic disc, {_DOWN}", _PIXELS),
    Column(
        "disc_diameter_px",
        "float64",
        "The size of the optic disc in the photograph",
        _PIXELS,
        "diameter of the circle with the outline's area",
    ),
    Column(
        "disc_outline",
        "binary",
        "24 float16 radii about the centre, clockwise from the right",
        "disc diameters",
        internal=True,
    ),
    Column(
        "disc_source", "string", "What gave the disc's centre: `image`, `manifest` or `correction`"
    ),
    Column("fovea_x", "float64", f"The centre of the fovea, {_ACROSS}", _PIXELS),
    Column("fovea_y", "float64", f"The centre of the fovea, {_DOWN}", _PIXELS),
    Column("fovea_source", "string", "What gave the fovea: `image` or `manifest`"),
    Column("field", "string", "What the photograph is centred on: `macula`, `disc` or `other`"),
    Column("image_laterality", "string", "The eye that is seen", internal=True),
    Column(
        "landmarks_reason",
        "string",
        "Why a landmark is missing, such as `disc_unsure` or `fovea_out_of_view`, joined by `;`",
    ),
)
