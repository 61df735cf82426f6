"""The `status` verb."""

from typing import TYPE_CHECKING

from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore

if TYPE_CHECKING:
    from retina_dask.store.status import Status


@verb("count a store's images", json=True, step=False)
def status(store: InputStore) -> "Status":
    """Count a store's images. It can be asked while a run is writing."""
    from retina_dask.store.status import status_of

    return status_of(store)
