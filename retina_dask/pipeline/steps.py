"""The `run` verb: the steps of a pipeline file, one after another."""

from collections.abc import Iterator
from typing import Annotated, Any

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.catalogue import verb_named
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import Progress, Workers


@verb("run the steps of a pipeline file", step=False, resumes=True)
def run(
    pipeline: Annotated[Location, Option("TOML with a table for each verb", "PIPELINE.toml")],
    *,
    workers: Workers = None,
    progress: Progress = True,
) -> dict[str, Any]:
    """Run a pipeline file, and return what each of its steps returned.

    `segment` uses the model that `train` wrote, and later steps the store that came before them,
    unless they name another.
    """
    return dict(run_steps(pipeline, workers, progress))


def run_steps(
    pipeline: Location, workers: int | None = None, progress: bool = True
) -> Iterator[tuple[str, Any]]:
    """Each step's name and result as it ends. The whole file is checked before the first starts."""
    from retina_dask.pipeline.reading import EXPERIMENT, read_pipeline

    steps = read_pipeline(pipeline)
    if not steps:
        raise UsageError(f"{pipeline} has no steps; add a table such as [segment]")
    experiment = steps.pop(EXPERIMENT, None)
    carried: dict[str, Any] = {"progress": progress}
    for name, given in steps.items():
        step = verb_named(name)
        arguments = carried | given | ({} if workers is None else {"workers": workers})
        steps[name] = {key: value for key, value in arguments.items() if key in step.parameters}
        for key, parameter in step.parameters.items():
            if parameter.required and key not in arguments:
                raise UsageError(f"{pipeline}: `{name}.{key}` is missing; add it")
        if "landmarks" in (given.get("method"), given.get("from_model")):
            carried["landmarks"] = arguments["output"]
        elif step.hands_on:
            carried[step.hands_on] = arguments["output"]
    for name, arguments in steps.items():
        yield name, verb_named(name).function(**arguments)
    if experiment:
        from retina_dask.experiments.run import run_experiment

        run_experiment(**experiment, workers=workers, progress=progress)
        yield EXPERIMENT, None
