"""The `verify` verb."""

from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Progress, Workers

if TYPE_CHECKING:
    from retina_dask.runs.verify import Verification


@verb("look for damage in a store", json=True)
def verify(
    store: InputStore,
    *,
    repair: Annotated[bool, Option("mark damaged images to be redone")] = False,
    workers: Workers = None,
    progress: Progress = True,
) -> "Verification":
    """Check every `ok` image's maps and the whole table."""
    from retina_dask.runs.verify import verify_store

    return verify_store(store, repair, workers, progress)
