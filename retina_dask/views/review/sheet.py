"""One row as the page lays it out: its numbers against the cohort, and its landmarks."""

from typing import Any

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Column
from retina_dask.imaging.landmarks import ZONE_B, ZONE_C, Landmarks
from retina_dask.parallel.guard import Guard
from retina_dask.store.columns import OK
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Record
from retina_dask.views.review.index import Index
from retina_dask.views.wording import figure, title, unit

# A rank among fewer says nothing.
_FEWEST_TO_RANK = 5
_REASONS = {
    "reason": "",
    "equivalents_reason": "No CRAE, CRVE or AVR: ",
    "calibre_reason": "No widths: ",
    "landmarks_reason": "Landmarks: ",
    "duplicate_of": "The same photograph as ",
    "corrected": "Corrected: ",
}
_VERBATIM = ("reason", "duplicate_of")


def described(store: Store, record: Record, index: Index) -> dict[str, Any]:
    row = {**record.values, "id": record.id, "status": record.status}
    declared = {column.name: column for column in store.info.declared}
    has_maps = record.status == OK
    return {
        "height": row.get("height"),
        "width": row.get("width"),
        "hasMaps": has_maps,
        "hasKinds": has_maps and Maps(store, record).has_kinds,
        "hasTrunks": has_maps and bool(row.get("crae_vessels") or row.get("crve_vessels")),
        "widthUnit": unit("micrometres" if "fov_diameter_um" in row else "pixels"),
        "remarks": [
            words + (row[name] if name in _VERBATIM else _spoken(row[name]))
            for name, words in _REASONS.items()
            if row.get(name)
        ],
        **{
            part: [_against(declared[name], row.get(name), index.cohort[name]) for name in names]
            for part, names in (("measures", index.measures), ("qualities", index.qualities))
            if has_maps
        },
        "shapes": _shapes(Landmarks.of_row(row)),
        "columns": [
            (name, f"{row[name]:.6g}" if isinstance(row[name], float) else str(row[name]))
            for name in store.table.schema.names
            if name in row
        ],
    }


def trunks(store: Store, record: Record) -> list[dict[str, Any]]:
    """The vessels behind CRAE and CRVE, in the photograph's pixels."""
    from retina_dask.stages.case import Case  # The page is ready sooner without Numba.
    from retina_dask.stages.measures import equivalent_vessels

    case = Case(store, record, Guard())
    row, placement, found = case.row, case.placement, []
    centre = Landmarks.of_row(row).zone_centre
    pixel = row.get("fov_diameter_um", row["fov_diameter"]) / row["fov_diameter"]
    if centre is None:
        return []
    for trunk in (one for one in equivalent_vessels(case) if len(one.points)):
        y, x = placement.point_to_photograph(*trunk.points.T)
        line, middle = x + 1j * y, complex(centre.x, centre.y)
        outwards = line[abs(line - middle).argmax()] - middle
        found.append(
            {
                "kind": trunk.kind,
                "points": _points(line),
                "width": round(pixel * placement.length_to_photograph(trunk.width)),
                "labelAt": _points(np.array([middle + 1.12 * outwards]))[0],
            }
        )
    return found


def _against(column: Column, value: float | None, cohort: Array) -> dict[str, Any]:
    """`strip` places the 5th to 95th percentiles, then the value, along an axis in percent."""
    found: dict[str, Any] = {
        "title": title(column.name),
        "meaning": column.meaning,
        "value": figure(value),
        "unit": unit(column.unit) if value is not None else "",
    }
    if value is None or len(cohort) < _FEWEST_TO_RANK:
        return found
    marks = cohort[np.rint(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(cohort) - 1)).astype(int)]
    along = 20 + 60 * (np.append(marks, value) - marks[0]) / (marks[-1] - marks[0] or 1)
    below = sum(np.searchsorted(cohort, np.float32(value), side) for side in ("left", "right")) / 2
    return found | {
        "strip": along.clip(0, 100).round(1).tolist(),
        "median": figure(float(marks[2])),
        "centile": int(np.clip(round(100 * below / len(cohort)), 1, 99)),
    }


def _shapes(landmarks: Landmarks) -> dict[str, Any]:
    centre, diameter = landmarks.zone_centre, landmarks.disc_diameter
    return {
        "disc": landmarks.disc and landmarks.disc[::-1],
        "fovea": landmarks.fovea and landmarks.fovea[::-1],
        "outline": _points(landmarks.edge()),
        "zones": {"centre": centre[::-1], "radii": [r * diameter for r in (*ZONE_B, ZONE_C[1])]}
        if centre and diameter
        else None,
    }


def _points(curve: Array) -> list[list[float]]:
    return np.stack([curve.real, curve.imag], axis=1).round(1).tolist()


def _spoken(words: str) -> str:
    return words.replace("_", " ").replace(";", ", ")
