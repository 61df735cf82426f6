"""What a method is given to learn from, and what it must provide."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol, TypeAlias, TypeVar

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Floats, Mask
from retina_dask.imaging.grid import Field, GridImage, on_grid

T = TypeVar("T")
R = TypeVar("R")

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What every method can be told. Each method extends this with settings of its own."""

    diameter: Annotated[int, msgspec.Meta(ge=64, le=2048)] = 540
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0


@dataclass(frozen=True)
class Example:
    """One labelled photograph, in its own pixels.

    `index` is its position in the corpus; examples of one `source` (data set) share a camera and
    a way of labelling.
    """

    index: int
    source: int
    rgb: Bytes
    field: Field
    label: Mask
    in_cube: tuple[GridImage, Floats] | None = None  # `on_grid`, when `rgb` is a cube's grid.
    kinds: tuple[Mask, Mask] | None = None  # Arteries and veins, if they are told apart.

    def on_grid(self, diameter: int) -> tuple[GridImage, Floats]:
        """The image on a working grid, and the share of each grid pixel that is vessel."""
        if self.in_cube and diameter == self.field.diameter:
            return self.in_cube
        image, _, placement = on_grid(self.rgb, diameter, self.field)
        share = np.divide(placement.mask_to_grid(self.label), 255, dtype=np.float32)
        return image, share


@dataclass(frozen=True)
class Samples:
    """Rows drawn from a corpus: `features` (n, d), already standardised with `mean` and `scale`.

    `labels` (n,) are as the extractor gave them; `image` (n,) is the index of each row's example.
    """

    features: Floats
    labels: Array
    image: Array
    mean: Floats
    scale: Floats


class Corpus(Protocol):
    """Labelled photographs, wherever they are. Functions given to it run on the workers."""

    @property
    def sources(self) -> Mapping[int, int]:
        """The source of each example, by its index."""

    def subset(self, indices: Iterable[int]) -> "Corpus":
        """Some of the examples, which keep their indices."""

    def map(self, function: Callable[[Example], R]) -> list[R]:
        """Apply `function` to each example, in order."""

    def draw(
        self, extract: Callable[[Example], tuple[Floats, Array]], per_image: int | None, seed: int
    ) -> Samples:
        """Select at most `per_image` of each example's (features, labels) rows and standardise."""

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Spread other work over the workers. `function`, with what it holds, is sent once."""


class Journal:
    """Where long training shows its progress and keeps its state. This one does neither."""

    def recall(self) -> Mapping[str, Array] | None:
        """The state that an earlier run of the same training left."""
        return None

    def steps(
        self, done: int, total: int, state: Callable[[], Mapping[str, Array]]
    ) -> Iterator[int]:
        """The steps that are left. `state` may be asked for between any two."""
        return iter(range(done, total))


@dataclass(frozen=True)
class Fitted:
    """All that training learns. Vessel is a probability above `threshold`."""

    arrays: Mapping[str, Array]
    features: tuple[str, ...]
    threshold: float = 0.5


@dataclass(frozen=True)
class Prediction:
    """Named planes on the working grid, and numbers for the table.

    They hold `probability`, or else the `mask` and `half_probability` that it is restored from.
    """

    planes: Mapping[str, Array]
    values: Mapping[str, float] = field(default_factory=dict)


Predictor: TypeAlias = Callable[[GridImage], Prediction]


def vessels_only(predict: Callable[[GridImage], Floats]) -> Predictor:
    """The predictor of a method that gives a vessel probability and nothing else."""
    return lambda image: Prediction({"probability": predict(image)})


class Method(Protocol):
    """A module of this package that `methods.model.METHODS` names.

    A method that can be adapted to a few new images also has
    `adapt(corpus, settings, fitted) -> Fitted`, and may have `ADAPTING`, the settings that this
    does not inherit. If it is `RESUMABLE`, both take a `journal` too. One that predicts more than
    the probability has `planes(fitted)`, their names.
    """

    Settings: type[Parameters]

    def fit(self, corpus: Corpus, settings: Any) -> Fitted:
        """Learn from `corpus`: the same result for the same seed, on any number of workers."""

    def predictor(self, fitted: Fitted, settings: Any, exact: bool) -> Predictor:
        """A thread-safe function from an image to its probabilities, zero outside the FOV."""
