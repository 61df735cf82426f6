"""Figures quoted from the two papers. Nothing here is measured by this package."""

# Salem and Nandi 2006, Table 1: sensitivity in % at specificities of 95, 90, 85 and 80%.
SALEM_SENSITIVITY = {
    ("salem", "normal"): (86.60, 92.56, 95.03, 96.51),
    ("salem", "abnormal"): (76.24, 86.13, 90.89, 93.65),
    ("niemeijer", "normal"): (89.24, 94.32, 96.40, 97.45),
    ("niemeijer", "abnormal"): (77.91, 86.19, 90.18, 92.67),
}
SALEM_TIME_PERCENT = {"salem": 33, "niemeijer": 100}
SALEM_K = 60

# Staal et al., IEEE TMI 23(4), 2004, Tables I and II: Az after each feature, then with all of
# them. The features themselves are the presets of `methods.staal`.
STAAL_SET_AZ = {
    "utrecht": (0.843, 0.864, 0.870, 0.871, 0.872, 0.873, 0.874, 0.864),
    "hoover": (0.934, 0.945, 0.948, 0.947, 0.948, 0.950, 0.940),
}
STAAL_PIXEL_AZ = {
    "utrecht": (
        *(0.8755, 0.9314, 0.9372, 0.9437, 0.9463, 0.9472),
        *(0.9485, 0.9490, 0.9497, 0.9498, 0.9500, 0.9493),
    ),
    "hoover": (0.8955, 0.9653, 0.9677, 0.9683, 0.9680, 0.9682, 0.9684, 0.9589),
}

SECOND_OBSERVER, MOST_LIKELY_CLASS = "Second observer", "Most likely class"
OTHER_METHODS = ("Hoover et al.", "Jiang et al.")
# Their Table III: Az and accuracy.
STAAL_SCORES: dict[str, dict[str, tuple[float | None, float]]] = {
    "utrecht": {
        "staal": (0.9520, 0.9441),
        SECOND_OBSERVER: (None, 0.9473),
        MOST_LIKELY_CLASS: (None, 0.8727),
        "Jiang et al.": (0.9327, 0.8911),
    },
    "hoover": {
        "staal": (0.9614, 0.9516),
        SECOND_OBSERVER: (None, 0.9351),
        MOST_LIKELY_CLASS: (None, 0.8958),
        "Hoover et al.": (0.7590, 0.9275),
        "Jiang et al.": (0.9298, 0.9009),
    },
}
# Their Fig. 5: false and true positive fractions.
STAAL_ROC_POINTS = {"utrecht": {"staal": (0.017, 0.678), SECOND_OBSERVER: (0.0275, 0.775)}}
