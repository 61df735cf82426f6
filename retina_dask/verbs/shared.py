"""The options that several verbs have."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.inputs.cluster_config import Jobs, Positive

if TYPE_CHECKING:
    from pandas import DataFrame

    from retina_dask.store.reader import Store

    Sources: TypeAlias = Location | DataFrame | Iterable[Location | DataFrame]
else:
    Sources = Any

BATCH_SIZE = 16
DATASET = "a manifest with a label column, or a DRIVE, STARE, CHASE_DB1 or HRF folder"

Inputs: TypeAlias = Annotated[
    Sources,
    Option(
        "a photograph, folder, zip, glob, manifest or cube; a path or an fsspec URL",
        "INPUT",
        path=True,
        form=list[str],
    ),
]
OutputStore: TypeAlias = Annotated[
    Location, Option("the store to make or resume", "STORE", "-o --output", path=True)
]
InputStore: TypeAlias = Annotated[
    "Location | Store", Option("a store; a path or an fsspec URL", "STORE", path=True)
]
Names: TypeAlias = Annotated[
    str | None,
    Option(
        "read person, visit and laterality from file names; a REGEX names its groups so",
        "ukb|eyepacs|REGEX",
    ),
]
Diameter: TypeAlias = Annotated[
    Positive | None, Option("the FOV's size on the grid (the default model's)", "PX")
]
RetryFailed: TypeAlias = Annotated[bool, Option("try failed images again")]
Replace: TypeAlias = Annotated[
    bool, Option("let a file take the row of another photograph that has its id")
]
Overwrite: TypeAlias = Annotated[
    bool, Option("replace files that this store did not write, or that have been edited")
]
Where: TypeAlias = Annotated[
    str | None, Option('only the images that meet a condition, such as "age > 50"', "EXPR")
]
Workers: TypeAlias = Annotated[Positive | None, Option("local workers (one for each core)", "N")]
Scheduler: TypeAlias = Annotated[
    str | None, Option("use a running Dask scheduler", "ADDRESS", instead_of="cluster")
]
Cluster: TypeAlias = Annotated[
    str | Mapping[str, Any] | Jobs | None,
    Option("submit workers as batch jobs", form=Jobs, instead_of="scheduler"),
]
Progress: TypeAlias = Annotated[bool, Option("show no progress", flags="-q --quiet")]


def as_names(given: object) -> list[str]:
    """One name or several, each once and as text: a DataFrame's participants are often numbers."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(str, several)))
