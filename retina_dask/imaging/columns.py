"""The table columns that describe a photograph's quality."""

from retina_dask.basics.columns import Column

QUALITY_GRADES = {
    "good": "Nothing was found wrong",
    "usable": "Something is wrong, but the measurements can be used",
    "reject": "The measurements should not be used",
}

QUALITY_FLAGS = {
    "not_fundus": "Its colours or textures are not those of a retina",
    "several_fields": "The picture shows two or more fields, and only one was measured",
    "few_vessels": "Vessels are faint, missing from most of the field, or lost in texture",
    "blurred": "Fine detail is missing",
    "underexposed": "Much of the field is too dark",
    "overexposed": "Much of the field is washed out",
    "uneven_light": "Part of the field is in deep shadow or glare",
    "glare": "Reflections or white lettering lie over the retina",
    "drawn_on": "Lines, such as a grid, are drawn over the retina",
    "enhanced": "Its contrast was equalised, or its local mean taken out",
    "uncertain_fov": "No round rim was seen, so the field and its scale are a guess",
    "oval_field": "The picture was squashed, which changes lengths and angles",
    "partial_field": "Under half of the field's circle is in the picture",
    "narrow_field": "The disc fills much of the field, as it does in a crop",
    "low_resolution": "The field has too few pixels to show thin vessels",
    "unfamiliar": "The picture is unlike those that the model learned from",
    "no_disc": "The optic disc was not found, so nothing was measured around it",
    "laterality_mismatch": "The photograph shows the other eye than the one stated",
    "impossible_scale": "The stated pixel size gives a field that fits no eye, and is not used",
    "fov_estimated": "`measure` was given no `fov`, so the field was estimated from the vessels",
}

GRADE_COLUMNS = (
    Column(
        "quality_grade",
        "string",
        "Whether the measurements can be used: `good`, `usable` or `reject`",
    ),
    Column("quality_flags", "string", "What is wrong with the photograph, joined by `;`"),
)

FIELD_COLUMNS = (
    Column(
        "fov_fit",
        "float64",
        "Share of the field's rim that lies on the fitted circle; 0 if no rim is seen",
    ),
    Column("fov_aspect", "float64", "Width over height of an oval field; 1 for a round one"),
    Column("fov_count", "int64", "How many fields the picture shows"),
)

PICTURE_FLAGS = Column("picture_flags", "string", "Flags that no column shows", internal=True)

QUALITY_COLUMNS = (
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
    Column("glare_share", "float64", "Share of the field under thin white reflections or letters"),
    Column("drawn_share", "float64", "Share of the field under thin lines far darker than blood"),
    PICTURE_FLAGS,
    Column("fingerprint", "binary", "What copies of the photograph share", internal=True),
)
