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
    RetryFailed,
    Scheduler,
    Sources,
    Workers,
)

if TYPE_CHECKING:
    from retina_dask.store.status import Status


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
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    progress: Progress = True,
) -> "Status":
    """Measure vessel masks made by another tool or by hand, into a store like `segment`'s.

    Masks are brought to a FOV `diameter` pixels across, by default the default model's. A
    manifest's `fov` gives the field; otherwise it is estimated from the vessels, and flagged.
    """
    from retina_dask.methods.model_file import load_model
    from retina_dask.parallel.clusters import remote_cluster
    from retina_dask.runs.archive import RunOptions, describe_store, run_archive
    from retina_dask.stages.recipes import Measurement
    from retina_dask.store.reader import StoreSettings

    recipe = Measurement(load_model().diameter if diameter is None else diameter)
    settings = StoreSettings(recipe.diameter, measures=True)
    wanted = describe_store("measure", recipe, settings, BATCH_SIZE)
    remote = remote_cluster(scheduler, cluster)
    options = RunOptions(workers, remote, retry_failed=retry_failed, progress=progress, names=names)
    return run_archive(inputs, output, wanted, recipe, options)
