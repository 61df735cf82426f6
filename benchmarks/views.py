"""The report and the review page on a million rows, and the demo."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from urllib.request import urlopen

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import (
    COMMAND,
    cpu_seconds,
    data,
    duration,
    print_table,
    quick,
    run,
    scratch,
)
from benchmarks.synthetic import synthetic_store
from retina_dask.decoding.sources import file_checksum
from retina_dask.store.writer import open_writer

QUERIES = {
    "filter by grade and site": "grade=reject&site=3",
    "filter by flag, sorted by CRAE": "flag=uneven_light&sort=crae_um",
    "find a person": "find=1000123",
    "sort by a column that is not held": "sort=branching_angle",
}
# A page of each: 1 and 8 megapixels.
PICTURES = {"repeats": "*.jpg", "HRF": "images/*"}
# A browser's connections to one server.
CONNECTIONS = 6


def give_photographs(store):
    """Point a page of rows, scattered over the store, at the photographs of each data set."""
    pages = {}
    with open_writer(store.url) as writer:
        for first, (name, pattern) in enumerate(PICTURES.items()):
            pages[name] = [first + n * (store.info.images // 48) for n in range(48)]
            paths = [str(path) for path in islice(cycle(sorted(data(name).glob(pattern))), 48)]
            cells = {"path": paths, "checksum": list(map(file_checksum, paths))}
            writer.set_cells(pa.table({"row_number": pages[name], **cells}))
    return pages


def review_costs(store, pages):
    """Each step's name, wall and CPU seconds, and the MB then held, decoders included."""
    start, spent = time.perf_counter(), 0
    server = psutil.Popen([COMMAND, "review", store.url], stdout=subprocess.PIPE, text=True)

    def cost(name):
        nonlocal start, spent
        wall, family = time.perf_counter() - start, [server, *server.children()]
        before, spent = spent, sum(sum(one.cpu_times()[:2]) for one in family)
        megabytes = sum(one.memory_info().rss for one in family) / 1e6
        start = time.perf_counter()
        return f"`review`: {name}", wall, spent - before, megabytes

    def get(url):
        with urlopen(url) as reply:
            return reply.read()

    try:
        link = server.stdout.readline().split()[1]
        base = link.replace("?token=", "")
        get(link)
        get(f"{base}/tiles")
        yield cost("start to first page")
        for name, query in QUERIES.items():
            assert json.loads(get(f"{base}/tiles?{query}"))["found"]
            yield cost(name)
        for name, rows in pages.items():
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                list(pool.map(get, (f"{base}/rows/{row}/small.jpg" for row in rows)))
            yield cost(f"48 pictures of {name}")
    finally:
        server.terminate()
        server.wait()


def costs(store, folder):
    spent = run(COMMAND, "report", store.url, "-o", folder / "report.html")
    yield "`report`", spent.wall, spent.cpu, spent.total_mb
    yield from review_costs(store, give_photographs(store))
    run(COMMAND, "demo", "-o", folder / "first")
    spent = run(COMMAND, "demo", "-o", folder / "second")
    yield "`demo`, in a new folder", spent.wall, spent.cpu, spent.total_mb


def main() -> None:
    count = 20_000 if quick() else 1_000_000
    with scratch() as folder:
        store = synthetic_store(folder / "store", count)
        blocks = sorted((folder / "store/table").glob("rows-*.parquet"))
        plain = cpu_seconds(lambda: [len(pq.read_table(b, use_threads=False)) for b in blocks], 1)
        print_table(
            f"{count:,} rows, whose files PyArrow reads in {duration(plain)} of CPU",
            ["Work", "Wall", "CPU", "CPU over that reading", "Memory"],
            (
                (name, duration(wall), duration(cpu), f"{cpu / plain:.2f}", f"{size:.0f} MB")
                for name, wall, cpu, size in costs(store, folder)
            ),
        )
