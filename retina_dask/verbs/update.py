"""The `update` verb."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import Cluster, InputStore, Progress, RetryFailed, Scheduler, Workers

if TYPE_CHECKING:
    from retina_dask.runs.archive import RunStatus
    from retina_dask.stages.stage import Stage


@verb("do whatever a store's rows lack, such as a new release's measures", json=True, resumes=True)
def update(
    store: InputStore,
    *,
    stages: "Sequence[Stage]" = (),
    retry_failed: RetryFailed = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    progress: Progress = True,
) -> "RunStatus":
    """Bring every row up to date from what is stored, with no inputs to list.

    `stages` are your own, which follow the built-in ones.
    """
    from retina_dask.parallel.clusters import remote_cluster
    from retina_dask.runs.archive import update_store
    from retina_dask.runs.working import RunOptions
    from retina_dask.store.reader import Store

    remote = remote_cluster(scheduler, cluster)
    options = RunOptions(workers, remote, retry_failed=retry_failed, progress=progress)
    return update_store(Store.open(store), options, stages)
