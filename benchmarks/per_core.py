"""CPU time on one core, beside plain SciPy, scikit-learn and scikit-image in the same run.

`--only` takes any of pixels, search and runs.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from skimage.filters import frangi

from benchmarks.archives import OUT, STORE, Call, make_archive, originals
from benchmarks.harness import cpu_seconds, data, duration, print_table, quick, scratch, selected
from benchmarks.plain_salem import PlainSalem
from retina_dask.basics.arrays import Bytes
from retina_dask.basics.heap import keep_heap
from retina_dask.knn.search import ExactVote
from retina_dask.methods.model_file import load_model
from retina_dask.parallel.serial import one_thread_each

PHOTOGRAPHS = "{archive}/path"
# Two archives differ by this many images, and the difference in their cost leaves start-up out.
FURTHER = {"DRIVE/test": 160, "HRF": 48}
RUNS = {
    "segment": Call("segment", (PHOTOGRAPHS,), {"output": STORE}),
    "segment --no-measures": Call("segment", (PHOTOGRAPHS,), {"output": OUT, "measures": False}),
    "segment --model cascade": Call("segment", (PHOTOGRAPHS,), {"output": OUT, "model": "cascade"}),
    "segment --model salem --no-measures": Call(
        "segment", (PHOTOGRAPHS,), {"output": OUT, "model": "salem", "measures": False}
    ),
    "export --masks": Call("export", (STORE,), {"masks": OUT}),
    "export --overlays": Call("export", (STORE,), {"overlays": OUT}),
}
RATIOS = ("CPU time", "Times faster than plain salem", "Share of frangi")


@cache
def photograph() -> Bytes:
    return np.array(Image.open(data("DRIVE/test/images/01_test.tif")))


@cache
def baselines() -> tuple[float, float]:
    """The seconds that plain salem and Frangi's filter take on the DRIVE photograph."""
    plain, green = PlainSalem(load_model("salem")), photograph()[..., 1]
    return (
        cpu_seconds(partial(plain, photograph()), 1 if quick() else 2),
        cpu_seconds(partial(frangi, green, sigmas=range(1, 7)), 1 if quick() else 3),
    )


def ratios(seconds: float) -> tuple[str, str, str]:
    plain, ridges = baselines()
    return duration(seconds), f"{plain / seconds:.3g}", f"{seconds / ridges:.3g}"


def pixels() -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        yield "plain salem: SciPy and scikit-learn", *ratios(baselines()[0])
        yield "scikit-image `frangi`, sigmas 1 to 6", *ratios(baselines()[1])
        for name, exact in (("salem", True), ("salem", False), ("cascade", False)):
            predict = partial(load_model(name).predict, photograph(), exact=exact)
            predict()
            yield name + ", exact" * exact, *ratios(cpu_seconds(predict, 2 if exact else 20))
        maps = partial(load_model("learned").predict_maps, photograph())
        maps()
        yield "learned, with arteries and veins", *ratios(cpu_seconds(maps, 20))

    print_table("Decoded DRIVE pixels to probabilities", ("Method", *RATIOS), rows())


def search() -> None:
    model = load_model("salem")
    plain, k = PlainSalem(model), model.settings.k
    points, labels = model.fitted.arrays["points"], model.fitted.arrays["labels"]
    queries = np.ascontiguousarray(plain.queries(photograph())[0][:: 10 if quick() else 1])
    ours = ExactVote(points, labels, k)
    votes = ours(queries)
    fastest = cpu_seconds(partial(ours, queries), 2)

    def rows() -> Iterator[tuple[str, ...]]:
        yield "retina-dask, vote included", duration(fastest), "1", ""
        for name, neighbours in (
            ("scikit-learn", partial(plain.vote.kneighbors, return_distance=True)),
            ("SciPy cKDTree", partial(cKDTree(points).query, k=k)),
            ("pykdtree", partial(KDTree(points).query, k=k)),
        ):
            seconds = cpu_seconds(partial(neighbours, queries), 1 if quick() else 2)
            same = np.abs(labels[neighbours(queries[::10])[1]].mean(axis=1) - votes[::10]) < 1e-5
            yield name, duration(seconds), f"{seconds / fastest:.2g}", f"{same.mean():.2%}"

    title = f"Exact search: {len(queries):,} pixels among {len(points):,} samples, k = {k}"
    print_table(title, ("Search", "CPU time", "Times ours", "Same vote, of every tenth"), rows())


def runs() -> None:
    def rows(dataset: str, folder: Path) -> Iterator[tuple[str, ...]]:
        few = 16
        many = few + (16 if quick() else FURTHER[dataset])
        archives = [make_archive(originals(dataset, 20), n, folder / str(n)) for n in (few, many)]
        for name in list(RUNS)[:4]:  # Compile before anything is timed.
            RUNS[name].run(
                make_archive(originals(dataset, 1), 1, folder / name), folder / name / "s"
            )
        for name, call in RUNS.items():
            shorter, longer = (call.run(one, one / name, workers=1).cpu for one in archives)
            yield name, *ratios((longer - shorter) / (many - few))
        sizes = (sum(f.stat().st_size for f in one.glob("store/*/*")) for one in archives)
        yield "The store of `segment`", f"{np.diff(list(sizes))[0] / (many - few) / 1e3:.1f} kB"

    for dataset in FURTHER:
        with scratch() as folder:
            title = f"Each further {dataset} image, file to file (baselines on the DRIVE image)"
            print_table(title, ("Command, one worker", *RATIOS), rows(dataset, folder))


def main() -> None:
    keep_heap()
    parts = {"pixels": pixels, "search": search, "runs": runs}
    with one_thread_each():
        for name in selected(parts):
            parts[name]()
