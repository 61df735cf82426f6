"""Salem and Nandi's experiments on random halves of a data set: Table 1, and the choice of k."""

import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.counts import count_levels
from retina_dask.evaluation.scores import SPECIFICITIES, sensitivity_at
from retina_dask.experiments import published
from retina_dask.experiments.scoring import (
    count_example,
    fit_model,
    predict_levels,
)
from retina_dask.experiments.tables import Table, cell, plot
from retina_dask.imaging.cleanup import remove_small_segments
from retina_dask.inputs.experiment_config import ChoiceOfK, Sensitivity
from retina_dask.methods.model import Model, method_settings
from retina_dask.methods.protocol import Example
from retina_dask.methods.selecting import mean_auc
from retina_dask.parallel.workers import say
from retina_dask.runs.corpus import DaskCorpus, open_corpus

_FEATURES = {"salem": "3", "niemeijer": "31"}


def sensitivity(experiment: Sensitivity, workers: int | None, progress: bool) -> list[Table]:
    """Table 1: sensitivity at four specificities, before and after post-processing, and time."""
    size = {"diameter": experiment.diameter}
    salem: Any = method_settings("salem", size | experiment.salem)
    settings = {
        "salem": msgspec.structs.replace(salem, min_segment=0),
        "niemeijer": method_settings("niemeijer", size | experiment.niemeijer),
    }
    curves: dict[tuple[str, str], list[Array]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    with open_corpus(experiment.dataset, experiment.diameter, workers) as corpus:
        groups = _groups(corpus, experiment.normal)
        for split, method in product(range(experiment.splits), settings):
            say(f"Split {split + 1} of {experiment.splits}: {method}", progress)
            training, tests = halves(groups, experiment.seed, split)
            model = fit_model(corpus.subset(training), method, settings[method])
            for group, test in tests.items():
                results = corpus.subset(test).map(partial(_score, model, salem.min_segment))
                curves[method, group].append(np.mean([curve for curve, _ in results], axis=0))
                seconds[method] += [took for _, took in results]
    return [_sensitivity_table(curves, experiment.splits), _time_table(seconds)]


def choice_of_k(experiment: ChoiceOfK, workers: int | None, progress: bool) -> list[Table]:
    """The exact vote's mean Az and sensitivity for each k, before post-processing."""
    fixed = {"diameter": experiment.diameter, "min_segment": 0} | experiment.salem
    settings = {k: method_settings("salem", fixed | {"k": k}) for k in sorted(experiment.k)}
    counts: dict[int, list[Array]] = defaultdict(list)
    with open_corpus(experiment.dataset, experiment.diameter, workers) as corpus:
        groups = _groups(corpus, experiment.normal)
        for split in range(experiment.splits):
            say(f"Split {split + 1} of {experiment.splits}", progress)
            training, tests = halves(groups, experiment.seed, split)
            test = corpus.subset(tests["normal"] + tests["abnormal"])
            # The exact vote reads only the samples, which do not depend on k.
            fitted = fit_model(corpus.subset(training), "salem", settings[min(settings)]).fitted
            for k in settings:
                model = Model("salem", settings[k], fitted)
                counts[k] += test.map(partial(count_example, model, exact=True))
    az = {k: mean_auc(counts[k]) for k in counts}
    with plot(Path(experiment.output, "choice-of-k.png"), "Choice of k", "k", "Mean Az") as axes:
        axes.semilogx(list(az), list(az.values()), "o-", label="Measured")
        axes.axvline(published.SALEM_K, color="grey", linestyle="--", label="The paper's choice")
        axes.set_xticks(list(az), [str(k) for k in az])
    rows = [
        [
            str(k),
            cell(az[k]),
            *(cell(mean, 2) for mean in np.mean([_curve(one) for one in counts[k]], axis=0)),
            "chosen" if k == published.SALEM_K else "",
        ]
        for k in counts
    ]
    header = ["k", "Az", *(f"Sensitivity at {at}%" for at in SPECIFICITIES), "Paper"]
    note = f"Means over the test images of {experiment.splits} splits, with the exact vote."
    return [Table("choice-of-k", "Salem and Nandi: the choice of k", header, rows, note)]


def halves(
    groups: dict[str, list[int]], seed: int, split: int
) -> tuple[list[int], dict[str, list[int]]]:
    """A random half of each group to train on, and the rest of each to test on."""
    random = np.random.default_rng([seed, split])
    training, tests = [], {}
    for name, members in groups.items():
        shuffled = random.permutation(members).tolist()
        training += shuffled[: len(members) // 2]
        tests[name] = shuffled[len(members) // 2 :]
    return training, tests


def _groups(corpus: DaskCorpus, normal: list[str]) -> dict[str, list[int]]:
    stems = {index: PurePosixPath(path).name.split(".")[0] for index, path in corpus.paths.items()}
    if unknown := sorted(set(normal) - set(stems.values())):
        raise UsageError(f"`normal` names {unknown[0]!r}, which the data set lacks; correct it")
    groups = {
        "normal": [index for index in stems if stems[index] in normal],
        "abnormal": [index for index in stems if stems[index] not in normal],
    }
    if min(map(len, groups.values())) < 2:
        raise UsageError("`normal` must leave at least two normal and two abnormal images")
    return groups


def _curve(counts: Array) -> list[float]:
    return [100 * sensitivity_at(counts, at / 100) for at in SPECIFICITIES]


def _score(model: Model, min_segment: int, example: Example) -> tuple[Array, float]:
    """The sensitivities before and after post-processing, and the classifier's CPU seconds."""
    start = time.thread_time()
    levels = predict_levels(model, example)
    took = time.thread_time() - start
    maps = levels, remove_small_segments(levels, min_segment)
    curves = [_curve(count_levels(one, example.label, example.field.mask)) for one in maps]
    return np.array(curves), took


def _sensitivity_table(curves: dict[tuple[str, str], list[Array]], splits: int) -> Table:
    rows = []
    for (method, group), by_split in curves.items():
        mean, spread = np.mean(by_split, axis=0), np.std(by_split, axis=0)
        for i, at in enumerate(SPECIFICITIES):
            paper = published.SALEM_SENSITIVITY[method, group][i]
            ours = paper, mean[0, i], spread[0, i], mean[1, i], spread[1, i]
            rows.append([_FEATURES[method], group, str(at), *(cell(value, 2) for value in ours)])
    header = ["Features", "Images", "Specificity", "Paper", "Ours", "SD", "Post-processed", "SD"]
    note = (
        f"Sensitivity in %, averaged over a split's test images; the mean and SD of {splits} "
        "splits. The paper's figures are quoted, and come from one unpublished split."
    )
    return Table("table-1", "Salem and Nandi, Table 1", header, rows, note)


def _time_table(seconds: dict[str, list[float]]) -> Table:
    median = {method: float(np.median(times)) for method, times in seconds.items()}
    rows = [
        [
            _FEATURES[method],
            str(published.SALEM_TIME_PERCENT[method]),
            cell(100 * took / median["niemeijer"], 1),
            cell(took, 3),
        ]
        for method, took in median.items()
    ]
    header = ["Features", "Paper, %", "Ours, %", "Ours, CPU seconds"]
    note = "The median for one image, with each method's default search."
    return Table("table-1-time", "Salem and Nandi, Table 1: processing time", header, rows, note)
