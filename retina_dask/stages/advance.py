"""Taking one image through the stages that it lacks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Column, Row, Value
from retina_dask.stages.case import Absent, Case
from retina_dask.stages.stage import Made, Stage
from retina_dask.store.columns import OK, REMOVED
from retina_dask.store.facts import facts_of
from retina_dask.store.marks import PROVISIONAL, STALE, made_stale
from retina_dask.store.records import Marks
from retina_dask.store.removed import Removed, signs_of
from retina_dask.store.shards import digest


@dataclass(frozen=True)
class Outcome:
    """What a row is to hold now. `arrays` has those to write; None is one to unset."""

    status: str
    reason: str | None = None
    stages: Marks = field(default_factory=dict)
    digests: Marks = field(default_factory=dict)
    values: Mapping[str, Value] = field(default_factory=dict)
    arrays: Mapping[str, Array | None] = field(default_factory=dict)


def advance(case: Case, stages: Sequence[Stage], removed: Removed) -> Outcome:
    """Do each stage that is missing or stale, or that reads what an earlier one has changed."""
    marks, digests = dict(case.record.stages), dict(case.record.digests)
    arrays: dict[str, Array | None] = {}
    changed: set[str] = set()
    for stage in stages:
        version, mark = str(stage.version), marks.get(stage.name)
        as_before = changed.isdisjoint(stage.reads) and not (mark or "").endswith(STALE)
        if mark == version and as_before:
            continue
        made = _attempt(stage, case, can_wait=mark not in (version, version + STALE))
        marks[stage.name] = version + PROVISIONAL * (case.lacked is not None)
        if made is None:
            continue
        changed |= _update(
            case.row, {c.name: made.values.get(c.name) for c in _open(stage, case, as_before)}
        )
        changed |= _update(case.row, facts_of(case.row))
        for variable in (case.store.info.arrays[declared.name] for declared in stage.arrays):
            values = made.arrays.get(variable.name)
            if values is not None:
                shape = case.store.info.shape_of(variable)
                values = np.asarray(values, variable.dtype).reshape(shape)
                case.put(variable.name, values)
            arrays[variable.name] = values
            changed |= _update(digests, {variable.name: None if values is None else digest(values)})
        if removed and removed.holds(_new_signs(case)):
            return Outcome(REMOVED)
    _outdate_others(case, {stage.name for stage in stages}, changed, marks)
    return Outcome(OK, None, marks, digests, case.row, arrays)


def _attempt(stage: Stage, case: Case, can_wait: bool) -> Made | None:
    """A stage that has never run, and makes no maps, can wait for an absent photograph."""
    case.lacked = None
    try:
        made = stage.work(case)
    except Absent:
        if stage.arrays or not can_wait:
            raise
        return None
    if case.lacked is not None and not isinstance(case.lacked, Absent):
        raise case.lacked
    return made


def _open(stage: Stage, case: Case, as_before: bool) -> list[Column]:
    """The columns to fill. A new version does not move a steady value, even by rounding."""
    kept = case.row.keys() & stage.steady if as_before else ()
    return [column for column in stage.columns if column.internal or column.name not in kept]


def _update(row: dict, values: Row) -> set[str]:
    """Put `values` into a row that leaves nulls out, and return the names that change."""
    changed = set()
    for name, value in values.items():
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            value = None
        if row.pop(name, None) != value:
            changed.add(name)
        if value is not None:
            row[name] = value
    return changed


def _new_signs(case: Case) -> list[str]:
    """What only the file could tell of who or what this is."""
    told = (name for name in ("checksum", "header_person") if name not in case.record.values)
    return signs_of({name: case.row.get(name) for name in told})


def _outdate_others(case: Case, done: set[str], changed: set[str], marks: dict[str, str]) -> None:
    """A stage whose code this run lacks cannot be done again, so its stale values go."""
    for name, stage in case.store.info.stages.items():
        stale = marks.get(name, "").endswith(STALE) or not changed.isdisjoint(stage.reads)
        if name not in done and stale:
            marks |= made_stale(marks, [name])
            changed |= _update(case.row, dict.fromkeys(stage.writes))
