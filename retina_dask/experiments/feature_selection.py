"""Forward selection for a method: Tables I and II of Staal et al."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from retina_dask.experiments import published
from retina_dask.experiments.tables import Table, cell
from retina_dask.inputs.experiment_config import FeatureSelection
from retina_dask.knn.selection import Ranking
from retina_dask.methods import staal
from retina_dask.methods.model import method_settings
from retina_dask.verbs.train import train

_STAAL_STAGES = (
    ("table-1", "Staal et al., Table I: convex sets", staal.SET_PRESETS, published.STAAL_SET_AZ),
    ("table-2", "Staal et al., Table II: pixels", staal.PIXEL_PRESETS, published.STAAL_PIXEL_AZ),
)


def feature_selection(
    experiment: FeatureSelection, workers: int | None, progress: bool
) -> list[Table]:
    """Train with `select` on, keep the model, and list the features in the order of selection."""
    method, paper = experiment.method, experiment.paper
    parameters: dict[str, Any] = {"select": {}} | experiment.parameters
    settings: Any = method_settings(method, parameters)
    output = f"{experiment.output}/model.npz"
    fitted = train(
        experiment.dataset,
        output,
        method=method,
        parameters=parameters,
        workers=workers,
        progress=progress,
    ).fitted
    if method != "staal":
        # A method that mutes features, rather than dropping them, still names them all.
        names = getattr(settings, "candidates", fitted.features)
        ranking = Ranking.from_arrays(fitted.arrays)
        return [_table("selection", f"Forward selection for {method}", ranking, names, (), ())]
    ours = (staal.SETS, settings.set_candidates), (staal.PIXELS, settings.pixel_candidates)
    tables = []
    for (prefix, names), (name, title, presets, az) in zip(ours, _STAAL_STAGES, strict=True):
        theirs = (presets[paper], az[paper]) if paper else ((), ())
        ranking = Ranking.from_arrays(fitted.arrays, prefix)
        tables.append(_table(name, title, ranking, names, *theirs))
    return tables


def _table(
    name: str,
    title: str,
    ranking: Ranking,
    names: Sequence[str],
    paper_names: Sequence[str],
    paper_az: Sequence[float],
) -> Table:
    steps = zip_longest(paper_names, paper_az[:-1], (names[c] for c in ranking.order), ranking.az)
    rows = [
        [str(step), theirs or "", cell(their_az), ours or "", cell(our_az)]
        for step, (theirs, their_az, ours, our_az) in enumerate(steps, 1)
    ]
    rows.append(["all", "", cell(paper_az[-1] if paper_az else None), "", cell(ranking.az_of_all)])
    note = (
        f"Az is the mean over images, each left out in turn. The first {len(ranking.best)} "
        "features are kept. Any figures of the paper are quoted."
    )
    return Table(name, title, ["Step", "Paper's feature", "Paper's Az", "Ours", "Az"], rows, note)
