"""Salem and Nandi's Fig. 4: the time that one image takes against the number of features."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from retina_dask.basics.errors import UsageError
from retina_dask.experiments import published
from retina_dask.experiments.scoring import fit_model
from retina_dask.experiments.tables import Table, cell, plot
from retina_dask.inputs.experiment_config import FeatureTime
from retina_dask.methods.model import Model, method_settings
from retina_dask.methods.protocol import Example
from retina_dask.parallel.workers import say
from retina_dask.runs.corpus import open_corpus

_SEARCHES = ("Exact search", "Fast search")
# The paper's text gives two points of the figure.
_PAPER = {3: published.SALEM_TIME_PERCENT["salem"], 31: published.SALEM_TIME_PERCENT["niemeijer"]}


def feature_time(experiment: FeatureTime, workers: int | None, progress: bool) -> list[Table]:
    """Train on all but the last image with ever more of the features, and time that image."""
    settings: Any = method_settings("niemeijer", experiment.niemeijer)
    counts = sorted(set(experiment.counts))
    if counts[-1] > len(settings.candidates):
        raise UsageError(f"`counts` holds {counts[-1]}; give {len(settings.candidates)} or fewer")
    seconds = []
    with open_corpus(experiment.dataset, settings.diameter, workers) as corpus:
        *training, last = corpus.sources
        for count in counts:
            say(f"{count} features", progress)
            fewer = msgspec.structs.replace(settings, features=settings.candidates[:count])
            model = fit_model(corpus.subset(training), "niemeijer", fewer)
            seconds += corpus.subset([last]).map(partial(_time_searches, model))
    percent = 100 * np.array(seconds) / seconds[-1]
    path = Path(experiment.output, "figure-4.png")
    with plot(path, "Time for one image", "Features", f"% of the time with {counts[-1]}") as axes:
        axes.plot(counts, percent, "o-", label=_SEARCHES)
        axes.plot(list(_PAPER), list(_PAPER.values()), "kx", label="The paper")
    rows = [
        [str(count), str(_PAPER.get(count, "")), *(cell(v, 1) for v in share), *map(cell, took)]
        for count, share, took in zip(counts, percent, seconds, strict=True)
    ]
    units = (f"{search}, {unit}" for unit in ("%", "CPU seconds") for search in _SEARCHES)
    note = "Features and search for one image, with the first of the 31 features."
    title = "Salem and Nandi, Fig. 4: time against the number of features"
    return [Table("figure-4", title, ["Features", "Paper, %", *units], rows, note)]


def _time_searches(model: Model, example: Example) -> list[float]:
    image, _ = example.on_grid(model.diameter)
    one_pixel = np.zeros_like(image.fov)
    one_pixel[0, 0] = True
    seconds = []
    for exact in (True, False):
        # Compiling the kernels and building the cells happen once, not for each image.
        model.predict_grid(replace(image, fov=one_pixel), exact=exact)
        start = time.thread_time()
        model.predict_grid(image, exact=exact)
        seconds.append(time.thread_time() - start)
    return seconds
