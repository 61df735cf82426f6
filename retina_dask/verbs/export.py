"""The `export` verb."""

from typing import TYPE_CHECKING, Annotated, Literal

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Overwrite, Progress, Where, Workers

if TYPE_CHECKING:
    from retina_dask.runs.export import Export


def _file(help: str) -> Option:
    return Option(f"{help}, as .parquet, .csv or .xlsx", "FILE", path=True)


def _folder(help: str) -> Option:
    return Option(f"{help}, as DIR/<id>.png", "DIR", path=True)


@verb("write a store's table or pictures", prints="")
def export(
    store: InputStore,
    *,
    table: Annotated[Location | None, _file("a row for each image, eye or person")] = None,
    per: Annotated[
        Literal["image", "eye", "person"], Option("what a row of the table is")
    ] = "image",
    where: Where = None,
    segments: Annotated[Location | None, _file("a row for each vessel segment")] = None,
    masks: Annotated[Location | None, _folder("vessel masks")] = None,
    probabilities: Annotated[Location | None, _folder("probability x 255")] = None,
    artery_vein: Annotated[Location | None, _folder("arteries in red and veins in blue")] = None,
    discs: Annotated[Location | None, _folder("masks of the optic disc")] = None,
    overlays: Annotated[Location | None, _folder("all drawn on each photograph")] = None,
    corrected: Annotated[bool, Option("the model's own pictures, without corrections")] = True,
    overwrite: Overwrite = False,
    workers: Workers = None,
    progress: Progress = True,
) -> "Export":
    """Write a store's tables and folders of pictures.

    Eyes and people get a row for each visit, with the means of their usable photographs. Pictures
    have the photograph's own size and position. A file is replaced only if this store wrote it
    and nobody has changed it; any other clash is refused before anything is written.
    """
    from retina_dask.runs.export import Request, export_store

    tables = {"table": table, "segments": segments}
    folders = {"masks": masks, "probabilities": probabilities, "artery_vein": artery_vein}
    folders |= {"discs": discs, "overlays": overlays}
    asked = Request(tables, folders, per, where, corrected, overwrite, workers, progress)
    return export_store(store, asked)
