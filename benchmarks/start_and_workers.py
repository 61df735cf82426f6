"""Start-up from the shell, the gain from a second worker, and a worker's memory.

`--only` takes any of start, workers and memory. The machine must be quiet: these are wall times.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.archives import make_archive, originals
from benchmarks.harness import COMMAND, data, duration, print_table, quick, run, scratch, selected


def start(folder: Path) -> None:
    def rows() -> Iterator[tuple[str, str]]:
        for name in ("first, compiling everything", "second"):
            cost = run(COMMAND, "demo", "-o", folder / name, NUMBA_CACHE_DIR=str(folder / "cache"))
            yield f"`demo`: {name}", duration(cost.wall)
        yield "`--help`", duration(min(run(COMMAND, "--help").wall for _ in range(3)))
        photograph = data("DRIVE/test/images/01_test.tif")
        for model in ("learned", "salem"):
            command = COMMAND, "segment", photograph, "--model", model, "-o"
            wall = min(run(*command, folder / f"{model}-{attempt}").wall for attempt in range(3))
            yield f"`segment`, one photograph, {model}", duration(wall)

    print_table("Start-up from the shell", ("Command", "Wall time"), rows())


def workers(folder: Path) -> None:
    few, many = (100, 200) if quick() else (96, 608)
    files = originals("DRIVE/test", 20)
    archives = [make_archive(files, count, folder / str(count)) for count in (few, many)]

    def further(count: int, store: str) -> float:
        shorter, longer = (
            run(COMMAND, "segment", one / "path", "-o", one / store, "--workers", count).wall
            for one in archives
        )
        return longer - shorter

    seconds = {"1": further(1, "one"), "2": further(2, "two")}
    with ThreadPoolExecutor(2) as pool:  # The most that these two cores can give.
        seconds["1, in two separate runs at once"] = sum(pool.map(further, (1, 1), "ab")) / 4
    print_table(
        f"{many - few:,} further DRIVE images, start-up aside",
        ("Workers", "Wall time", "Images a second", "Times one worker"),
        [
            (count, duration(wall), f"{(many - few) / wall:.0f}", f"{seconds['1'] / wall:.2f}")
            for count, wall in seconds.items()
        ],
    )


def memory(folder: Path) -> None:
    count = 40 if quick() else 120
    manifest = make_archive(originals("HRF", 20), count, folder / "hrf") / "manifest.csv"
    cost = run(COMMAND, "segment", manifest, "-o", folder / "store", "--workers", 2)
    print_table(
        f"Peak resident memory: {count} HRF images and their FOV masks, two workers",
        ("Largest process", "All processes"),
        [(f"{cost.largest_mb:.0f} MB", f"{cost.total_mb:.0f} MB")],
    )


def main() -> None:
    parts = {"start": start, "workers": workers, "memory": memory}
    for name in selected(parts):
        with scratch() as folder:
            parts[name](folder)
