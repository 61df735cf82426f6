"""The `run` verb: the steps of a pipeline file, one after another."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.inputs.config import read_pipeline
from retina_dask.verbs.homes import verb


def run(pipeline: Location, *, workers: int | None = None, progress: bool = True) -> dict[str, Any]:
    """Run a pipeline file, and return what each of its steps returned.

    `segment` uses the model that `train` wrote, and later steps the store that came before them,
    unless they name another.
    """
    return dict(run_steps(pipeline, workers=workers, progress=progress))


def run_steps(
    pipeline: Location, *, workers: int | None = None, progress: bool = True
) -> Iterator[tuple[str, Any]]:
    """Each step's name and result as it ends. The whole file is checked before the first starts."""
    steps = read_pipeline(pipeline)
    if not steps:
        raise UsageError(f"{pipeline} has no steps; add a table such as [segment]")
    calls: list[tuple[str, Callable[..., Any], dict[str, Any]]] = []
    carried: dict[str, Any] = {"progress": progress, "workers": None}
    for name, given in steps.items():
        function = verb("run_experiment" if name == "experiment" else name)
        accepted = inspect.signature(function).parameters
        arguments = {key: value for key, value in carried.items() if key in accepted} | given
        if workers is not None:
            arguments["workers"] = workers
        for key, parameter in accepted.items():
            needed = parameter.default is parameter.empty or (name, key) == ("train", "output")
            if needed and key not in arguments:
                raise UsageError(f"{pipeline}: `{name}.{key}` is missing; add it")
        if name in ("train", "segment", "measure"):
            carried["model" if name == "train" else "store"] = arguments["output"]
        calls.append((name, function, arguments))
    for name, function, arguments in calls:
        yield name, function(**arguments)
