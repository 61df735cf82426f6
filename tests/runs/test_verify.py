import json

import numpy as np
import pytest
import xarray as xr

import retina_dask as rd
from retina_dask.store.reader import Store
from tests.running import archive, column, contents
from tests.runs.crashes import delete, empty, flip


@pytest.mark.parametrize("harm", [flip, empty, delete])
def test_damaged_maps_are_found_and_those_alone_redone(run, store, harm):
    run()
    sound = contents(store)
    assert rd.verify(store).sound
    harm(store / "mask/c.1.0.0")
    found = rd.verify(store)
    assert (found.damaged_files, found.damaged_images) == (("mask/c.1.0.0",), 1 + (harm != flip))
    with pytest.raises(rd.DamageError, match="verify --repair"):
        rd.open_results(store).load()
    assert rd.verify(store, repair=True).repaired
    assert len(run()) == found.damaged_images
    assert contents(store) == sound
    assert rd.verify(store).sound


@pytest.mark.parametrize(
    "name",
    ["zarr.json", "table/zarr.json", "mask/zarr.json", "image/c.1", "table/rows-000000.parquet"],
)
def test_any_other_file_is_mended_with_nothing_redone(run, store, name):
    run()
    sound = contents(store)
    for harm in (flip, empty, delete):
        harm(store / name)
        assert contents(store) == sound
        found = rd.verify(store, repair=True)
        assert (found.damaged_files, found.damaged_images) == ((name,), 0)
        assert rd.verify(store).sound
    assert run() == []
    assert xr.open_zarr(store)["image"].values.tolist() == [row["id"] for row in sound]


def test_a_damaged_index_costs_no_image(run, store):
    run()
    masks = xr.open_zarr(store)["mask"].values
    flip(store / "mask/c.0.0.0", at=-1)
    found = rd.verify(store, repair=True)
    assert (found.damaged_files, found.damaged_images) == (("mask/c.0.0.0",), 0)
    np.testing.assert_array_equal(xr.open_zarr(store)["mask"], masks)


def test_a_changed_threshold_is_found_and_not_used(run, store):
    run()
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["retina_dask"]["model"]["threshold"] = 0.9
    (store / "zarr.json").write_text(json.dumps(root))
    assert rd.verify(store).damaged_files == ("zarr.json",)
    assert Store.open(store).info.model.threshold == 0.5


def test_a_block_with_no_sound_copy_costs_its_own_rows_alone(run, store):
    run()
    sound = contents(store)
    for copy in store.glob("table/rows-000000.*"):
        flip(copy)
    assert rd.verify(store, repair=True).damaged_images == 4
    assert (rd.status(store).pending, rd.status(store).ok) == (4, 3)
    assert len(run()) == 4
    assert contents(store) == sound


def test_a_shard_under_another_name_is_found(run, store):
    run()
    (store / "mask/c.0.0.0").write_bytes((store / "mask/c.1.0.0").read_bytes())
    assert rd.verify(store).damaged_images == 2


def test_a_rerun_notices_a_lost_shard(run, store):
    run()
    sound = contents(store)
    delete(store / "probability/c.1.0.0")
    assert run() == ["patient-0002.png", "patient-0003.png"]
    assert contents(store) == sound


def test_a_lost_map_whose_photograph_is_gone_keeps_its_measurements(run, labelled, photos, store):
    run()
    density = column(store, "vessel_density")["patient-0006.png"]
    delete(store / "mask/c.3.0.0")
    archive(labelled, photos, 8)
    (photos / "patient-0006.png").unlink()
    run()
    assert column(store, "vessel_density")["patient-0006.png"] == density
    assert (rd.status(store).ok, rd.status(store).delays) == (7, {"file not found": 1})


def test_a_redo_under_way_is_not_damage(run, photos, store, monkeypatch):
    run()
    shard, others = Store.shard, [run]

    def redo_first(*arguments):
        if others:
            (photos / "patient-0000.png").write_bytes((photos / "patient-0005.png").read_bytes())
            others.pop()()
        return shard(*arguments)

    monkeypatch.setattr(Store, "shard", redo_first)
    assert rd.verify(store, workers=1).sound


def test_a_lack_of_memory_is_not_damage(run, store, monkeypatch):
    def refuse(*_):
        raise MemoryError

    run()
    monkeypatch.setattr("zarr.Array.__getitem__", refuse)
    with pytest.raises(rd.Unavailable, match="no memory"):
        rd.verify(store, repair=True)
    assert rd.status(store).ok == 7


def test_a_large_store_is_read_on_a_cluster_with_the_same_results(
    labelled, small_model, tmp_path, monkeypatch, capsys
):
    store = tmp_path / "s"
    rd.segment(labelled, store, model=small_model)

    def read(folder):
        rd.export(store, masks=folder, workers=2)
        scored = rd.evaluate(store, labelled, allow_training_images=True, workers=2).to_dict()
        return rd.verify(store, workers=2), scored, (folder / "photos/3.png.png").read_bytes()

    on_threads = read(tmp_path / "a")
    monkeypatch.setattr("retina_dask.parallel.clusters._WORTH_A_CLUSTER", 1)
    assert read(tmp_path / "b") == on_threads
    assert capsys.readouterr().err.count("Dashboard") == 3
