"""Format version 1 is frozen: every later release opens these files whole.

They were made once, from drawn images, and must never be made again. `expected.npz` holds what
the release that wrote them read from them.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import retina_dask as rd

FROZEN = Path(__file__).parent / "format-1"
EXPECTED = dict(np.load(FROZEN / "expected.npz"))


@pytest.mark.parametrize("kind", ["segment", "measure", "cube"])
def test_a_store_opens_whole(kind):
    results = rd.open_results(FROZEN / kind)
    maps = {key.split("/")[1]: values for key, values in EXPECTED.items() if f"{kind}/" in key}
    assert len(maps) >= 3
    for name, values in maps.items():
        np.testing.assert_array_equal(results[name], values)
    rows = json.loads((FROZEN / f"{kind}.json").read_text())
    table = rd.open_table(FROZEN / kind)[list(rows[0])].astype(object)
    assert table.where(pd.notna(table), None).to_dict("records") == rows
    assert rd.verify(FROZEN / kind).sound


def test_a_store_is_counted_exported_and_reported(tmp_path):
    state = rd.status(FROZEN / "segment")
    assert (state.ok, state.failed, state.pending) == (2, 1, 1)
    done = rd.export(FROZEN / "segment", masks=tmp_path, table=tmp_path / "table.csv")
    assert done.written["masks"] == 2
    assert "007" in rd.report(FROZEN / "segment", tmp_path / "report.html").read_text("utf-8")


def test_a_store_can_be_resumed_with_its_model(labelled, tmp_path):
    store = shutil.copytree(FROZEN / "segment", tmp_path / "store")
    assert rd.segment(labelled, store, model=FROZEN / "salem.npz").ok == 8
    np.testing.assert_array_equal(rd.open_results(store)["mask"][:4], EXPECTED["segment/mask"])


@pytest.mark.parametrize("method", ["cascade", "salem", "niemeijer", "staal"])
@pytest.mark.parametrize("exact", [False, True])
def test_a_model_gives_the_same_map(method, exact):
    model = rd.load_model(FROZEN / f"{method}.npz")
    found = model.predict(EXPECTED["rgb"], EXPECTED["fov"], exact=exact)
    expected = EXPECTED[method + "-exact" * exact]
    assert expected.max() > 0.4
    assert np.abs(found - expected).mean() < 0.002  # Processors round differently.


def test_a_newer_format_is_refused(tmp_path):
    root = shutil.copytree(FROZEN / "segment", tmp_path / "store") / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 2'))
    with zipfile.ZipFile(tmp_path / "model", "w") as model:
        model.writestr("retina-dask.json", '{"format_version": 2}')
    for call in (lambda: rd.status(root.parent), lambda: rd.load_model(tmp_path / "model")):
        with pytest.raises(rd.UsageError, match=r"format version 2.*upgrade"):
            call()
