import json
import math

import numpy as np
import pytest
from sklearn import metrics

from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.pairing import Named, pair
from retina_dask.evaluation.scores import scores, sensitivity_at
from retina_dask.evaluation.summary import Evaluation
from retina_dask.views.roc import plot_roc


def judged(seed):
    random = np.random.default_rng(seed)
    label, fov = random.random((60, 70)) < 0.2, random.random((60, 70)) < 0.8
    return random.normal(80 + 80 * label, 50).clip(0, 255).astype(np.uint8), label, fov


@pytest.mark.parametrize("threshold", [0.5, 0.31])
def test_scores_match_scikit_learn(threshold):
    levels, label, fov = judged(0)
    truth, said = label[fov], levels[fov] / 255 > threshold
    false_rate, true_rate, _ = metrics.roc_curve(truth, levels[fov])
    expected = {
        "auc": metrics.roc_auc_score(truth, levels[fov]),
        "dice": metrics.f1_score(truth, said),
        "accuracy": metrics.accuracy_score(truth, said),
        "sensitivity": metrics.recall_score(truth, said),
        "specificity": metrics.recall_score(~truth, ~said),
    }
    for at in (95, 90, 85, 80):
        expected[f"sensitivity_at_{at}"] = np.interp(1 - at / 100, false_rate, true_rate)
    assert scores(count_levels(levels, label, fov), threshold) == pytest.approx(expected)


def test_counts_stay_exact_beyond_float32():
    everywhere = np.ones((4097, 4097), bool)
    counts = count_levels(everywhere.view(np.uint8), ~everywhere, everywhere)
    assert counts[0, 1] == counts.sum() == 4097**2


def test_an_image_with_no_vessel_has_null_scores_and_leaves_the_mean_alone():
    levels, label, fov = judged(0)
    blank = count_levels(levels, label & False, fov)
    assert math.isnan(sensitivity_at(blank, 0.9))
    found = Evaluation({"a": count_levels(levels, label, fov), "blank": blank}).to_dict()
    first, second = json.loads(json.dumps(found, allow_nan=False))["per_image"]
    assert second["auc"] is second["sensitivity"] is None
    assert found["mean_auc"] == first["auc"]


def test_text_and_plot_show_the_pooled_figures_and_the_second_observer():
    counts = {name: count_levels(*judged(seed)) for seed, name in enumerate("ab")}
    evaluation = Evaluation(counts, observer_counts={"a": counts["b"]}, unpaired_files=("x.png",))
    for part in (f"{evaluation.auc:.4f}", "Second observer (1)", "no pair (1): x.png"):
        assert part in str(evaluation)
    lines = {line.get_label().split(",")[0]: line for line in plot_roc(evaluation).lines}
    x, y = lines["Pooled"].get_data()
    assert np.trapezoid(y, x) == pytest.approx(evaluation.auc)
    assert lines["Second observer"].get_ydata() == [evaluation.second_observer["sensitivity"]]


@pytest.mark.parametrize(
    ("results", "labelled", "expected"),
    [
        (["1 /a/x.jpg", "2 /a/y.jpg"], ["2 /a/x.jpg", "1 /a/y.jpg"], {0: 0, 1: 1}),
        (["1 /a/x.jpg", "2 /a/y.jpg"], ["2 /b/x.jpg", "1 /b/y.jpg"], {0: 1, 1: 0}),
        (["1 /a/x.jpg", "2 /a/x.png"], ["3 /b/x.png", "4 /b/x.jpg"], {0: 1, 1: 0}),
        (["1 /a/x.tif.png", "2 /a/y.1.png"], ["3 /b/x.tif", "4 /b/y.2.png"], {0: 0}),
        (["1 /a/x.jpg", "2 /b/x.jpg"], ["3 /c/x.jpg"], {}),
        (["1 /a/x.jpg", "2 /b/x.jpg"], ["3 /a/x.jpg", "4 /c/x.jpg"], {0: 0}),
    ],
    ids=["path first", "then id", "then name", "then stem", "ambiguous", "not by elimination"],
)
def test_pairing(results, labelled, expected):
    sides = ([Named(*image.split()) for image in side] for side in (results, labelled))
    assert pair(*sides) == expected
