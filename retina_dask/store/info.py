"""What a store says of itself: the attributes of its root group."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import msgspec
import pyarrow as pa

from retina_dask.basics.columns import Column
from retina_dask.store.arrays import Variable
from retina_dask.store.columns import DECLARED, arrow_schema

Kind: TypeAlias = Literal["segment", "measure", "cube"]

STORE_FORMAT = 2


class ModelInfo(msgspec.Struct, frozen=True):
    """The model that made a store."""

    method: str
    digest: str
    threshold: float
    parameters: dict[str, Any]
    trained_on: tuple[str, ...]


class StoreSettings(msgspec.Struct, frozen=True):
    """Everything beside the model that decides a store's contents."""

    diameter: int
    exact: bool = False
    measures: bool = False
    probabilities: bool = False
    dicom_tags: tuple[str, ...] = ()
    scales: tuple[float, ...] = ()
    names: str | None = None
    dicom_person: bool = False
    landmarks: str | None = None


class StageInfo(msgspec.Struct, frozen=True):
    """A stage as its store knows it, so that a run which lacks its code can tell what is stale."""

    version: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]


class RunInfo(msgspec.Struct, frozen=True):
    """One run that wrote to a store."""

    started: str
    versions: dict[str, str]


class StoreInfo(msgspec.Struct, frozen=True, kw_only=True):
    """Writing `images` is what commits appended rows. It counts removed rows too.

    `columns` are those of stages beyond the declared ones, and `own` is the Arrow schema of the
    manifests' own. The rest is what a writer must finish if it finds it: the rows in `erasing` are
    gone for readers but not yet from every file; in an `untidy` store the `image` coordinate may
    lag behind the table; some blocks may still be of `blocks_format`; `duplicate_of` may be due.
    """

    format_version: int = STORE_FORMAT
    uid: str
    kind: Kind
    model: ModelInfo | None
    settings: StoreSettings
    side: int
    batch_size: int
    block_rows: int
    arrays: dict[str, Variable] = {}
    stages: dict[str, StageInfo] = {}
    columns: tuple[Column, ...] = ()
    own: bytes = b""
    images: int = 0
    skipped: int = 0
    runs: tuple[RunInfo, ...] = ()
    erasing: tuple[int, ...] = ()
    untidy: bool = False
    blocks_format: int = STORE_FORMAT
    duplicates_due: bool = False

    @property
    def own_schema(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(self.own)) if self.own else pa.schema([])

    @property
    def declared(self) -> tuple[Column, ...]:
        """Every column but the manifests' own."""
        return (*DECLARED, *self.columns)

    @property
    def schema(self) -> pa.Schema:
        """Every column, internal ones included."""
        return pa.schema([*arrow_schema(self.declared), *self.own_schema])

    def shape_of(self, variable: Variable) -> tuple[int, ...]:
        """The shape of one image's part of an array."""
        sizes = {"y": self.side, "x": self.side, "channel": 3, "scale": len(self.settings.scales)}
        sizes |= {"half_y": self.side // 2, "half_x": self.side // 2}
        return tuple(sizes[dim] for dim in variable.dims)

    def maker_of(self, array: str) -> str:
        """The stage that writes an array."""
        return next(name for name, stage in self.stages.items() if array in stage.writes)

    def columns_of(self, stages: Iterable[str]) -> list[str]:
        """The columns that these stages write."""
        written = (name for stage in stages for name in self.stages[stage].writes)
        return [name for name in written if name not in self.arrays]


def packed(schema: pa.Schema) -> bytes:
    """A schema as `StoreInfo.own` holds it."""
    return schema.remove_metadata().serialize().to_pybytes()
