"""The `train` verb."""

from collections.abc import Mapping
from typing import Any

import msgspec

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.methods.model import Model, method_named, method_settings
from retina_dask.methods.model_file import DEFAULT_MODEL, check_model_output, load_model, save_model
from retina_dask.parallel.workers import say
from retina_dask.runs.corpus import open_corpus
from retina_dask.runs.inputs import Inputs


def train(
    datasets: Inputs,
    output: Location | None = None,
    *,
    method: str | None = None,
    from_model: Location | Model | None = None,
    parameters: Mapping[str, Any] | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Model:
    """Fit a model to labelled photographs, and write it to `output` if that is given.

    `datasets` are data set folders, manifests with a `label` column, or cubes made from either.
    `method` is `cascade` unless given, and `parameters` override its settings. With `from_model`,
    that model keeps its metric and takes new neighbours from `datasets`.
    """
    base = None if from_model is None else load_model(from_model)
    if base and method not in (None, base.method):
        raise UsageError(f"the model to adapt is a {base.method} model; leave out the method")
    name = base.method if base else method or DEFAULT_MODEL
    recipe: Any = method_named(name)
    if base and not hasattr(recipe, "adapt"):
        raise UsageError(f"a {name} model cannot be adapted; train it afresh, or adapt a cascade")
    inherited = msgspec.to_builtins(base.settings) if base else {}
    settings = method_settings(name, inherited | dict(parameters or {}))
    if output is not None:
        check_model_output(output)

    with open_corpus(datasets, settings.diameter, workers, progress) as corpus:
        say(f"Training {name} on {len(corpus.members)} images", progress)
        fitted = (
            recipe.adapt(corpus, settings, base.fitted) if base else recipe.fit(corpus, settings)
        )
        seen = (base.trained_on if base else ()) + corpus.checksums()
    model = Model(name, settings, fitted, tuple(dict.fromkeys(seen)))
    if output is not None:
        save_model(model, output)
    return model
