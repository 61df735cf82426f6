"""The `measure` verb."""

from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import (
    BATCH_SIZE,
    Cluster,
    Diameter,
    Names,
    OutputStore,
    Progress,
    Replace,
    RetryFailed,
    Scheduler,
    Sources,
    Workers,
)

if TYPE_CHECKING:
    from retina_dask.runs.archive import RunStatus


@verb("measure vessel masks made elsewhere", json=True, hands_on="store", resumes=True)
def measure(
    inputs: Annotated[
        Sources,
        Option(
            "a vessel mask, or a folder, glob or manifest of them",
            "INPUT",
            path=True,
            form=list[str],
        ),
    ],
    output: OutputStore,
    *,
    diameter: Diameter = None,
    names: Names = None,
    retry_failed: RetryFailed = False,
    replace: Replace = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    progress: Progress = True,
) -> "RunStatus":
    """Measure vessel masks made by another tool or by hand, into a store like `segment`'s.

    Masks are brought to a FOV `diameter` pixels across, by default the default model's. A
    manifest's `fov` gives the field; otherwise it is estimated from the vessels, and flagged.
    """
    from retina_dask.parallel.clusters import remote_cluster
    from retina_dask.runs.archive import run_archive
    from retina_dask.runs.settings import describe_store, diameter_for
    from retina_dask.runs.working import RunOptions
    from retina_dask.store.info import StoreSettings

    settings = StoreSettings(diameter_for(output, diameter), measures=True, names=names)
    wanted = describe_store("measure", settings, BATCH_SIZE)
    remote = remote_cluster(scheduler, cluster)
    options = RunOptions(
        workers, remote, retry_failed=retry_failed, replace=replace, progress=progress
    )
    return run_archive(inputs, output, wanted, None, options)
