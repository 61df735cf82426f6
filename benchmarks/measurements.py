"""The measurements' cost, sensitivity and agreement with observers; the table and the report."""

import json
import operator
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from retina_dask.stages.recipes import Segmentation, grid_units
from retina_dask.store.schema import placement_of

from benchmarks.harness import (
    COMMAND,
    cpu_seconds,
    data,
    duration,
    print_table,
    quick,
    run,
    scratch,
    selected,
)
from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.columns import Row
from retina_dask.basics.heap import keep_heap
from retina_dask.decoding.photographs import decode_photograph, load_mask, read_bytes
from retina_dask.decoding.sources import Source
from retina_dask.inputs.listing import list_labelled
from retina_dask.measures.columns import MEASURE_COLUMNS, MICROMETRES
from retina_dask.measures.summary import measure_mask
from retina_dask.methods.model_file import load_model
from retina_dask.parallel.serial import one_thread_each
from retina_dask.store.reader import ATTRIBUTE, Store, StoreSettings
from retina_dask.store.rows import with_columns
from retina_dask.verbs.segment import segment

NAMES = [column.name for column in MEASURE_COLUMNS if not column.name.endswith(MICROMETRES)]
# HRF's field is about six times as wide as the working grid, so this is one grid pixel.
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


def labelled(*dataset: str) -> list[dict[str, Any]]:
    return list_labelled(str(data(*dataset))).table.to_pylist()[: 3 if quick() else None]


def values(rows: Sequence[Row]) -> Array:
    """(measures, images)."""
    return np.array([[row[name] for row in rows] for name in NAMES], float)


def cost(recipe: Segmentation) -> None:
    rows = []
    for dataset in (("DRIVE", "test"), ("CHASE_DB1",)):
        segmenting = measuring = 0.0
        images = labelled(*dataset)[:10]
        for image in images:
            rgb = decode_photograph(read_bytes(image["path"])).rgb
            row, maps = recipe(Source(image["path"]), operator.call)
            mask, fov = maps["mask"] > 0, maps["fov"] > 0
            segmenting += cpu_seconds(partial(recipe.model.predict, rgb), 3)
            measuring += cpu_seconds(
                partial(measure_mask, mask, fov, *grid_units(row, len(fov))), 3
            )
        times = (duration(seconds / len(images)) for seconds in (segmenting, measuring))
        rows.append([dataset[0], *times, f"{measuring / segmenting:.2f}"])
    print_table("Cost of the measurements", ["Images", "Segmenting", "Measuring", "Ratio"], rows)


def sensitivity(recipe: Segmentation) -> None:
    found: dict[str, list[Row]] = {name: [] for name in ("Original", *CHANGES)}
    with scratch() as folder:
        for image in labelled("HRF"):
            found["Original"].append(recipe(Source(image["path"]), operator.call)[0])
            bgr = decode_photograph(read_bytes(image["path"])).rgb[..., ::-1].copy()
            for name, (suffix, change) in CHANGES.items():
                path = str(folder / f"changed{suffix}")
                cv2.imwrite(path, change(bgr), [cv2.IMWRITE_JPEG_QUALITY, 75] * (suffix == ".jpg"))
                found[name].append(recipe(Source(path), operator.call)[0])
    before = values(found["Original"])
    low, middle, high = np.percentile(before, [25, 50, 75], axis=1)
    shifts = [100 * (values(found[name]) / before - 1) for name in CHANGES]
    columns = [
        *([f"{x:.2f}%" for x in np.median(np.abs(shift), axis=1)] for shift in shifts),
        [f"{x:+.2f}%" for x in np.median(shifts[-1], axis=1)],
        [f"{x:.1f}%" for x in 100 * (high - low) / middle],
    ]
    print_table(
        f"Median change on {before.shape[1]} HRF photographs",
        ["Measure", *CHANGES, "Blurred, with sign", "Spread between eyes"],
        zip((f"`{name}`" for name in NAMES), *columns, strict=True),
    )


def intraclass(first: Array, second: Array) -> float:
    """ICC(A,1) of McGraw and Wong: absolute agreement between two raters."""
    count, difference = len(first), first - second
    between, error = np.var(first + second, ddof=1) / 2, np.var(difference, ddof=1) / 2
    raters = count * difference.mean() ** 2 / 2
    return float((between - error) / (between + error + 2 * (raters - error) / count))


def agreement(recipe: Segmentation) -> None:
    for dataset in (("DRIVE", "test"), ("STARE",)):
        found: dict[str, list[Row]] = {"model": [], "label": [], "second_label": []}
        for image in labelled(*dataset):
            row, maps = recipe(Source(image["path"], image["fov_path"]), operator.call)
            if row["checksum"] in recipe.model.trained_on:
                raise SystemExit(f"the model was trained on {image['path']}")
            fov = maps["fov"] > 0
            found["model"].append(row)
            placement, units = placement_of(row, len(fov)), grid_units(row, len(fov))
            for observer in ("label", "second_label"):
                mask = load_mask(
                    image[f"{observer}_path"], (placement.height, placement.width), image["path"]
                )
                found[observer].append(measure_mask(placement.mask_to_grid(mask), fov, *units))
        model, first, second = map(values, found.values())
        print_table(
            f"Agreement with the first observer on {first.shape[1]} {' '.join(dataset)} images",
            ["Measure", "Model: ICC", "r", "bias", "Second observer: ICC", "r", "bias"],
            (
                [f"`{name}`", *compared(model[n], first[n]), *compared(second[n], first[n])]
                for n, name in enumerate(NAMES)
            ),
        )


def compared(found: Array, truth: Array) -> Iterator[str]:
    yield f"{intraclass(found, truth):.2f}"
    yield f"{np.corrcoef(found, truth)[0, 1]:.2f}"
    yield f"{100 * np.median(found / truth - 1):+.1f}%"


def enlarged(small: Path, count: int, large: Path) -> Path:
    """A store of `count` rows drawn from a small one, whose maps they share.

    The rows have ids of their own, scattered measurements and twenty manifest columns.
    """
    shutil.copytree(small, large)
    table = Store.open(large).table
    source, random = table.read(table.stored_schema.names), np.random.default_rng(0)
    scattered = [c.name for c in MEASURE_COLUMNS if c.dtype == "float64"]
    for number, start in enumerate(range(0, count, table.block_rows)):
        size = min(table.block_rows, count - start)
        block = source.take(random.integers(source.num_rows, size=size))
        changed = {
            name: pc.multiply(block[name], random.normal(1, 0.01, size)) for name in scattered
        }
        changed["id"] = [f"{row:07d}" for row in range(start, start + size)]
        block = with_columns(block, pa.table(changed))
        for extra in range(20):
            groups = random.integers(2 + extra, size=size).astype(str)
            block = block.append_column(f"factor_{extra}", pa.array(np.char.add("level ", groups)))
        table.write_block(number, block)
    root = json.loads((large / "zarr.json").read_text())
    root["attributes"][ATTRIBUTE]["images"] = count
    (large / "zarr.json").write_text(json.dumps(root))
    return large


def outputs(recipe: Segmentation) -> None:
    rows = []
    with scratch() as folder:
        segment(data("CHASE_DB1"), folder / "small", model=recipe.model, workers=1, progress=False)
        for count in (1_000,) if quick() else (1_000, 50_000, 1_000_000):
            store = enlarged(folder / "small", count, folder / str(count))
            for verb, option, name in (
                ("report", "-o", "report.html"),
                ("export", "--table", "table.parquet"),
                ("export", "--table", "table.csv"),
            ):
                spent = run(COMMAND, verb, store, option, folder / name)
                megabytes = (folder / name).stat().st_size / 1e6
                figures = duration(spent.wall), f"{spent.largest_mb:.0f} MB", f"{megabytes:.1f} MB"
                rows.append([f"{count:,}", f"`{name}`", *figures])
    print_table("Report and table", ["Rows", "Output", "Time", "Peak memory", "Size"], rows)


def main() -> None:
    keep_heap()
    model = load_model()
    recipe = Segmentation(model, StoreSettings(model.diameter, measures=True))
    parts = {part.__name__: part for part in (cost, sensitivity, agreement, outputs)}
    with one_thread_each():
        for name in selected(parts):
            parts[name](recipe)
