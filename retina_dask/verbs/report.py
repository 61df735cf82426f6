"""The `report` verb."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Progress, Workers


@verb("write a store's report as one HTML file", prints="Report: {}")
def report(
    store: InputStore,
    output: Annotated[Location, Option("the file to write", "FILE.html", "-o --output", path=True)],
    *,
    by: Annotated[
        str | Sequence[str] | None, Option("split by this manifest column", "COLUMN", repeated=True)
    ] = None,
    labels: Annotated[
        Location | None, Option("add ROC and error maps against these labels", "DATASET", path=True)
    ] = None,
    workers: Workers = None,
    progress: Progress = True,
) -> Path:
    """Write a self-contained HTML report on a store, finished or not, and return its path.

    The page can be split by the manifest's columns; `by` names columns to offer for certain, and
    the first is shown at once. Accuracy is scored against the data set `labels`, or else against
    the labels that came with the images.
    """
    from retina_dask.views.report import write_report

    asked = [by] if isinstance(by, str) else list(by or ())
    return write_report(store, output, asked, labels, workers, progress)
