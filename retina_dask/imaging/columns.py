"""The table columns that describe a photograph's quality."""

from retina_dask.basics.columns import Column

QUALITY_FLAGS = {
    "not_fundus": "Its colours or textures are not those of a retina",
    "few_vessels": "Vessels are faint, missing from most of the field, or lost in texture",
    "blurred": "Fine detail is missing",
    "underexposed": "Much of the field is too dark",
    "overexposed": "Much of the field is washed out",
    "uneven_light": "Part of the field is in deep shadow or glare",
    "uncertain_fov": "No round rim was seen, so the field and its scale are a guess",
    "partial_field": "Under half of the field's circle is in the picture",
    "low_resolution": "The field has too few pixels to show thin vessels",
    "fov_estimated": "`measure` was given no `fov`, so the field was estimated from the vessels",
}

GRADE_COLUMNS = (
    Column("quality_grade", "string", "Whether the measurements can be used: good, usable, reject"),
    Column("quality_flags", "string", "What is wrong with the photograph, joined by `;`"),
)
PICTURE_FLAGS = Column("picture_flags", "string", "The flags of the picture alone", internal=True)

QUALITY_COLUMNS = (
    PICTURE_FLAGS,
    Column(
        "sharpness",
        "float64",
        "Fine detail as a share of coarse detail; about 0.6 in focus, and lower with blur",
        formula="slope of fine on coarse band-pass log green",
    ),
    Column(
        "vessel_contrast",
        "float64",
        "How much darker than their surroundings the main vessels are; lower with haze",
        formula="97th percentile of the depth of dark lines in log green",
    ),
    Column(
        "vessel_coverage",
        "float64",
        "Share of the field that lies near a long, clearly visible dark line",
    ),
    Column(
        "underexposed",
        "float64",
        "Share of the field that is too dark",
        formula="mean of 1 / (1 + (green / 20)^4)",
    ),
    Column(
        "overexposed",
        "float64",
        "Share of the field that is washed out",
        formula="mean of 1 / (1 + ((255 - green) / 40)^4)",
    ),
    Column(
        "evenness",
        "float64",
        "Light in the darkest parts as a share of that in the brightest; 1 is even",
        formula="5th / 95th percentile of smoothed green",
    ),
    Column(
        "usable_share",
        "float64",
        "Share of the field that is neither too dark nor washed out",
        formula="1 - underexposed - overexposed",
    ),
)
