"""The `demo` verb: one photograph, from pixels to report."""

import shlex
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

_MARK, _MAKER = "README.txt", "Made by `retina-dask demo`"
_NOTE = f"""{_MAKER}.

retina.jpg is a photograph by Mikael Häggström (CC0), as shipped with scikit-image.
Open report.html in a browser, and run `retina-dask review results.zarr` to zoom in and judge it.
results.zarr is the store; the rest was exported from it.
"""
_PICTURES = {"masks": "masks", "artery_vein": "artery-vein", "discs": "discs"}
_EXPORTS = {"table": "table.csv", **_PICTURES, "overlays": "overlays"}


@verb("segment a sample photograph and write its report", step=False, prints="Report: {}")
def demo(
    output: Annotated[Location, Option("where to write", "DIR", "-o --output")] = "retina-demo",
    *,
    overwrite: Annotated[bool, Option("start afresh, and replace edited files")] = False,
    progress: Progress = True,
) -> Path:
    """Segment the fundus photograph that scikit-image ships, and return the report's path.

    An earlier demo's store is resumed, with its model and whatever was decided or corrected there.
    """
    from retina_dask.parallel.workers import say
    from retina_dask.store.root import read_info

    folder = Path(output)
    make_folder(folder)
    mark, photograph, store = folder / _MARK, folder / "retina.jpg", folder / "results.zarr"
    outputs = {option: folder / name for option, name in _EXPORTS.items()}
    page = folder / "report.html"
    if not (mark.is_file() and mark.read_bytes().startswith(_MAKER.encode())):
        if any(path.exists() for path in (mark, photograph, store, page, *outputs.values())):
            raise UsageError(
                f"{output} holds files that the demo would replace; choose another folder"
            )
        mark.write_text(_NOTE, "utf-8")
    if overwrite or not photograph.exists():
        photograph.write_bytes((resources.files("skimage") / "data" / "retina.jpg").read_bytes())
    earlier = read_info(absolute(store))
    if overwrite and earlier and earlier.images <= 1:  # More than that is the user's own work.
        shutil.rmtree(store)
    elif earlier and "artery" not in earlier.arrays:
        del outputs["artery_vein"]
        say("This demo's model tells no arteries from veins; --overwrite starts afresh.", progress)
    say("Segmenting one photograph. The first run also compiles the kernels.", progress)
    segment(photograph, store, progress=False)
    export(store, overwrite=overwrite, workers=1, progress=False, **outputs)  # type: ignore[arg-type]
    written = report(store, page, examples=True, overwrite=overwrite, workers=1, progress=False)
    say(f"To zoom in and judge it: retina-dask review {shlex.quote(str(store))}", progress)
    return written
