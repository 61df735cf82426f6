"""The `demo` verb: one photograph, from pixels to report."""

import shutil
from importlib import resources
from pathlib import Path
from typing import Annotated

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, make_folder
from retina_dask.basics.options import Option
from retina_dask.basics.urls import absolute
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.export import export
from retina_dask.verbs.report import report
from retina_dask.verbs.segment import segment
from retina_dask.verbs.shared import Progress

_MARK = "README.txt"
_NOTE = """Made by `retina-dask demo`, which replaces these files each time it runs.

retina.jpg is a photograph by Mikael Häggström (CC0), as shipped with scikit-image.
Open report.html in a browser. results.zarr is the store; the rest was exported from it.
"""


@verb("segment a sample photograph and write its report", step=False, prints="Report: {}")
def demo(
    output: Annotated[Location, Option("where to write", "DIR", "-o --output")] = "retina-demo",
    *,
    progress: Progress = True,
) -> Path:
    """Segment the fundus photograph that scikit-image ships, and return the report's path."""
    from retina_dask.parallel.workers import say
    from retina_dask.store.root import read_info

    folder = Path(output)
    make_folder(folder)
    mark, photograph, store = folder / _MARK, folder / "retina.jpg", folder / "results.zarr"
    outputs = {"table": folder / "table.csv", "masks": folder / "masks"}
    outputs["overlays"] = folder / "overlays"
    page = folder / "report.html"
    ours = mark.is_file() and mark.read_bytes().startswith(_NOTE[:26].encode())
    if not ours and any(
        path.exists() for path in (mark, photograph, store, page, *outputs.values())
    ):
        raise UsageError(f"{output} holds files that the demo would replace; choose another folder")
    mark.write_text(_NOTE, "utf-8")
    photograph.write_bytes((resources.files("skimage") / "data" / "retina.jpg").read_bytes())
    earlier = read_info(absolute(store))
    if earlier and earlier.images <= 1:  # More than that is the user's own work.
        shutil.rmtree(store)
    say("Segmenting one photograph. The first run also compiles the kernels.", progress)
    segment(photograph, store, progress=False)
    export(store, workers=1, progress=False, **outputs)  # type: ignore[arg-type]
    return report(store, page, workers=1, progress=False)
