"""The bundled landmarks model: accuracy, other fields and edits, repeatability and cost."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from skimage.filters import frangi

from benchmarks.harness import cpu_seconds, data, duration, print_table, quick
from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.heap import keep_heap
from retina_dask.decoding.photographs import decode_mask, decode_photograph, read_bytes
from retina_dask.evaluation.landmarks import Scores, landmark_scores, summarise
from retina_dask.evaluation.repeatability import Sums
from retina_dask.imaging.fov import Field, find_field
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.landmarks import Landmarks, Point
from retina_dask.inputs.listing import list_inputs
from retina_dask.methods.landmarks.finder import finder_of
from retina_dask.methods.landmarks.rows import landmark_row
from retina_dask.methods.model_file import load_model

_MODEL = load_model("landmarks")
_IDRID_DEGREES = 50


class Shot(NamedTuple):
    listed: dict[str, Any]
    rgb: Bytes
    field: Field
    diameter: int = 640

    @property
    def marked(self) -> Landmarks:
        return Landmarks.of_row(self.listed, "stated_")

    def row(self) -> dict[str, Any]:
        image, _, placement = on_grid(self.rgb, self.diameter, self.field)
        return landmark_row(placement, partial(finder_of(_MODEL).find, image), Landmarks())

    def scores(self, row: dict[str, Any]) -> Scores:
        url = self.listed["disc_path"]
        outlined = decode_mask(read_bytes(url)) if url else None
        return landmark_scores(Landmarks.of_row(row), self.marked, outlined)


def main() -> None:
    cv2.setNumThreads(1)
    keep_heap()
    print_table(
        "Against people's marks, in the photograph's pixels",
        ["Set", "Score", "Mean", "Median", "Worst", "Images", "Left out"],
        _accuracy(),
    )
    print_table(
        "IDRiD's test centres, changed",
        [
            "Change",
            "Disc, mean error",
            "Discs found",
            "Fovea, mean error",
            "Foveas found",
            "Side right / wrong",
            "Fields",
        ],
        (_changed(name, change) for name, change in _CHANGES.items()),
    )
    print_table(
        "Other cameras",
        ["Set", "Images", "Discs", "Outlines", "Foveas", "Side right / wrong / null", "Fields"],
        map(_found, ("repeats/repeats.csv", "CHASE_DB1", "DRIVE", "STARE", "wild")),
    )
    print_table(
        "Repeat photographs", ["Length", "Eyes", "ICC", "95% interval", "Within-eye SD"], _repeats()
    )
    print_table("One photograph on the grid", ["Work", "CPU time", "Share of frangi"], _cost())


def _shots(dataset: str) -> Iterator[Shot]:
    for listed in list_inputs([str(data(dataset))]).table.to_pylist()[: 4 if quick() else None]:
        rgb = decode_photograph(read_bytes(listed["path"])).rgb
        yield Shot(listed, rgb, find_field(rgb))


@cache
def _rows(dataset: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    return [(shot.listed, shot.row() | {"fov": shot.field.diameter}) for shot in _shots(dataset)]


def _accuracy() -> Iterator[list[object]]:
    for dataset in ("IDRiD/centres-test.csv", "IDRiD/outlines-test.csv", "artery-vein/hrf.csv"):
        scores, shares = [], []
        for shot in _shots(dataset):
            scores.append(shot.scores(shot.row()))
            shares.append((scores[-1].get("disc_error") or 0) / shot.field.diameter)
        for name, found in summarise(scores).items():
            values = [value for one in scores if (value := one[name]) is not None]
            worst = f"{min(values) if 'jaccard' in name else max(values):.3g}"
            worst += f" ({max(shares):.1%} of the field)" * (name == "disc_error")
            figures = (f"{found[figure]:.3g}" for figure in ("mean", "median"))
            yield [dataset, name, *figures, worst, found["images"], found["left_out"]]


def _edited(edit: Callable[[Bytes], Array]) -> Callable[[Shot], Shot]:
    return lambda shot: shot._replace(rgb=edit(shot.rgb))


def _narrowed(landmark: str, degrees: float, shot: Shot) -> Shot:
    """The part that a narrower camera, aimed at one landmark, would show."""
    centre: Point = getattr(shot.marked, landmark)
    diameter = shot.field.diameter * degrees / _IDRID_DEGREES
    y, x = np.ogrid[: shot.rgb.shape[0], : shot.rgb.shape[1]]
    mask = shot.field.mask & (np.hypot(y - centre.y, x - centre.x) <= diameter / 2)
    return shot._replace(field=Field(mask, *centre, diameter))


def _graham(rgb: Bytes) -> Array:
    small = cv2.GaussianBlur(rgb[::4, ::4], (0, 0), 3.5)
    return cv2.addWeighted(rgb, 4, cv2.resize(small, rgb.shape[1::-1]), -4, 128)


_CHANGES: dict[str, Callable[[Shot], Shot]] = {
    "None": lambda shot: shot,
    "A grid of diameter 540": lambda shot: shot._replace(diameter=540),
    "Green alone, as grey": _edited(lambda rgb: cv2.merge([rgb[..., 1]] * 3)),
    "An eighth as bright": _edited(lambda rgb: rgb // 8),
    "Twice as bright": _edited(lambda rgb: cv2.convertScaleAbs(rgb, alpha=2)),
    "CLAHE": _edited(lambda rgb: cv2.merge([*map(cv2.createCLAHE(3).apply, cv2.split(rgb))])),
    "Local colour subtracted": _edited(_graham),
    "Blurred, sigma 4 pixels": _edited(lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 4)),
    "30 degrees about the disc": partial(_narrowed, "disc", 30),
    "30 degrees about the fovea": partial(_narrowed, "fovea", 30),
}


def _changed(name: str, change: Callable[[Shot], Shot]) -> list[object]:
    """A landmark counts as found only against those in view; one found out of view is extra."""
    scores, sides, fields, in_view = [], Counter[bool](), Counter[str](), Counter[str]()
    for shot in map(change, _shots("IDRiD/centres-test.csv")):
        row, marked = shot.row(), shot.marked
        assert marked.disc is not None
        assert marked.fovea is not None
        scores.append(shot.scores(row))
        for landmark, (y, x) in (("disc", marked.disc), ("fovea", marked.fovea)):
            in_view[landmark] += int(shot.field.mask[round(y), round(x)])
        if row["image_laterality"]:
            sides[(row["image_laterality"] == "R") == (marked.disc.x > marked.fovea.x)] += 1
        fields[row["field"]] += 1
    cells: list[object] = [name]
    for landmark in ("disc", "fovea"):
        found = summarise(scores)[f"{landmark}_error"]
        cells += [
            f"{found['mean']:.1f}" if found["images"] else "",
            f"{found['images']} ({in_view[landmark]} in view)",
        ]
    return [*cells, f"{sides[True]} / {sides[False]}", _tally(fields)]


def _found(dataset: str) -> list[object]:
    pairs = _rows(dataset)
    counts = (
        sum(row[name] is not None for _, row in pairs)
        for name in ("disc_x", "disc_diameter_px", "fovea_x")
    )
    sides = Counter[bool | None]()
    for listed, row in pairs:
        known = Path(listed["path"]).stem[-1] if "CHASE" in dataset else listed["stated_laterality"]
        if known:
            sides[row["image_laterality"] and row["image_laterality"] == known] += 1
    told = f"{sides[True]} / {sides[False]} / {sides[None]}" if sides else ""
    return [dataset, len(pairs), *counts, told, _tally(Counter(row["field"] for _, row in pairs))]


def _tally(fields: Counter[str]) -> str:
    return ", ".join(f"{name or 'null'} {count}" for name, count in fields.most_common())


def _repeats() -> Iterator[list[object]]:
    pairs = _rows("repeats/repeats.csv")
    eyes = np.array([listed["stated_person"] + listed["stated_laterality"] for listed, _ in pairs])
    marks = [Landmarks.of_row(row) for _, row in pairs]
    for name, lengths in {
        "Disc diameter": [one.disc_diameter for one in marks],
        "Disc to fovea": [
            one.disc and one.fovea and math.dist(one.disc, one.fovea) for one in marks
        ],
    }.items():
        found: Any = Sums.of_values(np.array(lengths, float), eyes).repeatability()
        interval = f"{found.icc_low:.3f} to {found.icc_high:.3f}"
        yield [
            name,
            found.eyes,
            f"{found.icc:.3f}",
            interval,
            f"{found.within_sd / found.mean:.2%}",
        ]


def _cost() -> list[list[object]]:
    shot = next(_shots("DRIVE/test"))
    image, _, placement = on_grid(shot.rgb, shot.diameter, shot.field)
    work = partial(landmark_row, placement, partial(finder_of(_MODEL).find, image), Landmarks())
    ours = cpu_seconds(work, 30)
    baseline = cpu_seconds(lambda: frangi(shot.rgb[..., 1], sigmas=range(1, 7)), 3)
    return [
        ["scikit-image `frangi`, sigmas 1 to 6", duration(baseline), 1],
        ["Landmarks", duration(ours), f"{ours / baseline:.4f}"],
    ]
