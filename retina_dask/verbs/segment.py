"""The `segment` verb."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.inputs.cluster_config import Positive
from retina_dask.parallel.guard import Guard
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import (
    BATCH_SIZE,
    Cluster,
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
    from retina_dask.methods.model import Model
    from retina_dask.runs.archive import RunStatus
    from retina_dask.runs.estimate import Estimate
    from retina_dask.stages.stage import Stage


@verb(
    "find the vessels in photographs; run again to resume",
    json=True,
    hands_on="store",
    resumes=True,
)
def segment(
    inputs: Inputs,
    output: OutputStore,
    *,
    model: Annotated[
        "Location | Model | None",
        Option(
            "a bundled model, or a file from `train` (the store's own)",
            "NAME|PATH",
            path=True,
            may_be_name=True,
        ),
    ] = None,
    landmarks: Annotated[
        "Location | Model | None",
        Option(
            "a file from `train --method landmarks` (the store's own, else the bundled one)",
            "NAME|PATH",
            path=True,
            may_be_name=True,
        ),
    ] = None,
    names: Names = None,
    exact: Annotated[bool, Option("take the true kNN vote, not the fast one")] = False,
    measures: Annotated[bool, Option("leave out the vessel measurements")] = True,
    probabilities: Annotated[bool, Option("keep only masks and measurements")] = True,
    dicom_tags: Annotated[
        Iterable[str],
        Option("copy this DICOM attribute into the table", "KEYWORD", "--dicom-tag", repeated=True),
    ] = (),
    dicom_person: Annotated[bool, Option("take `person` from DICOM's patient id")] = False,
    stages: "Sequence[Stage]" = (),
    dry_run: Annotated[
        bool, Option("estimate time, memory and disk from a sample; write nothing")
    ] = False,
    retry_failed: RetryFailed = False,
    replace: Replace = False,
    batch_size: Annotated[
        Positive, Option("images in a task and a shard of a new store", "N")
    ] = BATCH_SIZE,
    time_limit: Annotated[float, Option("for decoding one image", "SECONDS")] = Guard.seconds,
    memory_limit: Annotated[
        float, Option("gigabytes for decoding one image", "GB")
    ] = Guard.gigabytes,
    performance_report: Annotated[
        Location | None, Option("save Dask's performance report", "FILE.html", path=True)
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    progress: Progress = True,
) -> "RunStatus | Estimate":
    """Find the vessels in photographs, into a store with a row for each. Call again to resume.

    The work goes to `cluster` (a batch scheduler's name, or its settings) or `scheduler` if given,
    else to the active Dask client, else to local processes. `dry_run` returns an `Estimate`.
    `stages` are your own, which follow the built-in ones.
    """
    from retina_dask.parallel.clusters import remote_cluster
    from retina_dask.runs.archive import run_archive
    from retina_dask.runs.settings import describe_store, landmarks_for, model_for
    from retina_dask.runs.working import RunOptions
    from retina_dask.store.info import StoreSettings

    loaded, finder = model_for(output, model), landmarks_for(landmarks, measures)
    tags = tuple(sorted({dicom_tags} if isinstance(dicom_tags, str) else set(dicom_tags)))
    if tags:
        from pydicom.datadict import tag_for_keyword

        if unknown := [tag for tag in tags if tag_for_keyword(tag) is None]:
            raise UsageError(f"{unknown[0]!r} is not a DICOM keyword; give one such as StudyDate")
    settings = StoreSettings(
        loaded.diameter,
        exact,
        measures,
        probabilities,
        tags,
        names=names,
        dicom_person=dicom_person,
        landmarks=finder.digest if finder else None,
    )
    wanted = describe_store("segment", settings, batch_size, loaded)
    guard, remote = Guard(time_limit, memory_limit), remote_cluster(scheduler, cluster)
    options = RunOptions(
        workers, remote, guard, retry_failed, replace, performance_report, progress
    )
    if dry_run:
        from retina_dask.runs.estimate import estimate

        return estimate(inputs, output, wanted, loaded, options, finder)
    return run_archive(inputs, output, wanted, loaded, options, stages, finder)
