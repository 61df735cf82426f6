"""How the measurements repeat, bear changes to a photograph and agree with labels; their cost.

Parts: repeatability, sensitivity, agreement, round_trip and cost. Naming `dictionary` beside
repeatability also saves the ICCs that the data dictionary gives.
"""

import json
import operator
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from skimage.filters import frangi
from skimage.morphology import skeletonize
from skimage.morphology import thin as library_thin

import retina_dask
from benchmarks.harness import (
    ONLY,
    cpu_seconds,
    data,
    duration,
    print_table,
    quick,
    scratch,
    selected,
)
from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.heap import keep_heap
from retina_dask.decoding.photographs import decode_photograph, load_vessels, read_bytes
from retina_dask.evaluation.repeatability import Sums
from retina_dask.inputs.listing import list_inputs
from retina_dask.measures.columns import (
    CIRCUMSTANCES,
    ICC_FILE,
    MAIN_MEASURES,
    MEASURE_COLUMNS,
    SCALE_COLUMNS,
)
from retina_dask.measures.skeleton import thin
from retina_dask.measures.summary import measure_eye
from retina_dask.parallel.serial import one_thread_each
from retina_dask.stages.case import Case
from retina_dask.stages.measures import eye_of
from retina_dask.store.reader import Store

MAIN = [column.name for column in MAIN_MEASURES]
QUIETLY = {"workers": 1, "progress": False}
# HRF's field is about 3,270 pixels across, so this is a little more than a pixel of the grid.
BLUR_SIGMA = 6


def turned(bgr: Bytes, degrees: float = 17) -> Array:
    """On a black canvas large enough to lose nothing."""
    size = np.array(bgr.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, 1)
    larger = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int)
    matrix[:, 2] += (larger - size) / 2
    return cv2.warpAffine(bgr, matrix, larger.tolist())


# Each change, with the file type that it is saved as.
CHANGES: dict[str, tuple[str, Callable[[Bytes], Array]]] = {
    "Turned 17°": (".ppm", turned),
    "Halved": (
        ".ppm",
        partial(cv2.resize, dsize=None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    ),
    "JPEG 75": (".jpg", np.asarray),
    "Blurred": (".ppm", partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=BLUR_SIGMA)),
}


def listed(*dataset: str) -> pd.DataFrame:
    return list_inputs([str(data(*dataset))]).table.to_pandas()[: 4 if quick() else None]


def segmented(images: pd.DataFrame, store: Path) -> pd.DataFrame:
    """The table of some photographs, with nothing stated about them."""
    retina_dask.segment(images[["id", "path"]], store, **QUIETLY)
    return retina_dask.open_table(store).set_index("id").loc[images["id"]]


def cases(store: Path) -> Iterator[Case]:
    opened = Store.open(store)
    for record in opened.table.records([column.name for column in opened.info.declared]):
        yield Case(opened, record, operator.call)


def numbers(table: pd.DataFrame) -> pd.DataFrame:
    return table[MAIN].astype(float)


def repeatability(folder: Path) -> None:
    images = listed("repeats", "repeats.csv").set_index("id", drop=False)
    table = segmented(images, folder / "store")
    people = images["stated_person"]
    eyes = people + images["stated_laterality"]
    # The methods were chosen on every other person, and never on the rest.
    chosen_on = people.isin(sorted(set(people))[1::2])
    usable = table["quality_grade"] != "reject"
    figures = {}

    def cells(name: str) -> Iterator[object]:
        values = table[name].astype(float)
        every, *halves, graded = (
            Sums.of_values(values.where(rows).to_numpy(), eyes.to_numpy(str)).repeatability()
            for rows in (values.notna(), usable & chosen_on, usable & ~chosen_on, usable)
        )
        if graded.icc is not None:
            figures[name] = round(graded.icc, 2)
            interval = f"{graded.icc_low:.2f} to {graded.icc_high:.2f}"
            yield from (f"{graded.icc:.3f}", interval, f"{graded.within_sd:.2g}", graded.eyes)
            yield f"{every.icc:.3f} ({every.eyes})"
            yield from (f"{half.icc or np.nan:.3f}" for half in halves)

    columns = (c for c in (*MEASURE_COLUMNS, *SCALE_COLUMNS) if c not in CIRCUMSTANCES)
    headings = "ICC", "95% interval", "Within-eye SD", "Eyes", "With rejected (eyes)"
    print_table(
        f"ICC(1,1) of {eyes.nunique()} eyes photographed twice",
        ["Measure", *headings, "Half chosen on", "Other half"],
        ([f"`{c.name}`", *cells(c.name)] for c in columns if c.dtype != "string"),
    )
    if "dictionary" in os.environ.get(ONLY, "").split(","):
        ICC_FILE.write_text(json.dumps(figures, indent=0) + "\n")


def sensitivity(folder: Path) -> None:
    images = listed("HRF")
    before, shifts = numbers(segmented(images, folder / "original")), {}
    for number, name in enumerate(selected(CHANGES)):
        suffix, change = CHANGES[name]
        with scratch() as changed:
            paths = [str(changed / f"{n}{suffix}") for n in range(len(images))]
            for source, path in zip(images["path"], paths, strict=True):
                bgr = decode_photograph(read_bytes(source)).rgb[..., ::-1].copy()
                cv2.imwrite(path, change(bgr), [cv2.IMWRITE_JPEG_QUALITY, 75] * (suffix == ".jpg"))
            after = numbers(segmented(images.assign(path=paths), folder / str(number)))
        shifts[name] = 100 * (after / before - 1)
    spread = 100 * (before.quantile(0.75) - before.quantile(0.25)) / before.median()
    columns = [
        *(shift.abs().median().map("{:.1f}%".format) for shift in shifts.values()),
        shifts[name].median().map("{:+.1f}%".format),
        spread.map("{:.1f}%".format),
    ]
    print_table(
        f"Median change on {len(images)} HRF photographs",
        ["Measure", *shifts, f"{name}, with sign", "Spread between eyes"],
        zip((f"`{name}`" for name in MAIN), *columns, strict=True),
    )


def of_label(case: Case, url: str) -> dict:
    """The measurements of a label, in the photograph's own field and about its disc."""
    placement = case.placement
    label = load_vessels(url, (placement.height, placement.width), case.record.path)
    cover, kinds = placement.mask_to_grid(label.mask), label.on_grid(placement)[1:]
    return measure_eye(replace(eye_of(case, photograph=False), mask=cover, kinds=kinds))


def agreement(folder: Path) -> None:
    sets = {
        "DRIVE test": ("artery-vein", "drive-test.csv"),
        "Fundus-AVSeg test": ("Fundus-AVSeg", "test.csv"),
        "HRF (trained on)": ("artery-vein", "hrf.csv"),
    }
    means = []
    for number, name in enumerate(selected(sets)):
        images, store = listed(*sets[name]), folder / str(number)
        table, labels = segmented(images, store), images.set_index("id")["artery_vein_path"]
        rows = {
            case.record.id: (
                measure_eye(eye_of(case, photograph=False)),
                of_label(case, labels[case.record.id]),
            )
            for case in cases(store)
        }
        masks, truth = (
            numbers(pd.DataFrame(list(found), list(rows)))
            for found in zip(*rows.values(), strict=True)
        )
        columns = [
            column
            for ours in (numbers(table), masks)
            for column in (
                ours.corrwith(truth).map("{:.3f}".format),
                (100 * (ours / truth - 1)).median().map("{:+.0f}%".format),
            )
        ]
        print_table(
            f"Against the labels of {len(images)} images: {name}",
            ["Measure", "r", "Bias", "r from the mask alone", "Bias"],
            zip((f"`{name}`" for name in MAIN), *columns, strict=True),
        )
        usual = table[["crae_um", "crve_um", "avr"]].astype(float)
        cells = (f"{usual[c].mean():.3g} ± {usual[c].std():.2g}" for c in usual)
        means.append([name, usual["avr"].count(), *cells, f"{truth['avr'].mean():.3f}"])
    print_table(
        "Means", ["Images", "Measured", "CRAE, µm", "CRVE, µm", "AVR", "Labels' AVR"], means
    )


def round_trip(folder: Path) -> None:
    """`export --masks`, then `measure`, against what the store's own masks give."""
    sets = {
        "DRIVE": ("DRIVE", "training"),
        "CHASE_DB1": ("CHASE_DB1",),
        "repeats": ("repeats", "repeats.csv"),
        "HRF": ("HRF",),
    }
    shifts = {}
    for name in selected(sets):
        images = listed(*sets[name])[:20]
        images["id"] = [str(number) for number in range(len(images))]
        store, masks, again = (folder / f"{name}-{part}" for part in ("store", "masks", "again"))
        segmented(images, store)
        rows = {case.record.id: measure_eye(eye_of(case, False)) for case in cases(store)}
        retina_dask.export(store, masks=masks, **QUIETLY)
        retina_dask.measure(masks, again, **QUIETLY)
        after = retina_dask.open_table(again)
        after.index = [Path(path).stem for path in after["path"]]
        shift = 100 * (numbers(after) / numbers(pd.DataFrame(rows).T) - 1).dropna(axis=1, how="all")
        shifts[name] = shift.median().map("{:+.1f}%".format)
    print_table(
        "Median change when exported masks are measured",
        ["Measure", *shifts],
        ([f"`{name}`", *row] for name, row in pd.DataFrame(shifts).iterrows()),
    )


def cost(folder: Path) -> None:
    drive = listed("DRIVE", "test")
    green = decode_photograph(read_bytes(drive["path"][0])).rgb[..., 1]
    baseline = cpu_seconds(partial(frangi, green, sigmas=range(1, 7)), 3)

    def timed(case: Case) -> list[float]:
        eye, mask = eye_of(case), np.pad(case.vessels.mask, 1)
        works = (
            lambda: measure_eye(replace(eye)),
            *(partial(thinning, mask) for thinning in (thin, skeletonize)),
        )
        return [*map(cpu_seconds, works), cpu_seconds(partial(library_thin, mask), 1)]

    def rows() -> Iterator[list[str]]:
        for name, images in {"DRIVE": drive, "HRF": listed("HRF")}.items():
            segmented(images[:8], folder / name)
            seconds = np.mean([timed(case) for case in cases(folder / name)], axis=0)
            yield [name, f"{seconds[0] / baseline:.4f}", *map(duration, seconds)]

    print_table(
        f"CPU time an image, where `frangi` takes {duration(baseline)}",
        ["Images", "Share of frangi", "Measuring", "Of it, thinning", "`skeletonize`", "`thin`"],
        rows(),
    )


def main() -> None:
    parts = {
        part.__name__: part for part in (repeatability, sensitivity, agreement, round_trip, cost)
    }
    keep_heap()
    with one_thread_each():
        for name in selected(parts):
            with scratch() as folder:
                parts[name](folder)
