"""The field of view and fingerprints of real photographs, and what reading inputs costs."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import simplejpeg

from benchmarks.harness import cpu_seconds, data, duration, print_table, quick, run, scratch
from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.heap import keep_heap
from retina_dask.decoding.photographs import decode_mask, decode_photograph, read_bytes
from retina_dask.decoding.png import encode_png
from retina_dask.imaging.fingerprint import fingerprint, matches
from retina_dask.imaging.fov import Field, find_field
from retina_dask.imaging.grid import grid_side, on_grid
from retina_dask.imaging.quality import assess
from retina_dask.imaging.shrink import shrink
from retina_dask.inputs.listing import list_inputs
from retina_dask.methods.model_file import load_model

SHEET = Path("results", "fov-sheet.png")
_DIAMETER, _TILE, _COLUMNS = load_model().diameter, 260, 6
_LIST = "import sys; from retina_dask.inputs.listing import list_inputs; list_inputs(sys.argv[1:])"
_REFUSE = """
import sys
from retina_dask.decoding.photographs import ImageError, decode_photograph, read_bytes
try:
    decode_photograph(read_bytes(sys.argv[1]))
except ImageError as error:
    sys.exit(not str(error).startswith("image too large"))
sys.exit("it was not refused")
"""


def main() -> None:
    """Print the tables, and draw the fields of `wild` on a contact sheet."""
    cv2.setNumThreads(1)
    keep_heap()
    print_table(
        "Field of view against the published masks",
        ["Set", "Photographs", "Dice, mean", "lowest"],
        map(_agreement, ("DRIVE", "HRF")),
    )
    print_table("Fingerprints", ["Compared with", "Pairs", "Matched"], _fingerprints())
    print_table("Against the libraries", ["Work", "Ours", "Library"], _library_times())
    print_table("One DRIVE photograph", ["Step", "CPU time"], _step_times())
    print_table("Inputs, start-up included", ["Work", "CPU time", "Peak MB"], _input_costs())
    _draw_sheet()
    print(f"\nThe contact sheet is {SHEET}")


def _photographs(name: str) -> Iterator[tuple[dict[str, str], Bytes, Field]]:
    for row in list_inputs([str(data(name))]).table.to_pylist()[: 2 if quick() else None]:
        rgb = decode_photograph(read_bytes(row["path"])).rgb
        yield row, rgb, find_field(rgb)


def _agreement(name: str) -> list[object]:
    dice = []
    for row, _, field in _photographs(name):
        given = decode_mask(read_bytes(row["fov_path"]))
        dice.append(2 * np.sum(given & field.mask) / (given.sum() + field.mask.sum()))
    return [name, len(dice), f"{np.mean(dice):.4f}", f"{min(dice):.4f}"]


def _resaved(rgb: Bytes, quality: int) -> Bytes:
    return simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(rgb, quality, colorsubsampling="420"))


_COPIES = {
    "Itself, as JPEG 95": lambda rgb: _resaved(rgb, 95),
    "Itself, as JPEG 50": lambda rgb: _resaved(rgb, 50),
    "Itself, halved": lambda rgb: cv2.resize(
        rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
    "Itself, padded": lambda rgb: np.pad(rgb, ((31, 80), (120, 57), (0, 0))),
}


def _fingerprint(rgb: Bytes) -> Bytes:
    image, field, placement = on_grid(rgb, _DIAMETER)
    return np.frombuffer(fingerprint(image.rgb, field.on_grid(placement, image.fov)), np.uint8)


def _fingerprints() -> Iterator[list[object]]:
    sets = ("DRIVE", "STARE", "CHASE_DB1", "Fundus-AVSeg/images", "repeats/repeats.csv")
    prints = np.array(
        [
            [_fingerprint(rgb), *(_fingerprint(copy(rgb)) for copy in _COPIES.values())]
            for name in sets
            for _, rgb, _ in _photographs(name)
        ]
    )
    for number, name in enumerate(_COPIES, 1):
        yield [name, len(prints), matches(prints[:, 0], prints[:, number]).sum()]
    first, second = prints[np.triu_indices(len(prints), 1), 0]
    yield ["Other eyes, and second shots", len(first), matches(first, second).sum()]


def _library_times() -> Iterator[list[str]]:
    """The two pieces of plumbing that are written here, against the quickest library call."""
    _, rgb, _ = next(_photographs("HRF"))
    square, side = np.ascontiguousarray(rgb[:1300, :1300]), grid_side(_DIAMETER)
    quickest = {"strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.UP}
    contests = {
        "Shrink 1,300 pixels to the grid": (
            lambda: shrink(square, 0, 0, len(square), side, True),
            lambda: cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA),
        ),
        "Write 8 megapixels as PNG": (
            lambda: encode_png(rgb, {}),
            lambda: imagecodecs.png_encode(rgb, level=1, **quickest),
        ),
    }
    for work, calls in contests.items():
        yield [work, *(duration(cpu_seconds(call)) for call in calls)]


def _step_times() -> list[list[str]]:
    times = [_time_steps(rgb, field) for _, rgb, field in _photographs("DRIVE")]
    means = map(duration, np.mean(times, axis=0))
    return [list(row) for row in zip(("Field of view", "Quality"), means, strict=True)]


def _time_steps(rgb: Bytes, field: Field) -> tuple[float, float]:
    image, _, placement = on_grid(rgb, _DIAMETER, field)
    field = field.on_grid(placement, image.fov)
    return cpu_seconds(lambda: find_field(rgb)), cpu_seconds(lambda: assess(image, field))


def _input_costs() -> Iterator[list[str]]:
    files = 1000 if quick() else 100_000
    with scratch() as folder:
        names = [f"photos/{number // 500:03d}/{number:06d}_left.jpg" for number in range(files)]
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        with (folder / "manifest.csv").open("w") as manifest:
            manifest.write("id,path,site\n")
            manifest.writelines(f"{row:07d},{names[row % files]},A\n" for row in range(10 * files))
        with (folder / "huge.ppm").open("wb") as huge:
            huge.truncate(huge.write(b"P6 12000 12000 255\n") + 3 * 12_000**2)
        for work, script, name in (
            (f"List a folder of {files:,} files", _LIST, "photos"),
            (f"List a manifest of {10 * files:,} rows", _LIST, "manifest.csv"),
            ("Refuse an image of 144 megapixels", _REFUSE, "huge.ppm"),
        ):
            cost = run(sys.executable, "-c", script, folder / name)
            yield [work, duration(cost.cpu), f"{cost.largest_mb:.0f}"]


def _draw_sheet() -> None:
    tiles = [_tile(row["id"], *found) for row, *found in _photographs("wild")]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLUMNS)
    rows = [np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)]
    SHEET.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(SHEET), np.vstack(rows)[..., ::-1])


def _tile(name: str, rgb: Bytes, field: Field) -> Array:
    """The photograph, brightened, with its field's outline and its name."""
    zoom = (_TILE - 4) / max(rgb.shape)
    small, mask = (
        cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for pixels in (rgb, field.mask.view(np.uint8))
    )
    tile = np.full((_TILE, _TILE, 3), 60, np.uint8)
    tile[: len(small), : small.shape[1]] = 255 * (small / 255) ** 0.6
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(tile, outlines, -1, (0, 255, 0))
    cv2.putText(tile, name, (2, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 255, 255))
    return tile
