"""The `niemeijer` and `staal` methods, from training to prediction."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc, decision_scores
from retina_dask.experiments.scoring import count_example
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.selection import Ranking
from retina_dask.methods import staal
from retina_dask.methods.model_file import load_model
from retina_dask.parallel.clusters import local_cluster
from retina_dask.runs.corpus import open_corpus
from retina_dask.verbs.train import train
from tests.methods.drawn_set import DIAMETER, read_drawn, write_drawn_set

SMALL = {"diameter": DIAMETER, "k": 15}
METHODS = ["niemeijer", "staal"]


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("eyes"), range(4))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return read_drawn(write_drawn_set(tmp_path_factory.mktemp("unseen"), [9]), 9)


def fit(eyes, method, output=None, workers=1, **parameters):
    parameters = SMALL | parameters
    return train(
        eyes, output, method=method, parameters=parameters, workers=workers, progress=False
    )


def az(model, unseen, exact=False):
    rgb, label, fov = unseen
    return auc(count_levels(to_levels(model.predict(rgb, fov, exact=exact)), label, fov))


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_finds_the_vessels_of_another_eye(eyes, unseen, method, tmp_path):
    trained = fit(eyes, method, tmp_path / "model.npz")
    model, (rgb, _, fov) = load_model(tmp_path / "model.npz"), unseen
    assert model.settings == trained.settings
    assert min(az(model, unseen), az(model, unseen, exact=True)) > 0.95
    with ThreadPoolExecutor(2) as pool:
        for probability in pool.map(model.predict, [rgb] * 3, [fov] * 3):
            np.testing.assert_array_equal(probability, trained.predict(rgb, fov))
    assert not probability[~fov].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("inside", [True, False])
def test_a_flat_image_or_an_empty_field_has_no_vessels(eyes, method, inside):
    image = GridImage(np.full((64, 64, 3), 90, np.uint8), np.full((64, 64), inside))
    assert fit(eyes, method).predict_grid(image).max() < 0.5


def test_the_presets_are_the_published_subsets(eyes):
    model = fit(eyes, "staal", set_features="hoover", pixel_features="utrecht")
    assert model.fitted.arrays["set_points"].shape[1] == 6
    assert model.fitted.features[6:] == staal.PIXEL_PRESETS["utrecht"]
    assert [len(names) for names in staal.SET_PRESETS.values()] == [7, 6, 18]
    assert [len(names) for names in staal.PIXEL_PRESETS.values()] == [11, 7, 27]


def all_that_is_marked(pixels):
    mask = np.atleast_3d(pixels).any(axis=2)
    return Vessels(mask, mask & False, mask & False)


def test_set_probabilities_in_training_come_from_the_other_images(tmp_path, monkeypatch):
    """With k = 1, a set that could see its own image would get its own label."""
    manifest = write_drawn_set(tmp_path, range(2))
    # A label that marks the whole field is refused, as a mistake.
    monkeypatch.setattr("retina_dask.decoding.photographs.as_vessels", all_that_is_marked)
    blank = tmp_path / "eye1-label.png"
    blank.write_bytes((tmp_path / "eye1-fov.png").read_bytes())
    arrays = fit(manifest, "staal", k=1, set_stride=1, pixel_features=["p"]).fitted.arrays
    p = arrays["pixel_points"][:, 0] * arrays["pixel_scale"] + arrays["pixel_mean"]
    assert p[arrays["pixel_image"] == 0] == pytest.approx(1, abs=1e-5)
    assert p[arrays["pixel_image"] == 1].mean() < 0.7


@pytest.mark.parametrize(("method", "prefix"), [("niemeijer", ""), ("staal", "pixel_")])
def test_selection_keeps_only_the_best_prefix(eyes, unseen, method, prefix):
    few = {"samples_per_image": 800} if method == "niemeijer" else {}
    model = fit(eyes, method, select={"steps": 2, "queries": 1000}, **few)
    best = Ranking.from_arrays(model.fitted.arrays, prefix).best
    assert tuple(model.fitted.arrays[f"{prefix}columns"]) == best
    assert model.fitted.arrays[f"{prefix}points"].shape[1] == len(best) <= 2
    assert az(model, unseen) > 0.93


def test_selection_on_dask_gives_the_same_model(eyes):
    parameters = {"select": {"steps": 2}, "set_features": "hoover", "pixel_features": "hoover"}
    alone = fit(eyes, "staal", **parameters)
    with local_cluster(1):
        assert fit(eyes, "staal", workers=None, **parameters).digest == alone.digest


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("staal", {"set_features": ["h", "hue"]}, "set_features.*hue"),
        ("staal", {"pixel_features": []}, "pixel_features"),
        ("staal", {"pixel_features": "drive"}, "pixel_features"),
        ("staal", {"geometry": {"epsilom": 1}}, "epsilom"),
        ("niemeijer", {"features": ["g", "g"]}, "once each"),
        ("niemeijer", {"samples_per_image": 2}, "k is 15 with 8"),
    ],
)
def test_wrong_settings_are_named(eyes, method, parameters, message):
    with pytest.raises(UsageError, match=message):
        fit(eyes, method, **parameters)


def test_staal_needs_two_images(tmp_path):
    with pytest.raises(UsageError, match="at least two"):
        fit(write_drawn_set(tmp_path, [0]), "staal")


@pytest.mark.parametrize(
    ("method", "least_az", "least_accuracy"), [("staal", 0.952, 0.944), ("niemeijer", 0.93, 0.93)]
)
def test_drive(data, method, least_az, least_accuracy):
    """Every fifth test image; the pipelines score them all."""
    model = train(data / "DRIVE/training", method=method, workers=1, progress=False)
    with open_corpus(data / "DRIVE/test", model.diameter, workers=1) as corpus:
        counts = sum(corpus.subset(range(0, 20, 5)).map(lambda one: count_example(model, one)))
    assert auc(counts) >= least_az
    assert decision_scores(counts)["accuracy"] >= least_accuracy
