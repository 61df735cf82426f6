"""The `segment` and `measure` verbs."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.inputs.cluster_config import Jobs
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import DEFAULT_MODEL, load_model
from retina_dask.parallel.clusters import remote_cluster
from retina_dask.parallel.guard import Guard
from retina_dask.runs.archive import BATCH_SIZE, RunOptions, describe_store, run_archive
from retina_dask.runs.estimate import Estimate, estimate
from retina_dask.runs.inputs import Inputs
from retina_dask.stages.recipes import Measurement, Segmentation
from retina_dask.store.reader import ModelInfo, StoreSettings
from retina_dask.store.status import Status


def segment(
    inputs: Inputs,
    output: Location,
    *,
    model: Location | Model = DEFAULT_MODEL,
    workers: int | None = None,
    exact: bool = False,
    measures: bool = True,
    probabilities: bool = True,
    dicom_tags: Iterable[str] = (),
    retry_failed: bool = False,
    batch_size: int = BATCH_SIZE,
    time_limit: float = Guard.seconds,
    memory_limit: float = Guard.gigabytes,
    scheduler: str | None = None,
    cluster: str | Mapping[str, Any] | Jobs | None = None,
    performance_report: Location | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Status | Estimate:
    """Find the vessels in photographs, into a store with a row for each. Call again to resume.

    `inputs` are photographs, folders, globs, manifests or cubes. The work goes to `cluster` (a
    batch scheduler's name, or its settings) or `scheduler` if given, else to the active Dask
    client, else to `workers` local processes. Decoding one image may take `time_limit` seconds
    and `memory_limit` gigabytes. `dry_run` writes nothing and returns an `Estimate`.
    """
    loaded = load_model(model)
    tags = tuple(sorted({dicom_tags} if isinstance(dicom_tags, str) else set(dicom_tags)))
    if tags:
        from pydicom.datadict import tag_for_keyword

        if unknown := [tag for tag in tags if tag_for_keyword(tag) is None]:
            raise UsageError(f"{unknown[0]!r} is not a DICOM keyword; give one such as StudyDate")
    settings = StoreSettings(loaded.diameter, exact, measures, probabilities, tags)
    recipe = Segmentation(loaded, settings)
    parameters = msgspec.json.decode(msgspec.json.encode(loaded.settings))
    made_by = ModelInfo(
        loaded.method, loaded.digest, float(loaded.threshold), parameters, loaded.trained_on
    )
    wanted = describe_store("segment", recipe, settings, batch_size, made_by)
    guard, remote = Guard(time_limit, memory_limit), remote_cluster(scheduler, cluster)
    options = RunOptions(workers, remote, guard, retry_failed, performance_report, progress)
    if dry_run:
        return estimate(inputs, output, wanted, recipe, options)
    return run_archive(inputs, output, wanted, recipe, options)


def measure(
    inputs: Inputs,
    output: Location,
    *,
    diameter: int | None = None,
    workers: int | None = None,
    retry_failed: bool = False,
    scheduler: str | None = None,
    cluster: str | Mapping[str, Any] | Jobs | None = None,
    progress: bool = True,
) -> Status:
    """Measure vessel masks made by another tool or by hand, into a store like `segment`'s.

    Masks are brought to a FOV `diameter` pixels across, by default the default model's. A
    manifest's `fov` gives the field; otherwise it is estimated from the vessels, and flagged.
    """
    recipe = Measurement(load_model().diameter if diameter is None else diameter)
    settings = StoreSettings(recipe.diameter, measures=True)
    wanted = describe_store("measure", recipe, settings, BATCH_SIZE)
    remote = remote_cluster(scheduler, cluster)
    options = RunOptions(workers, remote, retry_failed=retry_failed, progress=progress)
    return run_archive(inputs, output, wanted, recipe, options)
