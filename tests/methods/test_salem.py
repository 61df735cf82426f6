from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from benchmarks.plain_salem import PlainSalem
from retina_dask.decoding.photographs import decode_mask, read_bytes
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc, scores
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.levels import to_levels
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.inputs.listing import list_labelled
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import load_model
from retina_dask.verbs.train import train


def test_the_bundled_model_finds_drawn_vessels_and_not_the_rim():
    rgb, label, fov = draw_fundus(0, (700, 800))
    probability = load_model("salem").predict(rgb)
    found = scores(count_levels(to_levels(probability), label, fov))
    assert found["auc"] > 0.97
    assert found["dice"] > 0.7
    rim = fov & ~ndimage.binary_erosion(fov, iterations=6) & ~label
    assert np.mean(probability[rim] > 0.5) < 0.05


def test_small_segments_go_unless_that_is_turned_off():
    model, (rgb, _, _) = load_model("salem"), draw_fundus(1)
    raw = Model("salem", msgspec.structs.replace(model.settings, min_segment=0), model.fitted)
    segments = (ndimage.label(one.predict(rgb) > 0.5, np.ones((3, 3)))[0] for one in (raw, model))
    before, after = (np.bincount(numbered.ravel()).min() for numbered in segments)
    assert before < 15 <= after


def test_threads_give_the_same_bits():
    model, eyes = load_model("salem"), [draw_fundus(seed)[0] for seed in range(2)] * 3
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(model.predict, eyes))
    np.testing.assert_array_equal(together, [model.predict(rgb) for rgb in eyes])


def test_an_empty_field_has_no_vessels():
    image = GridImage(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), bool))
    assert not load_model("salem").predict_grid(image).any()


@pytest.fixture(scope="module")
def drive(data):
    """A model of the training half, and the test half's photographs, labels and masks."""
    model = train(data / "DRIVE/training", method="salem", workers=1, progress=False)
    rows = list_labelled(str(data / "DRIVE/test")).table.to_pylist()
    masks = [[decode_mask(read_bytes(row[f"{n}_path"])) for n in ("label", "fov")] for row in rows]
    return model, [(np.array(Image.open(r["path"])), *m) for r, m in zip(rows, masks, strict=True)]


def test_accuracy_on_drive(drive):
    model, images = drive
    counts = [count_levels(to_levels(model.predict(rgb)), label, fov) for rgb, label, fov in images]
    assert len(counts) == 20
    assert auc(sum(counts)) >= 0.945


def test_the_table_agrees_with_the_exact_vote_on_drive(drive):
    model, images = drive
    for rgb, label, fov in images[:2]:
        table, exact = (to_levels(model.predict(rgb, exact=exact)) for exact in (False, True))
        assert np.mean((table >= 128)[fov] == (exact >= 128)[fov]) >= 0.995
        assert auc(count_levels(table, label, fov)) >= auc(count_levels(exact, label, fov)) - 0.001


def test_the_plain_version_gives_the_same_vessels_on_drive(drive):
    model, [(rgb, _, fov), *_] = drive
    assert np.mean((PlainSalem(model)(rgb) > 0.5)[fov] == (model.predict(rgb) > 0.5)[fov]) >= 0.99
