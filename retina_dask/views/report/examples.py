"""The few photographs that `--examples` shows: of a fundus only, and black outside the field."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import DamageError, Unavailable
from retina_dask.cohort.rule import distinct
from retina_dask.imaging.columns import QUALITY_FLAGS
from retina_dask.parallel.workers import map_in_order
from retina_dask.store.columns import REJECT
from retina_dask.store.reader import Store
from retina_dask.store.tables import equal, known
from retina_dask.views.pictures import blank_field, cases_at, embedded, masked_photograph, on_grid
from retina_dask.views.report.figures import Figures
from retina_dask.views.wording import title

PER_SECTION = 4
# What `showable` reads beyond the figures' own columns.
COLUMNS = ("disc_x", "reviewed")
# With any of these, the field may hold paper or print.
_DOUBTS = ("not_fundus", "uncertain_fov", "several_fields", "drawn_on", "glare", "unfamiliar")


@dataclass(frozen=True)
class Tile:
    """One photograph's row, its pictures by what they show, and why any is missing."""

    number: int
    row: dict[str, Any]
    pictures: dict[str, str]
    remark: str = ""


def showable(figures: Figures) -> Mask:
    """The rows that are surely of a fundus. One with hardly a vessel must at least show a disc."""
    rows = figures.rows
    poor = equal(rows["quality_grade"], REJECT) | figures.flagged("few_vessels")
    # A decision hides the automatic grade, and rows of the first format have none.
    unsure = known(rows["reviewed"]) | ~known(rows["quality_grade"])
    poor |= unsure & figures.flagged(*QUALITY_FLAGS.keys() - {"fov_estimated"})
    return distinct(rows) & ~figures.flagged(*_DOUBTS) & (~poor | known(rows["disc_x"]))


def draw_examples(figures: Figures, workers: int | None) -> dict[str, list[Tile]]:
    """The tiles of `typical`, `rejected` and `outlying` photographs."""
    shown, names = showable(figures), list(figures.deviations)
    deviations = np.array(list(figures.deviations.values()))
    furthest = np.nan_to_num(abs(deviations))
    # Typical is near the medians, with nothing missing and nothing flagged.
    unusual = np.square(np.nan_to_num(deviations, nan=2)).sum(axis=0)
    unusual += 100 * ~equal(figures.rows["quality_grade"], "good")
    chosen = {
        "typical": _first(figures, shown & figures.usable & ~figures.outlying, unusual),
        "rejected": _varied(figures, shown & ~figures.usable),
        "outlying": _first(figures, shown & figures.outlying, -furthest.max(axis=0)),
    }
    remarks = {}
    for place in chosen["outlying"]:
        which = furthest[:, place].argmax()
        way = "high" if deviations[which, place] > 0 else "low"
        remarks[place] = f"{title(names[which])} is unusually {way}."
    numbers = figures.rows["row_number"].to_numpy()
    draw = partial(_draw, figures.store)
    return {
        kind: map_in_order(
            draw, [(int(numbers[p]), remarks.get(p, "")) for p in places], "report", workers=workers
        )
        for kind, places in chosen.items()
        if places
    }


def _first(figures: Figures, allowed: Mask, rank: Array) -> list[int]:
    """The lowest in `rank`, each of another person."""
    places = np.flatnonzero(allowed)
    places = places[rank[places].argsort()]
    firsts = np.unique(figures.people.codes[places], return_index=True)[1]
    return places[np.sort(firsts)[:PER_SECTION]].tolist()


def _varied(figures: Figures, allowed: Mask) -> list[int]:
    """One of each of the commonest sets of flags, before a second of any."""
    places = np.flatnonzero(allowed)
    flags = figures.rows["quality_flags"].take(places).fill_null("").to_numpy()
    _, firsts, sizes = np.unique(flags, return_index=True, return_counts=True)
    order = dict.fromkeys([*places[firsts[np.argsort(-sizes)]], *places[: 2 * PER_SECTION]])
    return list(order)[:PER_SECTION]


def _draw(store: Store, chosen: tuple[int, str]) -> Tile:
    number, remark = chosen
    (case,) = cases_at(store, [number])
    tile = partial(Tile, number, case.row | {"id": case.record.id})
    try:
        if case.has_photograph:
            try:
                rgb = masked_photograph(case)
                pictures = {"Photograph": embedded(rgb), "Overlay": embedded(on_grid(case, rgb))}
                return tile(pictures, remark)
            except Unavailable:
                remark += " The photograph has moved or changed, so its vessels are shown alone."
        return tile({"Vessels": embedded(on_grid(case, blank_field(case.fov)))}, remark)
    except DamageError:
        return tile({}, "Its stored map is damaged; run retina-dask verify.")
