"""The `export` verb."""

from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Progress, Workers

if TYPE_CHECKING:
    from retina_dask.runs.export import Export


def _file(help: str) -> Option:
    return Option(f"{help}, as .parquet or .csv", "FILE", path=True)


def _folder(help: str) -> Option:
    return Option(f"{help}, as DIR/<id>.png", "DIR", path=True)


@verb("write a store's table or pictures", prints="")
def export(
    store: InputStore,
    *,
    table: Annotated[Location | None, _file("a row for each image")] = None,
    segments: Annotated[Location | None, _file("a row for each vessel segment")] = None,
    masks: Annotated[Location | None, _folder("vessel masks")] = None,
    probabilities: Annotated[Location | None, _folder("probability x 255")] = None,
    overlays: Annotated[Location | None, _folder("vessels drawn on each photograph")] = None,
    workers: Workers = None,
    progress: Progress = True,
) -> "Export":
    """Write a store's tables and folders of pictures.

    Pictures have the photograph's own size and position. A file is replaced only if it is an
    earlier export of the same kind; any other clash is refused before a picture is written.
    """
    from retina_dask.runs.export import export_store

    pictures = {"masks": masks, "probabilities": probabilities, "overlays": overlays}
    return export_store(store, table, segments, pictures, workers, progress)
