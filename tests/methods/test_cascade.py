from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import retina_dask
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import scores
from retina_dask.imaging.fov import find_field
from retina_dask.imaging.grid import GridImage, place, to_grid
from retina_dask.imaging.levels import to_levels
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.knn.metric import embed
from retina_dask.methods.cascade import method as cascade
from retina_dask.methods.cascade.stages import Passage
from retina_dask.methods.cascade.views import widen_thin
from retina_dask.methods.model_file import BUNDLED
from retina_dask.runs.corpus import open_corpus
from tests.methods.drawn_set import DIAMETER, read_drawn, write_drawn_set

QUICK = {
    "diameter": DIAMETER,
    "stages": [{"hidden": [12, 6]}, {"hidden": [20, 10], "doubt": 0.02}],
    "views": 3,
    "samples_per_image": 8000,
    "epochs": 12,
    "table_nodes": 24,
}


def train(manifest, workers=1, **changes):
    return retina_dask.train(
        manifest, method="cascade", parameters=QUICK | changes, workers=workers, progress=False
    )


def scored(model, eyes):
    counts = sum(count_levels(to_levels(model.predict(i, fov)), v, fov) for i, v, fov in eyes)
    return scores(counts, model.threshold)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("drawn"), range(4))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    manifest = write_drawn_set(tmp_path_factory.mktemp("unseen"), (20, 21))
    return [read_drawn(manifest, seed) for seed in (20, 21)]


@pytest.fixture(scope="module")
def model(manifest):
    return train(manifest)


@pytest.fixture(scope="module")
def bundled():
    return retina_dask.load_model("cascade")


@pytest.fixture(scope="module")
def eye():
    return draw_fundus(3)


def test_training_finds_the_vessels_of_unseen_eyes(model, unseen):
    found = scored(model, unseen)
    assert found["auc"] > 0.95
    assert found["dice"] > 0.75


def test_one_image_is_enough(tmp_path, unseen):
    assert scored(train(write_drawn_set(tmp_path, [0]), epochs=30), unseen)["auc"] > 0.9


def test_the_model_depends_on_the_seed_and_not_on_the_workers(manifest, model):
    assert train(manifest, workers=2).digest == model.digest
    assert train(manifest, seed=1).digest != model.digest


def test_selection_mutes_features_of_the_first_stage(manifest):
    arrays = train(manifest, select={"queries": 500, "steps": 2}, epochs=2).fitted.arrays
    used = np.flatnonzero(np.abs(arrays["stage1_layer0"][1:]).max(axis=1) > 1e-6)
    assert len(used) > 0
    assert set(used) <= set(arrays["selection_order"])


def test_blank_labels_are_refused(tmp_path):
    manifest = write_drawn_set(tmp_path, [0])
    Image.new("L", (136, 136)).save(tmp_path / "eye0-label.png")
    with pytest.raises(UsageError, match="label"):
        train(manifest, epochs=1)


def test_the_threshold_comes_from_pairs_that_are_not_learned_from(tmp_path, manifest):
    with open_corpus([write_drawn_set(tmp_path, range(8)), manifest], DIAMETER, 1) as corpus:
        training, held_out = cascade._hold_out(corpus)
    assert list(held_out.sources) == [4, 5]
    assert list(training.sources) == [0, 1, 2, 3, *range(6, 12)]


def test_adapting_follows_a_wider_way_of_labelling_with_the_same_metrics(tmp_path, model, unseen):
    def widened(label):
        return cv2.dilate(label.astype(np.uint8), cv2.getStructuringElement(1, (3, 3))) > 0

    site = write_drawn_set(tmp_path, (10, 11))
    for seed in (10, 11):
        Image.fromarray(widened(read_drawn(site, seed)[1])).save(tmp_path / f"eye{seed}-label.png")
    adapted = retina_dask.train(site, from_model=model, workers=1, progress=False)
    eyes = [(rgb, widened(label), fov) for rgb, label, fov in unseen]
    assert scored(adapted, eyes)["dice"] > scored(model, eyes)["dice"] + 0.05
    before, after = model.fitted.arrays, adapted.fitted.arrays
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {f"stage2_{n}" for n in ("points", "labels", "table_levels", "table_axes")}


def test_thin_labels_are_raised_and_wide_ones_are_not():
    share = np.float32([[0, 0.4, 0.1, 0, 0, 0.3, 1, 1, 0.6, 0]] * 3)
    np.testing.assert_allclose(widen_thin(share, 2)[1], [0, 0.8, 0.2, 0, 0, 0.3, 1, 1, 0.6, 0])


@pytest.mark.parametrize("passed", [0, 1, 2])
def test_fused_stages_place_pixels_where_training_did(bundled, eye, passed):
    field = find_field(eye[0])
    image = to_grid(eye[0], field, place(field, 320))
    stages = cascade._stages(bundled.fitted.arrays)
    passage = Passage(image.rgb[..., 1].copy(), image.fov, stages[:passed])
    metric, pixels = stages[passed].metric, passage.in_doubt(stages[passed].doubt)
    assert 0 < len(pixels) <= image.fov.sum() * (0.6 if passed else 1)
    for some in (pixels[::2].copy(), pixels[::7].copy()):
        plain = embed(metric, passage.features(some))
        np.testing.assert_allclose(passage.points(metric, some), plain, atol=1e-4)


def test_the_probability_is_the_neighbours_vote(bundled, eye):
    arrays = dict(bundled.fitted.arrays)
    arrays["stage3_labels"] = np.full_like(arrays["stage3_labels"], 0.625)
    outvoted = replace(bundled, fitted=replace(bundled.fitted, arrays=arrays))
    assert (outvoted.predict(eye[0], exact=True) == 0.625).sum() > 0.1 * eye[1].sum()


def test_the_tables_agree_with_the_exact_vote(bundled, eye):
    table, exact = (bundled.predict(eye[0], exact=exact)[eye[2]] for exact in (False, True))
    assert 0 < np.abs(table - exact).mean() < 0.01
    assert ((table > bundled.threshold) != (exact > bundled.threshold)).mean() < 0.005


@pytest.mark.parametrize("exact", [False, True])
def test_degenerate_images_have_no_vessels(bundled, exact):
    grey = np.full((128, 128, 3), 100, np.uint8)
    for fov in (np.zeros((128, 128), bool), np.ones((128, 128), bool)):
        assert bundled.predict_grid(GridImage(grey, fov), exact=exact).max() < bundled.threshold


def test_threads_give_identical_maps(bundled):
    photographs = [draw_fundus(seed, 300)[0] for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for photograph, found in zip(
            photographs, pool.map(bundled.predict, photographs), strict=True
        ):
            np.testing.assert_array_equal(found, bundled.predict(photograph))


def test_a_damaged_or_outdated_model_is_refused(bundled, eye):
    arrays = dict(bundled.fitted.arrays)
    cut = arrays | {"stage2_layer0": arrays["stage2_layer0"][:-1]}
    for change in ({"arrays": cut}, {"arrays": {}}, {"features": ("other",)}):
        with pytest.raises(UsageError, match="again"):
            replace(bundled, fitted=replace(bundled.fitted, **change)).predict(eye[0])


def test_the_bundled_model_is_small_and_knows_only_its_two_data_sets(bundled, data):
    assert (BUNDLED / "cascade.npz").stat().st_size <= 3e6
    with open_corpus([data / "CHASE_DB1", data / "HRF"], bundled.diameter, 1) as corpus:
        assert set(bundled.trained_on) == set(corpus.checksums())


@pytest.mark.parametrize(
    ("dataset", "least_auc", "least_dice"), [("DRIVE/test", 0.963, 0.76), ("STARE", 0.98, 0.8)]
)
def test_the_bundled_model_holds_on_unseen_cameras(bundled, data, dataset, least_auc, least_dice):
    with open_corpus(data / dataset, bundled.diameter, 1) as corpus:
        found = scored(bundled, corpus.map(lambda eye: (eye.rgb, eye.label, eye.field.mask)))
    assert found["auc"] >= least_auc
    assert found["dice"] >= least_dice


def test_grey_turned_and_dim_copies_give_nearly_the_same_vessels(bundled, data):
    photograph = Image.open(data / "DRIVE/training/images/22_training.tif")
    rgb = np.array(photograph)

    def vessels(pixels):
        return bundled.predict(pixels) > bundled.threshold

    found = vessels(rgb)
    assert dice(found, vessels(rgb[..., 1])) > 0.98
    assert dice(found, vessels(np.array(photograph.convert("L")))) > 0.9
    assert dice(found, np.rot90(vessels(np.rot90(rgb)), -1)) > 0.93
    assert dice(found, vessels(rgb // 2)) > 0.93


def test_no_photograph_gets_a_ring_at_its_rim(bundled, data):
    for path in sorted((data / "wild").glob("[!n]*")):
        with Image.open(path) as photograph:
            photograph.draft("RGB", (700, 700))
            rgb = np.array(photograph.convert("RGB"))
        field = find_field(rgb)
        image = to_grid(rgb, field, place(field, bundled.diameter))
        rim = image.fov & (cv2.distanceTransform(image.fov.view(np.uint8), cv2.DIST_L2, 5) < 8)
        assert (bundled.predict_grid(image)[rim] > bundled.threshold).mean() < 0.15, path.name
