"""Table III and Fig. 5 of Staal et al.: methods beside the second observer, and their ROC."""

from functools import partial
from pathlib import Path

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.decoding.sources import Source
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import auc, decision_scores, roc
from retina_dask.experiments import published
from retina_dask.experiments.published import MOST_LIKELY_CLASS, SECOND_OBSERVER
from retina_dask.experiments.scoring import count_example, fit_model
from retina_dask.experiments.tables import Table, cell, plot
from retina_dask.imaging.levels import first_vessel_level
from retina_dask.inputs.experiment_config import Comparison
from retina_dask.inputs.listing import list_labelled
from retina_dask.methods.model import method_settings
from retina_dask.methods.protocol import Parameters
from retina_dask.methods.selecting import mean_auc
from retina_dask.parallel.workers import say
from retina_dask.runs.corpus import DaskCorpus, open_corpus
from retina_dask.stages.original import Original


def comparison(experiment: Comparison, workers: int | None, progress: bool) -> list[Table]:
    """Score each recipe on the test images, or on each image after training on the others."""
    recipes = experiment.methods
    settings = {name: method_settings(r.method, r.parameters) for name, r in recipes.items()}
    diameter = max(one.diameter for one in settings.values())
    datasets = [experiment.training, *filter(None, [experiment.test])]
    quoted = published.STAAL_SCORES.get(experiment.paper or "", {})
    rows, curves = [], {}
    with open_corpus(datasets, diameter, workers) as corpus:
        observed = _second_observer(corpus, datasets[-1], diameter)
        for name, recipe in recipes.items():
            counts, decisions = _score(corpus, name, recipe.method, settings[name], progress)
            curves[name] = counts.sum(axis=0), decisions
            az = auc(counts.sum(axis=0)), mean_auc(counts)
            rows.append(_row(name, quoted.get(recipe.method), az, decisions))
    if observed is not None:
        rows.append(_row(SECOND_OBSERVER, quoted.get(SECOND_OBSERVER), (None, None), observed))
    background, vessel = counts.sum(axis=(0, 2))
    majority = {"accuracy": max(background, vessel) / (background + vessel)}
    rows.append(_row(MOST_LIKELY_CLASS, quoted.get(MOST_LIKELY_CLASS), (None, None), majority))
    for name in filter(quoted.get, published.OTHER_METHODS):
        rows.append(_row(f"{name} (quoted, not run)", quoted[name], (None, None), {}))
    _plot_roc(experiment, curves, observed)
    header = ["Method", "Paper's Az", "Az, pooled", "Az, mean of images", "Paper's accuracy"]
    header += ["Accuracy", "Sensitivity", "Specificity"]
    protocol = "the test images" if experiment.test else "each image, left out of training in turn"
    note = f"Scored inside the field of view of {protocol}. The paper's figures are quoted."
    return [Table("table-3", "Staal et al., Table III", header, rows, note)]


def _score(
    corpus: DaskCorpus, name: str, method: str, settings: Parameters, progress: bool
) -> tuple[Array, dict[str, float]]:
    """Each test image's counts, and the pooled scores of each model's own decisions."""
    held_out = [index for index, source in corpus.sources.items() if source > 0]
    folds = [held_out] if held_out else [[index] for index in corpus.sources]
    counts, decided = [], np.zeros((2, 256), np.int64)
    for number, test in enumerate(folds, 1):
        say(f"Training {name}, {number} of {len(folds)}", progress)
        model = fit_model(corpus.subset(corpus.sources.keys() - set(test)), method, settings)
        fold = corpus.subset(test).map(partial(count_example, model))
        counts += fold
        below, above = np.split(sum(fold), [first_vessel_level(model.threshold)], axis=1)
        decided[:, 0] += below.sum(axis=1)
        decided[:, -1] += above.sum(axis=1)
    return np.array(counts), decision_scores(decided)


def _second_observer(corpus: DaskCorpus, dataset: str, diameter: int) -> dict[str, float] | None:
    """The second observer's scores against the first, if any image has both."""
    files = [row for row in list_labelled(dataset).table.to_pylist() if row["second_label_path"]]
    counts = corpus.each(partial(_count_observer, diameter=diameter), files)
    return decision_scores(np.sum(counts, axis=0)) if counts else None


def _count_observer(files: dict[str, str], diameter: int) -> Array:
    (first, field), (second, _) = (
        Original(Source(files["path"], files["fov_path"], files[label]), 2 * diameter).decode()
        for label in ("label_path", "second_label_path")
    )
    assert first.label is not None and second.label is not None
    return count_levels(second.label * np.uint8(255), first.label, field.mask)


def _row(
    name: str,
    paper: tuple[float | None, float] | None,
    az: tuple[float | None, float | None],
    decisions: dict[str, float],
) -> list[str]:
    paper_az, paper_accuracy = paper or (None, None)
    ours = map(decisions.get, ("accuracy", "sensitivity", "specificity"))
    return [name, *map(cell, (paper_az, *az, paper_accuracy, *ours))]


def _plot_roc(
    experiment: Comparison,
    curves: dict[str, tuple[Array, dict[str, float]]],
    observed: dict[str, float] | None,
) -> None:
    def point(decisions: dict[str, float]) -> tuple[float, float]:
        return 1 - decisions["specificity"], decisions["sensitivity"]

    path, title = Path(experiment.output, "roc.png"), "ROC; dots are the hard decisions"
    with plot(path, title, "False positive fraction", "True positive fraction") as axes:
        for name, (counts, decisions) in curves.items():
            (line,) = axes.plot(*roc(counts), label=f"{name}, Az {auc(counts):.4f}")
            axes.plot(*point(decisions), "o", color=line.get_color())
        if observed is not None:
            axes.plot(*point(observed), "s", color="grey", label=SECOND_OBSERVER)
        quoted = published.STAAL_ROC_POINTS.get(experiment.paper or "", {})
        for (name, fractions), style in zip(quoted.items(), ("kx", "k+"), strict=False):
            axes.plot(*fractions, style, label=f"{name}, as published")
        axes.set(xlim=(0, 1), ylim=(0, 1))
