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
import xarray as xr

import retina_dask as rd
from tests.running import contents
from tests.runs.crashes import killed_at_each_write

FROZEN = Path(__file__).parent / "format-1"
EXPECTED = dict(np.load(FROZEN / "expected.npz"))


@pytest.mark.parametrize("kind", ["segment", "measure", "cube"])
def test_a_store_opens_whole(kind):
    results = rd.open_results(FROZEN / kind)
    maps = {key.split("/")[1]: values for key, values in EXPECTED.items() if f"{kind}/" in key}
    assert len(maps) >= 3
    if kind == "cube":  # That release read zeros for an image without a label.
        maps["label"] = maps["label"] * np.nan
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
    page = rd.report(FROZEN / "segment", tmp_path / "report.html", examples=True)
    assert 'id="count-usable">2<' in page.read_text("utf-8")


def test_a_store_can_be_resumed_with_its_model(labelled, tmp_path):
    store = shutil.copytree(FROZEN / "segment", tmp_path / "store")
    assert rd.segment(labelled, store, model=FROZEN / "salem.npz").ok == 8
    np.testing.assert_array_equal(rd.open_results(store)["mask"][:4], EXPECTED["segment/mask"])


@pytest.mark.parametrize("kind", ["segment", "measure", "cube"])
def test_a_first_write_migrates_and_changes_no_value(kind, tmp_path):
    store = shutil.copytree(FROZEN / kind, tmp_path / "store")
    rd.remove(store, "nobody")
    assert contents(store) == contents(FROZEN / kind)
    assert rd.verify(store, workers=1).sound
    assert xr.open_zarr(store).attrs["retina_dask"]["format_version"] == 2


def test_a_migration_that_is_killed_at_any_write_loses_nothing(tmp_path):
    store = shutil.copytree(FROZEN / "segment", tmp_path / "store")
    before = contents(store)
    for copy in killed_at_each_write(store, lambda copy: rd.remove(copy, "nobody"), at_least=10):
        assert contents(copy) == before
        assert rd.verify(copy, workers=1).sound
        rd.remove(copy, "nobody")
        assert contents(copy) == before
        assert rd.open_results(copy).attrs["format_version"] == 2


def test_an_old_cube_takes_labelled_images(labelled, tmp_path):
    cube = shutil.copytree(FROZEN / "cube", tmp_path / "cube")
    scales = rd.open_results(cube)["scale"].values
    assert rd.cube(labelled, cube, scales=scales, workers=1).exit_status == 0
    assert rd.open_results(cube)["label"][-1].max() > 0.5
    assert rd.verify(cube, workers=1).sound


def test_old_rows_are_measured_again_from_their_maps_and_not_mixed(tmp_path):
    store = shutil.copytree(FROZEN / "segment", tmp_path / "store")
    before = rd.open_table(store)[:2]
    assert rd.update(store).ok == 2  # Their photographs are gone, and the model is not given.
    after = rd.open_table(store)[:2]
    steady = ["id", "path", "checksum", "fov_diameter", "sharpness", "vessel_density", "site"]
    pd.testing.assert_frame_equal(after[steady], before[steady], check_exact=True)
    assert after["calibre_source"].tolist() == ["mask", "mask"]
    assert after["pixel_spacing_um"][0] == 20
    np.testing.assert_array_equal(rd.open_results(store)["mask"], EXPECTED["segment/mask"])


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
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 9'))
    with zipfile.ZipFile(tmp_path / "model", "w") as model:
        model.writestr("retina-dask.json", '{"format_version": 9}')
    for call in (lambda: rd.status(root.parent), lambda: rd.load_model(tmp_path / "model")):
        with pytest.raises(rd.UsageError, match=r"format version 9.*upgrade"):
            call()
