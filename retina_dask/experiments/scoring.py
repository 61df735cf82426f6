"""Training on part of a corpus and scoring on the rest, in each photograph's own pixels."""

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.evaluation.counts import count_levels
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.levels import to_levels
from retina_dask.methods.model import Model, method_named
from retina_dask.methods.protocol import Corpus, Example, Parameters


def fit_model(corpus: Corpus, method: str, settings: Parameters) -> Model:
    """What `train` gives, for any subset of a corpus."""
    return Model(method, settings, method_named(method).fit(corpus, settings))


def predict_levels(model: Model, example: Example, exact: bool = False) -> Bytes:
    """The 8-bit map that `segment` would store, brought back to the photograph."""
    image, _, placement = on_grid(example.rgb, model.diameter, example.field)
    return placement.to_photograph(to_levels(model.predict_grid(image, exact=exact)))


def count_example(model: Model, example: Example, exact: bool = False) -> Array:
    """The (2, 256) counts inside the example's field of view."""
    return count_levels(predict_levels(model, example, exact), example.label, example.field.mask)
