"""The `report` verb."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Overwrite, Progress, Workers


@verb("write a store's report as one HTML file", prints="Report: {}")
def report(
    store: InputStore,
    output: Annotated[Location, Option("the file to write", "FILE.html", "-o --output", path=True)],
    *,
    by: Annotated[
        str | Sequence[str] | None, Option("split by this column too", "COLUMN", repeated=True)
    ] = None,
    labels: Annotated[
        Location | None, Option("score the vessels against these labels", "DATASET", path=True)
    ] = None,
    examples: Annotated[bool, Option("add a few photographs, with their ids")] = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    progress: Progress = True,
) -> Path:
    """Write a self-contained HTML report on a store, finished or not, and return its path.

    Without `examples` it holds no id, path or picture, and describes no group of under five
    people. It compares sites, cameras, eyes, sexes and ages; `by` names other columns, and the
    first is shown at once. Accuracy is scored against the data set `labels`, or else against the
    labels that came with the images.
    """
    from retina_dask.views.report.page import write_report

    asked = [by] if isinstance(by, str) else list(by or ())
    return write_report(store, output, asked, labels, examples, overwrite, workers, progress)
