"""The `correct` verb."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Progress, Workers, as_names

if TYPE_CHECKING:
    from pandas import DataFrame

    from retina_dask.runs.correct import Correction


def _folder(help: str) -> Option:
    return Option(f"edited {help}, named as `export` names them", "DIR", path=True)


@verb("put edited pictures and decisions back into a store", json=True)
def correct(
    store: InputStore,
    *,
    masks: Annotated[Location | None, _folder("vessel masks")] = None,
    artery_vein: Annotated[Location | None, _folder("artery and vein pictures")] = None,
    discs: Annotated[Location | None, _folder("masks of the optic disc")] = None,
    table: Annotated[
        "Location | DataFrame | None",
        Option("a table with `id` and `reviewed`: accept, reject or undo", "FILE", path=True),
    ] = None,
    undo: Annotated[Sequence[str], Option("go back to the model's own pictures", "ID")] = (),
    workers: Workers = None,
    progress: Progress = True,
) -> "Correction":
    """Only pictures that differ count. Their rows are measured again, and marked `corrected`.

    The model's own result stays in the store, and reruns and repairs keep the correction.
    """
    from retina_dask.runs.correct import correct_store
    from retina_dask.runs.working import RunOptions
    from retina_dask.store.reader import Store

    given = {"mask": masks, "artery_vein": artery_vein, "disc": discs}
    folders = {kind: folder for kind, folder in given.items() if folder is not None}
    opened, options = (
        Store.open(store, "segment", "measure"),
        RunOptions(workers, progress=progress),
    )
    return correct_store(opened, folders, table, as_names(undo), options)
