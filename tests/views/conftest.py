import numpy as np
import pyarrow as pa
import pytest

from benchmarks.synthetic import synthetic_store
from retina_dask.store.writer import open_writer
from tests.views.archive import SITES, draw_archive, segmented


@pytest.fixture(scope="package")
def manifest(tmp_path_factory):
    return draw_archive(tmp_path_factory.mktemp("archive"), 6)


@pytest.fixture(scope="package")
def store(manifest):
    """Six photographs with maps, and two failures. Copy it before changing it."""
    return segmented(manifest, manifest.parent.parent / "cohort.zarr")


@pytest.fixture(scope="package")
def cohort(tmp_path_factory):
    """The table of 600 people at 15 sites, but for 4 people at another. Row 9 is an outlier."""
    made = synthetic_store(tmp_path_factory.mktemp("cohort") / "store", 2400, block_rows=512)
    people = np.arange(2400) // 4
    sites = np.where(people >= 596, "Tiny clinic", np.array(SITES)[people % len(SITES)])
    with open_writer(made.url) as writer:
        writer.set_cells(pa.table({"row_number": np.arange(2400), "site": sites}))
        writer.set_cells(pa.table({"row_number": [9], "avr": [7.777]}))
    return made.url
