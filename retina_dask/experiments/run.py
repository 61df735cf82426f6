"""Running the `[experiment]` table of a pipeline file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from retina_dask.basics.files import make_folder
from retina_dask.experiments.alternatives import alternatives
from retina_dask.experiments.comparison import comparison
from retina_dask.experiments.feature_selection import feature_selection
from retina_dask.experiments.feature_time import feature_time
from retina_dask.experiments.salem_splits import choice_of_k, sensitivity
from retina_dask.experiments.tables import Table
from retina_dask.inputs import experiment_config as config
from retina_dask.parallel.workers import say

_KINDS: dict[type, Callable[[Any, int | None, bool], list[Table]]] = {
    config.Sensitivity: sensitivity,
    config.ChoiceOfK: choice_of_k,
    config.FeatureTime: feature_time,
    config.FeatureSelection: feature_selection,
    config.Comparison: comparison,
    config.Alternatives: alternatives,
}


def run_experiment(
    experiment: config.Experiment, workers: int | None = None, progress: bool = True
) -> None:
    """Write the experiment's tables (Markdown and CSV) and plots into its `output` folder."""
    make_folder(experiment.output)
    for table in _KINDS[type(experiment)](experiment, workers, progress):
        table.write(Path(experiment.output))
        say(f"\n{table.markdown()}", progress)
    say(f"Written to {experiment.output}", progress)
