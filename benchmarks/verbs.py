"""Every verb, by interface, length of archive, and size and format of file, with peak memory.

The default is a cut through that matrix. `--only` names values of any axis, such as
`segment,export-masks,python,5000,8mp-dicom`, and runs all values of the axes that it leaves out;
`--only all` is the whole matrix, which takes hours. Each run is a new process, start-up included.
"""

import os
import shutil
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

from benchmarks.archives import (
    MANIFEST,
    OUT,
    STORE,
    SUFFIXES,
    Call,
    converted,
    make_archive,
    originals,
)
from benchmarks.harness import (
    COMMAND,
    ONLY,
    Cost,
    duration,
    print_table,
    quick,
    run,
    scratch,
    selected,
)

SIZES = {"small": ("DRIVE/test", 20), "8mp": ("HRF", 4)}
FILES = [f"{size}-{kind}" for size in SIZES for kind in SUFFIXES]
LENGTHS = ("1", "100", "500", "5000")
INTERFACES = ("cli", "python")
# Verbs that read a store read the one that `segment` makes. `correct` and `remove` get a copy.
VERBS = {
    "segment": Call("segment", (MANIFEST,), {"output": STORE}),
    "segment-salem": Call("segment", (MANIFEST,), {"output": OUT, "model": "salem"}),
    "train-from-learned": Call("train", (MANIFEST,), {"output": OUT, "from_model": "learned"}),
    "train-niemeijer": Call(
        "train", (MANIFEST,), {"output": "{archive}/niemeijer", "method": "niemeijer"}
    ),
    "segment-niemeijer": Call(
        "segment", (MANIFEST,), {"output": OUT, "model": "{archive}/niemeijer"}
    ),
    "train-staal": Call("train", (MANIFEST,), {"output": "{archive}/staal", "method": "staal"}),
    "segment-staal": Call("segment", (MANIFEST,), {"output": OUT, "model": "{archive}/staal"}),
    "train-salem": Call("train", (MANIFEST,), {"output": OUT, "method": "salem"}),
    "train-cascade": Call("train", (MANIFEST,), {"output": OUT, "method": "cascade"}),
    "cube": Call("cube", (MANIFEST,), {"output": OUT}),
    "measure": Call("measure", ("{archive}/label",), {"output": OUT}),
    "evaluate": Call("evaluate", (STORE, MANIFEST)),
    "status": Call("status", (STORE,)),
    "verify": Call("verify", (STORE,)),
    "export-table": Call("export", (STORE,), {"table": "{out}/table.parquet"}),
    "export-people": Call("export", (STORE,), {"table": "{out}/people.csv", "per": "person"}),
    "export-segments": Call("export", (STORE,), {"segments": "{out}/segments.parquet"}),
    "export-masks": Call("export", (STORE,), {"masks": OUT}),
    "export-probabilities": Call("export", (STORE,), {"probabilities": OUT}),
    "export-artery-vein": Call("export", (STORE,), {"artery_vein": OUT}),
    "export-discs": Call("export", (STORE,), {"discs": OUT}),
    "export-overlays": Call("export", (STORE,), {"overlays": OUT}),
    "report": Call("report", (STORE,), {"output": "{out}/report.html"}),
    "cite": Call("cite", (STORE,)),
    "update": Call("update", (STORE,)),
    "merge": Call("merge", (STORE,), {"output": OUT}),
    "correct": Call("correct", (OUT,), {"masks": "{archive}/masks"}),
    "remove": Call("remove", (OUT,), {"person": "0"}),
}
# The most images that a slow verb is given, and one that writes pictures of large files.
MOST = {verb: 4 for verb in VERBS if verb.endswith(("niemeijer", "staal"))}
MOST |= {"train-salem": 20, "train-cascade": 20, "train-from-learned": 20, "cube": 20}
MOST_LARGE = {"export-overlays": 100, "export-probabilities": 100}
# Left out of the default run's long archives, to keep it short.
LONG = ("segment-salem", "measure", "export-segments", "export-overlays", "export-probabilities")


class Cell(NamedTuple):
    files: str
    images: int
    interface: str
    verb: str


def cross(files: list, lengths: list, interfaces: list, verbs: list) -> set[Cell]:
    """Every combination, with its length cut to what the verb and the files allow."""
    cells = set()
    for kind, length, interface, verb in product(files, map(int, lengths), interfaces, verbs):
        most = min(
            MOST.get(verb, length), MOST_LARGE.get(verb, length) if "8mp" in kind else length
        )
        images = min(length, most, 2 if quick() else length)
        # Staal's training leaves one image out at a time, and so needs two.
        cells.add(Cell(kind, max(images, 2 if verb.endswith("staal") else 1), interface, verb))
    return cells


def plan() -> list[Cell]:
    if os.environ.get(ONLY):
        cells = cross(*map(selected, (FILES, LENGTHS, INTERFACES, VERBS)))
    else:
        # Training a cascade takes minutes at any length.
        verbs = [verb for verb in VERBS if verb != "train-cascade"]
        quick_verbs = [verb for verb in verbs if verb not in MOST]
        cells = cross(FILES[:1], [1], ["cli"], quick_verbs) | cross(
            FILES[:1], [100], ["cli"], verbs
        )
        cells |= cross(FILES[:1], [100], ["python"], quick_verbs)
        for files, length in ((FILES[1:3], 100), (FILES[3:], 20)):
            cells |= cross(files, [length], ["cli"], ["segment", "export-overlays"])
        cells |= cross(FILES[:1], [500, 5000], ["cli"], [v for v in quick_verbs if v not in LONG])
    order = list(VERBS).index
    return sorted(cells, key=lambda c: (FILES.index(c.files), c.images, order(c.verb), c.interface))


def measure(cell: Cell, archive: Path) -> Cost:
    """Run one cell, after whatever makes its input."""
    call, out = VERBS[cell.verb], archive / "out"
    changes = cell.verb in ("correct", "remove")
    if cell.verb == "segment":
        shutil.rmtree(archive / "store", ignore_errors=True)
    elif (changes or STORE in call.arguments) and not (archive / "store").exists():
        VERBS["segment"].run(archive, out)
    if cell.verb == "correct":
        shutil.rmtree(archive / "masks", ignore_errors=True)
        VERBS["export-masks"].run(archive, archive / "masks")
    method = cell.verb.removeprefix("segment-")
    if method in ("niemeijer", "staal") and not (archive / method).exists():
        VERBS[f"train-{method}"].run(archive, out)
    with scratch() as folder:
        if changes:
            shutil.copytree(archive / "store", folder / "out")
        return call.run(archive, folder / "out", python=cell.interface == "python")


def main() -> None:
    costs: dict[Cell, Cost] = {}
    with scratch() as folder:  # Compile before anything is timed.
        run(COMMAND, "demo", "-o", folder)
        archive = make_archive(originals("HRF", 1), 1, folder / "archive")
        for verb in ("segment", "segment-salem", "measure"):
            VERBS[verb].run(archive, folder / verb)

    def rows() -> Iterator[tuple[object, ...]]:
        for files, same_files in groupby(plan(), lambda cell: cell.files):
            size, kind = files.split("-")
            with scratch() as folder:
                photographs = converted(originals(*SIZES[size]), kind, folder / "originals")
                for images, cells in groupby(same_files, lambda cell: cell.images):
                    archive = make_archive(photographs, images, folder / str(images))
                    for cell in cells:
                        cost = costs[cell] = measure(cell, archive)
                        times = map(duration, (cost.wall, cost.wall / images, cost.cpu / images))
                        memory = f"{cost.total_mb:.0f}", f"{cost.largest_mb:.0f}"
                        yield cell.verb, cell.interface, files, f"{images:,}", *times, *memory

    headings = "Wall time", "Wall an image", "CPU an image", "Peak MB", "Largest process, MB"
    print_table("Every verb", ("Verb", "Through", "Files", "Images", *headings), rows())
    growth = [
        (
            cell.verb,
            cell.interface,
            cell.files,
            f"{cost.wall / before.wall:.1f}",
            f"{cost.total_mb / before.total_mb:.2f}",
        )
        for cell, cost in costs.items()
        if cell.images == 5000 and (before := costs.get(cell._replace(images=500)))
    ]
    if growth:
        headings = "Verb", "Through", "Files", "Times the time", "Times the memory"
        print_table("Growth from 500 to 5,000 images", headings, growth)
