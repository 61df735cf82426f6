"""The declaration of a stage."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Column, Value
from retina_dask.basics.errors import UsageError
from retina_dask.stages.case import Case
from retina_dask.store.arrays import FOV, Variable
from retina_dask.store.columns import PLACEMENT_COLUMNS
from retina_dask.store.info import StageInfo

# What a stage reads if it uses `Case.image` or `Case.photograph`, and if it uses `Case.vessels`.
IMAGE = ("checksum", *PLACEMENT_COLUMNS, FOV.name)
VESSELS = (*IMAGE, "probability", "mask", "artery", "vein", "corrections")


@dataclass(frozen=True)
class Made:
    """A stage's result for one image. A column or an array that it leaves out is unset."""

    values: Mapping[str, Value] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    """Work on one image that writes `columns` and `arrays`, from the ones named in `reads`.

    It is done again when one of those changes, or its `version` does. Values of another version are
    cleared first, so that no table mixes two definitions, but for the columns named in `steady`.
    """

    name: str
    version: int | str
    work: Callable[[Case], Made]
    reads: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    arrays: tuple[Variable, ...] = ()
    steady: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for word in (self.name, str(self.version), *(array.name for array in self.arrays)):
            if not re.fullmatch(r"\w[\w.-]*", word):
                raise UsageError(f"a stage cannot use the name {word!r}; give letters and digits")

    @property
    def info(self) -> StageInfo:
        written = [column.name for column in self.columns] + [array.name for array in self.arrays]
        return StageInfo(str(self.version), tuple(self.reads), tuple(written))
