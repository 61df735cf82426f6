"""The `merge` verb."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import OutputStore, Progress, Workers

if TYPE_CHECKING:
    from retina_dask.runs.archive import RunStatus


@verb("join stores of one model, without segmenting again", json=True, hands_on="store")
def merge(
    stores: Annotated[Sequence[Location], Option("a store", "STORE", path=True, form=list[str])],
    output: OutputStore,
    *,
    workers: Workers = None,
    progress: Progress = True,
) -> "RunStatus":
    """Copy the stores' rows into `output`, which may exist. If it is stopped, call it again.

    Removals, corrections and decisions go along. Clashing ids or models are refused by name.
    """
    from retina_dask.runs.merge import merge_stores
    from retina_dask.runs.working import RunOptions

    several = [stores] if isinstance(stores, str | os.PathLike) else stores
    return merge_stores(several, output, RunOptions(workers, progress=progress))
