"""The `train` verb."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import DATASET, Progress, Sources, Workers

if TYPE_CHECKING:
    from retina_dask.methods.model import Model


@verb("fit a model to labelled photographs", hands_on="model")
def train(
    datasets: Annotated[
        Sources, Option(f"{DATASET}, or a cube of one", "DATASET", path=True, form=list[str])
    ],
    output: Annotated[
        Location | None,
        Option("the model file to write", "MODEL", "-o --output", path=True, required=True),
    ] = None,
    *,
    method: Annotated[
        str | None,
        Option("learned (the default), cascade, salem, niemeijer, staal or landmarks", "NAME"),
    ] = None,
    from_model: Annotated[
        "Location | Model | None",
        Option("adapt this model to the images", "MODEL", "--from", path=True, may_be_name=True),
    ] = None,
    parameters: Annotated[
        Mapping[str, Any] | None, Option("settings of the method, in place of its defaults")
    ] = None,
    seed: Annotated[int | None, Option("seed of every random choice (0)", "N")] = None,
    workers: Workers = None,
    progress: Progress = True,
) -> "Model":
    """Fit a model to labelled photographs, and write it to `output` if that is given.

    With `from_model`, that model keeps its metric and takes new neighbours from `datasets`.
    The learned method keeps `<output>.checkpoint` meanwhile: after a stop, repeat the call.
    """
    from retina_dask.basics.urls import absolute
    from retina_dask.methods.model import Model, method_named, method_settings
    from retina_dask.methods.model_file import (
        DEFAULT_MODEL,
        check_model_output,
        load_model,
        save_model,
    )
    from retina_dask.parallel.workers import say
    from retina_dask.runs.checkpoint import Checkpoint
    from retina_dask.runs.corpus import open_corpus

    base = None if from_model is None else load_model(from_model)
    if base and method not in (None, base.method):
        raise UsageError(f"the model to adapt is a {base.method} model; leave out the method")
    name = base.method if base else method or DEFAULT_MODEL
    recipe: Any = method_named(name)
    if base and name != "landmarks" and not hasattr(recipe, "adapt"):
        raise UsageError(
            f"a {name} model cannot be adapted; train it afresh, or use --from learned"
        )
    inherited = base.parameters | getattr(recipe, "ADAPTING", {}) if base else {}
    seeded = {} if seed is None else {"seed": seed}
    settings = method_settings(name, inherited | dict(parameters or {}) | seeded)
    if output is not None:
        check_model_output(output)

    if name == "landmarks":
        from retina_dask.runs.landmark_training import train_landmarks

        model = train_landmarks(datasets, settings, base, workers, progress)
        if output is not None:
            save_model(model, output)
        return model
    with open_corpus(datasets, settings.diameter, workers, progress) as corpus:
        say(f"Training {name} on {len(corpus.members)} images", progress)
        seen = (base.trained_on if base else ()) + corpus.checksums()
        job = settings, seen, corpus.sources, base and base.digest
        url = None if output is None else f"{absolute(os.fspath(output))}.checkpoint"
        checkpoint = Checkpoint(url if hasattr(recipe, "RESUMABLE") else None, job, progress)
        given: list[object] = [base.fitted] if base else []
        given += [checkpoint] if hasattr(recipe, "RESUMABLE") else []
        fitted = (recipe.adapt if base else recipe.fit)(corpus, settings, *given)
    model = Model(name, settings, fitted, tuple(dict.fromkeys(seen)))
    if base and len(model.planes) < len(base.planes):
        say("No row has `artery_vein` labels, so the new model gives vessels only", progress)
    if output is not None:
        save_model(model, output)
    checkpoint.discard()
    return model
