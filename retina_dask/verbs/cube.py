"""The `cube` verb."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.options import Option
from retina_dask.features.scales import SCALES
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import (
    Cluster,
    Diameter,
    Inputs,
    Names,
    OutputStore,
    Progress,
    Replace,
    RetryFailed,
    Scheduler,
    Workers,
)

if TYPE_CHECKING:
    from retina_dask.runs.archive import RunStatus


@verb("store the scale space of photographs", json=True, resumes=True)
def cube(
    inputs: Inputs,
    output: OutputStore,
    *,
    scales: Annotated[
        Iterable[float], Option("Gaussian deviations in pixels of the grid", "S")
    ] = SCALES,
    diameter: Diameter = None,
    names: Names = None,
    retry_failed: RetryFailed = False,
    replace: Replace = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    progress: Progress = True,
) -> "RunStatus":
    """Store the scale space of photographs, at tens of megabytes each. Call again to resume.

    `segment`, `train` and `open_results` take the result.
    """
    from retina_dask.parallel.clusters import remote_cluster
    from retina_dask.runs.archive import run_archive
    from retina_dask.runs.scale_space import describe_cube
    from retina_dask.runs.settings import diameter_for
    from retina_dask.runs.working import RunOptions

    wanted = describe_cube(scales, diameter_for(output, diameter), names)
    remote = remote_cluster(scheduler, cluster)
    options = RunOptions(
        workers, remote, retry_failed=retry_failed, replace=replace, progress=progress
    )
    return run_archive(inputs, output, wanted, None, options)
