"""Choosing the few images that a reader should see, and drawing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import DamageError, ImageError
from retina_dask.imaging.overlay import overlay
from retina_dask.parallel.workers import map_in_order
from retina_dask.store.columns import COLUMNS
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.views.pictures import embedded, error_map, photograph_on_grid, stored_masks
from retina_dask.views.wording import figure, title

PER_SECTION = 4
# Iglewicz and Hoaglin's limit for a score based on the median absolute deviation.
OUTLYING = 3.5
KEY_MEASURES = ("vessel_density", "fractal_dimension", "calibre_mean", "tortuosity_distance")
# Higher is better in each.
KEY_QUALITIES = ("sharpness", "vessel_contrast", "vessel_coverage", "usable_share")
_FEWEST_FOR_OUTLIERS = 10


@dataclass(frozen=True)
class Choice:
    """The row numbers to show, with a remark for each outlier, and how many outliers there are."""

    typical: list[int]
    worst: list[int]
    outlying: dict[int, str]
    outliers: int | None


@dataclass(frozen=True)
class Tile:
    """One image's row, its pictures by what they show, and why any is missing."""

    row: Mapping[str, Any]
    pictures: dict[str, str]
    fault: str = ""


def choose(values: Mapping[str, Array], ok: Mask, flag_count: Array) -> Choice:
    """Pick from the `ok` rows, each at most once. `values` are NaN where missing."""
    rows = np.flatnonzero(ok)
    flags = flag_count[rows]
    measured = np.array([_robust_scores(values[name][rows]) for name in KEY_MEASURES])
    quality = np.array([_robust_scores(values[name][rows]) for name in KEY_QUALITIES])
    strangeness = np.abs(measured).max(axis=0)
    outlier = (strangeness > OUTLYING) & (len(rows) >= _FEWEST_FOR_OUTLIERS)
    free = np.ones(len(rows), bool)

    def take(order: Array, allowed: Mask | bool, most: int = PER_SECTION) -> Array:
        taken = order[(free & allowed)[order]][:most]
        free[taken] = False
        return taken

    # A small store still keeps some images back to show as typical.
    most_poor = min(PER_SECTION, max(int(np.count_nonzero(flags)), len(rows) // 3))
    assessed = np.isfinite(values[KEY_QUALITIES[0]][rows])
    worst = take(np.lexsort((quality.sum(axis=0), -flags)), assessed, most_poor)
    outlying = take(np.argsort(-strangeness, kind="stable"), outlier)
    distance = (measured**2).sum(axis=0) + 0.25 * (quality**2).sum(axis=0)
    typical = take(np.lexsort((distance, flags)), ~outlier)

    remarks = {}
    for index in outlying:
        which = np.abs(measured[:, index]).argmax()
        name, way = KEY_MEASURES[which], "high" if measured[which, index] > 0 else "low"
        median = figure(np.nanmedian(values[name]))
        remarks[int(rows[index])] = f"{title(name)} is unusually {way}; the median is {median}."
    judged = len(rows) >= _FEWEST_FOR_OUTLIERS and np.isfinite(values[KEY_MEASURES[0]]).any()
    outliers = int(outlier.sum()) if judged else None
    return Choice(rows[typical].tolist(), rows[worst].tolist(), remarks, outliers)


def draw_tiles(store: Store, choice: Choice, workers: int | None) -> dict[int, Tile]:
    """The tile of each chosen row."""
    numbers = [*choice.typical, *choice.worst, *choice.outlying]
    rows = rows_at(store, numbers)
    tiles = map_in_order(partial(_draw, store), rows, "report", workers=workers)
    return dict(zip(numbers, tiles, strict=True))


def rows_at(store: Store, numbers: Sequence[int]) -> list[Record]:
    """The declared columns of a few rows, reading only the blocks that hold them."""
    return store.table.records_at(numbers, [column.name for column in COLUMNS])


def _robust_scores(values: Array) -> Array:
    """Standard deviations from the median, estimated from the median deviation; 0 if missing."""
    known = np.isfinite(values)
    scores = np.zeros(len(values))
    if known.any():
        away = values[known] - np.median(values[known])
        spread = 1.4826 * np.median(np.abs(away)) or 1.2533 * np.abs(away).mean()
        scores[known] = away / (spread or 1)
    return scores


def _draw(store: Store, record: Record) -> Tile:
    row = {c.name: record.values.get(c.name) for c in COLUMNS} | {"id": record.id}
    try:
        mask, fov = stored_masks(store, record)
    except DamageError:
        return Tile(row, {}, "its stored map is damaged; run retina-dask verify")
    fault = ""
    if store.info.kind == "segment":
        try:
            rgb = photograph_on_grid(store, record, fov)
            return Tile(row, {"Photograph": embedded(rgb), "Overlay": embedded(overlay(rgb, mask))})
        except ImageError as error:
            fault = str(error)
    return Tile(row, {"Vessel mask": embedded(error_map(mask, mask, fov), "png")}, fault)
