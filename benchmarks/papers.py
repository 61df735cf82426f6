"""The papers' methods on one DRIVE image and one core, beside scikit-learn and scikit-image."""

import numpy as np
from skimage.filters import frangi
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import cpu_seconds, data, duration, print_table, quick
from retina_dask.basics.heap import keep_heap
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc
from retina_dask.experiments.scoring import fit_model
from retina_dask.imaging.levels import to_levels
from retina_dask.knn.search import CellVote
from retina_dask.methods import niemeijer, staal
from retina_dask.methods.protocol import Corpus, Example
from retina_dask.parallel.serial import one_thread_each
from retina_dask.runs.corpus import open_corpus


def main() -> None:
    keep_heap()
    with open_corpus(data("DRIVE", "test"), 540, workers=1) as corpus:
        tests = corpus.subset(range(1 if quick() else 20)).map(lambda example: example)
    with open_corpus(data("DRIVE", "training"), 540, workers=1) as corpus, one_thread_each():
        training = corpus.subset(range(2 if quick() else 20))
        search(training, tests)
        ridge_method(training, tests[0])


def search(training: Corpus, tests: list[Example]) -> None:
    """Time the first image, and measure the loss on every tenth pixel of all of them."""
    settings = niemeijer.Settings()
    arrays = niemeijer.fit(training, settings).arrays
    vote = CellVote(arrays["points"], arrays["labels"], settings.k, probes=settings.probes)
    peer = KNeighborsClassifier(settings.k, n_jobs=1).fit(arrays["points"], arrays["labels"] > 0.5)

    def pixels(example: Example, step: int) -> tuple[np.ndarray, np.ndarray]:
        image, share = example.on_grid(settings.diameter)
        rows = niemeijer.features(image, settings, settings.candidates)[::step]
        return (rows - arrays["mean"]) / arrays["scale"], share[image.fov][::step] > 0.5

    scored = [pixels(example, 10) for example in tests]
    rows, vessel = (np.concatenate(part) for part in zip(*scored, strict=True))
    exact_auc, fast_auc = (
        auc(count_levels(to_levels(vote(rows, exact=exact)), vessel, np.ones_like(vessel)))
        for exact in (True, False)
    )
    queries, _ = pixels(tests[0], 10 if quick() else 1)
    # scikit-learn searches by brute force here, so its time is in proportion to the queries.
    baseline = 20 * cpu_seconds(lambda: peer.predict_proba(queries[::20]), 2)
    exact = cpu_seconds(lambda: vote(queries, exact=True), 1)
    fast = cpu_seconds(lambda: vote(queries), 3)
    print_table(
        f"31 features, k={settings.k}, {len(arrays['points']):,} samples, {len(queries):,} pixels",
        ["Search", "CPU time", "Times as fast", f"AUC on {len(rows):,} test pixels"],
        [
            ["scikit-learn, from a twentieth of the pixels", duration(baseline), 1, ""],
            ["Exact", duration(exact), f"{baseline / exact:.1f}", f"{exact_auc:.4f}"],
            ["Default", duration(fast), f"{baseline / fast:.1f}", f"{fast_auc:.4f}"],
        ],
    )


def ridge_method(training: Corpus, test: Example) -> None:
    """Time `staal` from the decoded photograph to its probabilities."""
    model = fit_model(training, "staal", staal.Settings())
    model.predict(test.rgb)
    baseline = cpu_seconds(lambda: frangi(test.rgb[..., 1], sigmas=range(1, 7)), 3)
    ours = cpu_seconds(lambda: model.predict(test.rgb), 3)
    print_table(
        "The ridge method on one image",
        ["Method", "CPU time", "Times frangi's"],
        [
            ["scikit-image `frangi`, sigmas 1 to 6", duration(baseline), 1],
            ["`staal`", duration(ours), f"{ours / baseline:.2f}"],
        ],
    )
