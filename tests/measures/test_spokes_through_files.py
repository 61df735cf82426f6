"""Drawn arteries and veins around a drawn disc, through the verbs."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import retina_dask
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.measures.equivalents import knudtson
from tests.measures import shapes
from tests.measures.shapes import ARTERIES, DISC_DIAMETER, VEINS, depths, spokes

ZOOM = 2
CENTRE = (shapes.DISC_CENTRE + 0.5 + 0.5j) * ZOOM - (0.5 + 0.5j)
TRUTH = ZOOM * knudtson(ARTERIES[:6], "artery"), ZOOM * knudtson(VEINS[:6], "vein")
QUIETLY = {"workers": 1, "progress": False}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spokes")
    artery, vein = depths(spokes(ARTERIES, 7), ZOOM), depths(spokes(VEINS, 33), ZOOM)
    y, x = np.indices(artery.shape)
    radii = np.abs(x + 1j * y - CENTRE) / ZOOM
    fov, disc = radii < shapes.DIAMETER / 2, radii < DISC_DIAMETER / 2
    grey = shapes.photographed(np.maximum(0.7 * artery, vein) - 1.5 * disc, blur=1)
    pictures = {
        "photographs": (grey * fov[..., None] * (1.15, 0.75, 0.3)).round().astype(np.uint8),
        "kinds": Vessels((artery >= 0.5) | (vein >= 0.5), artery >= 0.5, vein >= 0.5).picture(),
        "discs": disc,
        "fields": fov,
    }
    for name, pixels in pictures.items():
        (folder / name).mkdir()
        Image.fromarray(pixels).save(folder / name / "eye.png", compress_level=1)
    return folder


def in_pixels(row):
    return row["crae"] * row["fov_diameter"], row["crve"] * row["fov_diameter"]


def test_measure_takes_the_disc_and_the_scale_from_the_manifest(drawn, tmp_path):
    centre = {"disc_x": CENTRE.real, "disc_y": CENTRE.imag}
    fovea = {"fovea_x": CENTRE.real + 425, "fovea_y": CENTRE.imag}
    stated = {
        "outline": {"disc": str(drawn / "discs/eye.png")},
        "centre": centre,
        "fovea": centre | fovea,
        "pixel": centre | fovea | {"pixel_spacing_um": 9.0},
        "impossible": centre | fovea | {"pixel_spacing_um": 0.5},
    }
    files = {"path": str(drawn / "kinds/eye.png"), "fov": str(drawn / "fields/eye.png")}
    manifest = pd.DataFrame([{"id": name, **files, **facts} for name, facts in stated.items()])
    retina_dask.measure(manifest, tmp_path / "store", **QUIETLY)
    table = retina_dask.open_table(tmp_path / "store").set_index("id")
    for _, row in table.iterrows():
        assert in_pixels(row) == pytest.approx(TRUTH, rel=0.01)
        assert row["calibre_source"] == "mask"
    scales = {
        "outline": ("disc_diameter", 1800 / 160),
        "fovea": ("disc_to_fovea", 4760 / 425),
        "pixel": ("pixel_spacing", 9),
    }
    for name, (source, micrometres) in scales.items():
        assert table.loc[name, "scale_source"] == source
        assert table.loc[name, "crae_um"] == pytest.approx(TRUTH[0] * micrometres, rel=0.015)
    assert table.loc[["centre", "impossible"], ["scale_source", "crae_um"]].isna().all(axis=None)


def test_a_blurred_photograph_gives_the_drawn_widths_in_both_tables(drawn, tmp_path):
    store = tmp_path / "store"
    manifest = pd.DataFrame({"id": ["eye"], "path": [str(drawn / "photographs/eye.png")]})
    retina_dask.segment(manifest, store, **QUIETLY)
    retina_dask.correct(store, artery_vein=drawn / "kinds", discs=drawn / "discs", **QUIETLY)
    row = retina_dask.open_table(store).iloc[0]
    assert row["calibre_source"] == "photograph"
    assert in_pixels(row) == pytest.approx(TRUTH, rel=0.02)

    retina_dask.export(store, segments=tmp_path / "segments.parquet", **QUIETLY)
    veins = pd.read_parquet(tmp_path / "segments.parquet").query("kind == 'vein'")
    found = np.average(veins["calibre_mean_um"], weights=veins["length"])
    assert found == pytest.approx(row["vein_calibre_mean_um"], rel=1e-3)
