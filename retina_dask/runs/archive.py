"""The run behind `segment`, `measure`, `cube` and `update`: do what is pending, lose nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import BROKEN, DONE, SOME_FAILED
from retina_dask.basics.files import Location, check_writable
from retina_dask.basics.urls import absolute
from retina_dask.cohort.duplicates import duplicate_changes
from retina_dask.methods.model import Model
from retina_dask.runs.adopting import adopt
from retina_dask.runs.inputs import Gathered, Inputs, gather
from retina_dask.runs.settings import agreed_settings
from retina_dask.runs.working import RunOptions, work_through
from retina_dask.stages.original import InCube
from retina_dask.stages.plan import stages_of
from retina_dask.stages.stage import Stage
from retina_dask.store.columns import FAILED, PENDING
from retina_dask.store.info import StoreInfo
from retina_dask.store.models import recall, remember
from retina_dask.store.reader import Store
from retina_dask.store.relisting import match_listing, relist
from retina_dask.store.root import read_info
from retina_dask.store.status import Status, status_of
from retina_dask.store.tables import equal
from retina_dask.store.writer import StoreWriter, check_free, open_writer


@dataclass(frozen=True)
class RunStatus(Status):
    """A store's status after a run. `exit_status` speaks of that run's own inputs alone.

    `left_out` counts inputs that had been removed, and `unmatched` names that the pattern missed.
    """

    left_out: int = 0
    unmatched: int = 0
    exit_status: int = field(default=DONE, compare=False)

    def __str__(self) -> str:
        lines = [super().__str__()]
        lines += [f"  {self.left_out:,} left out, as removed from this store"] * bool(self.left_out)
        lines += [f"  {self.unmatched:,} names do not match --names"] * bool(self.unmatched)
        lines += ["Run the same command again for what is pending"] * (self.exit_status == BROKEN)
        return "\n".join(lines)


def run_archive(
    inputs: Inputs,
    output: Location,
    wanted: StoreInfo,
    model: Model | None,
    options: RunOptions,
    more: Sequence[Stage] = (),
    landmarks: Model | None = None,
) -> RunStatus:
    """Make or resume the store at `output`, so that each input has its row."""
    url = absolute(output)
    gathered = list_for(inputs, url, wanted)
    if options.performance_report is not None:
        check_writable(options.performance_report)
    with open_writer(url, wanted) as writer:
        stages, rows, in_cube = prepare(writer, gathered, wanted, model, options, more, landmarks)
        left_out, unmatched = int((rows < 0).sum()), gathered.unmatched
        del gathered
        left_out += work_through(writer, stages, options, in_cube)
        finish(writer)
    return status_after(Store.open(url), rows, left_out, unmatched)


def list_for(inputs: Inputs, url: str, wanted: StoreInfo) -> Gathered:
    """List the inputs, once it is known that the store at `url` can take them."""
    check_free(url)
    settings = agreed_settings(url, read_info(url), wanted)
    return gather(inputs, url, wanted.kind, settings.names or None)


def prepare(
    writer: StoreWriter,
    gathered: Gathered,
    wanted: StoreInfo,
    model: Model | None,
    options: RunOptions,
    more: Sequence[Stage] = (),
    landmarks: Model | None = None,
) -> tuple[list[Stage], Array, dict[int, InCube]]:
    """Bring the table up to the inputs. Returns the stages, and each input's row and cube."""
    settings = agreed_settings(writer.store.url, writer.info, wanted)
    matching = match_listing(writer.store.table, gathered.listed, options.replace)
    for one in filter(None, (model, landmarks)):
        remember(writer.store.url, one)
    writer.commit(settings=settings, skipped=gathered.skipped)
    stages = [*stages_of(writer.store, model), *more]
    adopt(writer, stages, options.retry_failed)
    rows = relist(writer, gathered.listed, gathered.own, matching)
    return stages, rows, {int(rows[at]): place for at, place in gathered.in_cube.items()}


def update_store(store: Store, options: RunOptions, more: Sequence[Stage] = ()) -> RunStatus:
    """Do whatever a store's rows lack, with no inputs to list."""
    with open_writer(store.url) as writer:
        stages = [*own_stages(writer.store), *more]
        adopt(writer, stages, options.retry_failed, retry_absent=True)
        left_out = work_through(writer, stages, options)
        finish(writer)
    store = Store.open(store)
    return status_after(store, np.arange(store.info.images), left_out)


def own_stages(store: Store) -> list[Stage]:
    """The built-in stages, with the model that the store remembers."""
    made_by = store.info.model
    return stages_of(store, recall(store.url, made_by.method, made_by.digest) if made_by else None)


def finish(writer: StoreWriter) -> None:
    """Fill in what depends on the whole table."""
    if writer.info.duplicates_due:
        writer.set_cells(duplicate_changes(writer.store))
        writer.commit(duplicates_due=False)


def status_after(store: Store, rows: Array, left_out: int, unmatched: int = 0) -> RunStatus:
    """A store's status, with the exit status that these rows give."""
    listed = np.zeros(store.info.images, bool)
    listed[rows[rows >= 0]] = True
    table = store.table.read(["row_number", "status"])
    theirs = table["status"].filter(listed[np.asarray(table["row_number"])])
    pending, failed = (equal(theirs, state).any() for state in (PENDING, FAILED))
    counted = status_of(store)
    return RunStatus(
        **{one.name: getattr(counted, one.name) for one in fields(Status)},
        left_out=left_out,
        unmatched=unmatched,
        exit_status=BROKEN if pending else SOME_FAILED if failed else DONE,
    )
