"""Choosing among settings without test images: each training image is left out of the vote."""

from typing import Any

from retina_dask.basics.errors import UsageError
from retina_dask.evaluation.scores import auc, decision_scores
from retina_dask.experiments.scoring import fit_model
from retina_dask.experiments.tables import Table, cell
from retina_dask.inputs.experiment_config import Alternatives
from retina_dask.methods import staal
from retina_dask.methods.model import method_settings
from retina_dask.methods.selecting import left_out_counts, mean_auc
from retina_dask.parallel.workers import say
from retina_dask.runs.corpus import open_corpus

# The methods whose models keep each sample's image, and the prefix of their pixel classifier.
_PREFIXES = {"staal": staal.PIXELS, "niemeijer": ""}


def alternatives(experiment: Alternatives, workers: int | None, progress: bool) -> list[Table]:
    """Train once with each recipe, and score its own pixel samples."""
    recipes = experiment.methods
    if others := sorted({recipe.method for recipe in recipes.values()} - set(_PREFIXES)):
        raise UsageError(f"`method` is {others[0]!r}; use kind 'comparison' for that method")
    settings: dict[str, Any] = {
        name: method_settings(r.method, r.parameters) for name, r in recipes.items()
    }
    rows = []
    with open_corpus(
        experiment.dataset, max(s.diameter for s in settings.values()), workers
    ) as corpus:
        for name, recipe in recipes.items():
            say(f"Training {name}", progress)
            arrays = fit_model(corpus, recipe.method, settings[name]).fitted.arrays
            points, labels, image = (
                arrays[_PREFIXES[recipe.method] + key] for key in ("points", "labels", "image")
            )
            counts = left_out_counts(
                points, labels, image, settings[name].k, probes=settings[name].probes
            )
            pooled, mean = counts.sum(axis=0), mean_auc(counts)
            figures = auc(pooled), mean, decision_scores(pooled)["accuracy"]
            rows.append([name, *map(cell, figures)])
    header = ["Settings", "Az, pooled", "Az, mean of images", "Accuracy"]
    note = "Scored on the training samples, each without the samples of its own image."
    return [Table("alternatives", "Alternatives", header, rows, note)]
