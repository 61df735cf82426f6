import os
import shutil

import numpy as np
import pytest
import xarray as xr

import retina_dask as rd
from retina_dask.runs.batches import BatchTask
from retina_dask.store import writer as store_writer
from tests.running import archive, column, contents


@pytest.fixture
def photos(labelled, tmp_path):
    return archive(labelled, tmp_path / "photos", 7)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.zarr"


@pytest.fixture
def run(small_model, photos, store, monkeypatch):
    """Segment into `store`, and return the names of the files that were worked on."""
    worked, work = [], BatchTask.__call__

    def spy(self, batch):
        worked.extend(os.path.basename(record.path) for record in batch.records)
        return work(self, batch)

    monkeypatch.setattr(BatchTask, "__call__", spy)
    monkeypatch.setattr("retina_dask.runs.settings._BLOCK_ROWS", 4)

    def run(inputs=photos, output=store, **options):
        worked.clear()
        rd.segment(
            inputs, output, **{"model": small_model, "batch_size": 2, "workers": 1} | options
        )
        return sorted(worked)

    return run


def test_a_second_run_redoes_nothing(run, store):
    assert len(run()) == 7
    before = contents(store)
    assert run() == []
    assert contents(store) == before


def test_new_photographs_are_appended(run, labelled, photos, store, tmp_path):
    run()
    archive(labelled, photos, 10)  # Also rewrites the first seven, unchanged.
    assert run() == [f"patient-000{n}.png" for n in (7, 8, 9)]
    run(output=tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")
    assert list(xr.open_zarr(store, consolidated=False).image.values) == list(column(store, "id"))


def test_a_changed_file_alone_is_redone(run, photos, store, tmp_path):
    run()
    shutil.copy(photos / "patient-0005.png", photos / "patient-0002.png")
    assert run() == ["patient-0002.png"]
    run(output=tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")


def test_a_moved_archive_is_not_redone(run, photos, store, tmp_path):
    run()
    moved = photos.rename(tmp_path / "moved")
    assert run(moved) == []
    assert all(path.startswith(str(moved)) for path in column(store, "path").values())


def test_a_photograph_reached_from_another_folder_keeps_its_one_row(run, labelled, photos, store):
    archive(labelled, photos / "2023", 2)
    run(photos / "2023")
    for top in photos.glob("*.png"):
        top.rename(top.with_name(f"new-{top.name}"))
    assert len(run(photos)) == 7
    assert rd.status(store).total == 9
    assert column(store, "path")["patient-0001.png"] == str(photos / "2023/patient-0001.png")


def test_another_photograph_under_a_known_id_is_refused(run, photos, store, tmp_path):
    run()
    before = contents(store)
    (tmp_path / "other").mkdir()
    shutil.copy(photos / "patient-0001.png", tmp_path / "other/patient-0000.png")
    with pytest.raises(rd.UsageError, match=r"patient-0000\.png.*whose ids differ"):
        run(tmp_path / "other")
    assert contents(store) == before


def test_failures_are_retried_only_when_asked_or_mended(run, photos, store):
    (photos / "junk.jpg").write_bytes(b"not a photograph")
    run()
    assert column(store, "status")["junk.jpg"] == "failed"
    assert run() == []
    assert run(retry_failed=True) == ["junk.jpg"]
    shutil.copy(photos / "patient-0001.png", photos / "junk.jpg")
    assert run() == ["junk.jpg"]
    assert column(store, "reason")["junk.jpg"] is None


def test_a_file_that_turns_bad_keeps_no_old_result(run, photos, store):
    run()
    (photos / "patient-0003.png").write_bytes(b"")
    run()
    assert column(store, "vessel_density")["patient-0003.png"] is None
    results = rd.open_results(store)
    assert np.isnan(results["mask"].sel(image="patient-0003.png")).all()
    assert results["mask"].sel(image="patient-0002.png").sum() > 0


def test_a_result_outlives_its_photograph(run, photos, store):
    manifest = photos / "list.csv"
    manifest.write_text("path\npatient-0000.png\nabsent.png\n")
    run(manifest)
    before = contents(store)
    assert [row["status"] for row in before] == ["ok", "failed"]
    (photos / "patient-0000.png").unlink()
    assert run(manifest) == []
    assert contents(store) == before


def test_manifest_columns_pass_through_and_follow_edits(run, photos, store):
    manifest = photos / "list.csv"
    manifest.write_text("id,path,age,status,camera\n007,patient-0000.png,061,case,Topcon\n")
    run(manifest)
    manifest.write_text(
        "id,path,age,status,camera,site\n"
        "007,patient-0000.png,062,case,Topcon,Leeds\n008,patient-0001.png,NA,control,Canon,York\n"
    )
    assert run(manifest) == ["patient-0001.png"]
    table = rd.open_table(store)[["id", "status", "age", "manifest_status", "camera", "site"]]
    assert table.values.tolist() == [
        ["007", "ok", "062", "case", "Topcon", "Leeds"],
        ["008", "ok", "NA", "control", "Canon", "York"],
    ]


def test_a_new_pixel_size_redoes_the_measurements(run, photos, store):
    manifest = photos / "list.csv"
    widths = []
    for size in (10, 20):
        manifest.write_text(f"path,pixel_spacing_um\npatient-0000.png,{size}\n")
        run(manifest)
        widths += column(store, "calibre_mean_um").values()
    assert widths[1] == pytest.approx(2 * widths[0])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "salem"}, "model salem"),
        ({"exact": True}, "exact False, not True"),
        ({"measures": False}, "measures True, not False"),
        ({"probabilities": False}, "probabilities True, not False"),
    ],
)
def test_another_setting_is_refused_by_name(run, change, named):
    run()
    with pytest.raises(rd.UsageError, match=named):
        run(**change)


@pytest.mark.parametrize("name", ["notes.txt", "table/notes.txt", "zarr.json"])
def test_a_folder_that_is_not_a_store_is_left_alone(run, store, name):
    (store / name).parent.mkdir(parents=True)
    (store / name).write_text("{}")
    with pytest.raises(rd.UsageError, match="not a retina-dask store"):
        run()
    assert [path for path in store.rglob("*") if path.is_file()] == [store / name]


def test_a_store_inside_the_input_is_not_read(run, photos):
    run(output=photos / "store")
    assert run(output=photos / "store") == []
    assert rd.status(photos / "store").total == 7


def test_a_crash_before_any_one_write_is_recoverable(run, labelled, photos, tmp_path, monkeypatch):
    """Stop an append at each of the driver's writes in turn."""
    run(output=tmp_path / "first")
    archive(labelled, photos, 9)
    run(output=tmp_path / "whole")
    write, left = store_writer.write_whole, [0]

    def failing(url, data):
        left[0] -= 1
        if left[0] == 0:
            raise OSError("stopped")
        write(url, data)

    monkeypatch.setattr(store_writer, "write_whole", failing)
    monkeypatch.setattr("retina_dask.store.rows.write_whole", failing)
    for stop in range(1, 100):
        output = shutil.copytree(tmp_path / "first", tmp_path / str(stop))
        left[0] = stop
        try:
            run(output=output)
            break
        except OSError:
            assert rd.open_results(output).sizes["image"] in (7, 9)
        run(output=output)
        assert contents(output) == contents(tmp_path / "whole")
    assert 8 < stop < 99


def test_a_dry_run_estimates_and_writes_nothing(run, small_model, photos, store):
    guess = rd.segment(photos, store, model=small_model, batch_size=2, dry_run=True)
    assert not store.exists()
    run()
    shards = sum(path.stat().st_size for path in store.glob("*/c.*"))
    assert guess.images == 7
    assert guess.disk_gb * 1e9 == pytest.approx(shards, rel=0.3)
    assert guess.files == pytest.approx(sum(p.is_file() for p in store.rglob("*")), abs=3)
