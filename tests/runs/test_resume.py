import shutil

import numpy as np
import pytest
import xarray as xr

import retina_dask as rd
from tests.running import archive, column, contents
from tests.runs.crashes import killed_at_each_write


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
    assert list(xr.open_zarr(store).image.values) == list(column(store, "id"))


def test_a_changed_file_alone_is_redone(run, photos, store, tmp_path):
    run()
    shutil.copy(photos / "patient-0005.png", photos / "patient-0002.png")
    assert run() == ["patient-0002.png"]
    run(output=tmp_path / "fresh")
    assert contents(store) == contents(tmp_path / "fresh")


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


def test_an_append_that_is_killed_at_any_write_goes_on(run, labelled, photos, store, tmp_path):
    run(sorted(photos.iterdir())[:5])
    run(output=tmp_path / "whole")
    for copy in killed_at_each_write(store, lambda copy: run(output=copy), at_least=15):
        assert rd.open_results(copy).sizes["image"] in (5, 7)
        run(output=copy)
        assert contents(copy) == contents(tmp_path / "whole")


def test_an_old_failure_is_no_failure_of_other_inputs(small_model, labelled, photos, store):
    (photos / "junk.jpg").write_bytes(b"not a photograph")
    assert rd.segment(photos, store, model=small_model).exit_status == 3
    later = rd.segment(labelled.parent / "photos/0.png", store)
    assert (later.failed, later.exit_status) == (1, 0)


def test_a_store_remembers_its_model(run, small_model, photos, store, tmp_path):
    model = shutil.copy(small_model, tmp_path / "mine.npz")
    run(photos / "patient-0000.png", model=model)
    model.unlink()
    assert len(run(model=None)) == 6
    run(output=tmp_path / "told")
    assert contents(store) == contents(tmp_path / "told")


def test_trouble_that_passes_leaves_an_image_pending(run, photos, store, monkeypatch):
    def busy(url):
        raise ConnectionResetError

    with monkeypatch.context() as patch:
        patch.setattr("retina_dask.decoding.sources.RETRY_PAUSES", ())
        patch.setattr("retina_dask.decoding.sources.read_bytes", busy)
        run()
    state = rd.status(store)
    assert (state.failed, state.delays) == (0, {"file out of reach": 7})
    assert len(run()) == rd.status(store).ok == 7


def test_any_zarr_reader_opens_a_store_without_a_warning(run, store, recwarn):
    run()
    assert xr.open_zarr(store)["mask"].shape == (7, 144, 144)
    assert not recwarn.list


def test_a_dry_run_estimates_and_writes_nothing(run, small_model, photos, store):
    guess = rd.segment(photos, store, model=small_model, batch_size=2, dry_run=True)
    assert not store.exists()
    run()
    shards = sum(path.stat().st_size for path in store.glob("*/c.*"))
    assert guess.images == 7
    assert guess.disk_gb * 1e9 == pytest.approx(shards + 7 * 2000, rel=0.3)
    assert guess.files == pytest.approx(sum(p.is_file() for p in store.rglob("*")), abs=3)
