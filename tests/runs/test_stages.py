"""Adding to a finished store."""

import shutil

import numpy as np
import pytest

import retina_dask as rd
from retina_dask.methods.model import Model
from tests.running import column, contents

UPPER = rd.Variable("upper", ("y", "x"), "uint8", 255, "The vessels of the upper half")


def toy(version=1, factor=1):
    def work(case):
        upper = case.vessels.mask.copy()
        upper[len(upper) // 2 :] = False
        return rd.Made({"upper_pixels": factor * upper.sum()}, {"upper": upper})

    columns = (rd.Column("upper_pixels", "int64", "Vessel pixels in the upper half"),)
    return rd.Stage("toy", version, work, reads=("mask",), columns=columns, arrays=(UPPER,))


def forbid_segmenting(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("segmented again")

    monkeypatch.setattr(Model, "predict_for_store", refuse)


def shard_states(store):
    return {path: path.stat().st_mtime_ns for path in store.glob("[mpf]*/c.*")}


def test_a_stage_from_outside_backfills_a_finished_store(run, photos, store, monkeypatch):
    run()
    before = shard_states(store)
    shutil.rmtree(photos)
    forbid_segmenting(monkeypatch)
    assert rd.update(store, stages=[toy()]).ok == 7
    results = rd.open_results(store)
    expected = results["mask"][:, :72].sum(["y", "x"]).values
    assert expected.min() > 50
    np.testing.assert_array_equal(results["upper_pixels"], expected)
    np.testing.assert_array_equal(results["upper"].sum(["y", "x"]), expected)
    rd.update(store, stages=[toy(version=2, factor=2)])
    np.testing.assert_array_equal(rd.open_table(store)["upper_pixels"], 2 * expected)
    assert shard_states(store) == before
    assert rd.verify(store).sound


def test_a_run_without_a_stage_leaves_none_of_its_stale_values(run, photos, store):
    run(stages=[toy()])
    shutil.copy(photos / "patient-0001.png", photos / "patient-0000.png")
    assert run() == ["patient-0000.png"]
    assert [count is None for count in column(store, "upper_pixels").values()][:2] == [True, False]


def test_a_stage_that_breaks_loses_nothing_and_mixes_nothing(run, store):
    run(stages=[toy()])
    before = column(store, "vessel_density")
    broken = rd.Stage("toy", 2, lambda case: 1 / 0, columns=toy().columns, arrays=(UPPER,))
    assert rd.update(store, stages=[broken]).delays == {"unexpected ZeroDivisionError": 7}
    assert set(column(store, "upper_pixels").values()) == {None}
    assert rd.update(store).ok == 7
    assert column(store, "vessel_density") == before


def test_a_stage_cannot_take_anothers_column(run, store):
    run()
    thief = rd.Stage("toy", 1, toy().work, columns=(rd.Column("vessel_density", "float64", ""),))
    with pytest.raises(rd.UsageError, match="vessel_density is taken"):
        rd.update(store, stages=[thief])


def test_measurements_are_filled_in_later(run, photos, store, tmp_path, monkeypatch):
    run(output=tmp_path / "at once")
    run(measures=False)
    before = shard_states(store)
    assert set(column(store, "vessel_density").values()) == {None}
    forbid_segmenting(monkeypatch)
    away = (photos / "patient-0006.png").rename(tmp_path / "away")
    run()
    assert list(column(store, "calibre_source").values()) == ["photograph"] * 6 + ["mask"]
    away.rename(photos / "patient-0006.png")
    assert run() == ["patient-0006.png"]
    assert contents(store) == contents(tmp_path / "at once")
    assert shard_states(store) == before


def test_a_cube_leaves_the_label_of_an_unlabelled_image_unset(labelled, tmp_path):
    folder, cube = labelled.parent, tmp_path / "cube"
    lines = ["path,label", f"{folder}/photos/0.png,{folder}/masks/0.png", f"{folder}/photos/1.png,"]
    (tmp_path / "some.csv").write_text("\n".join(lines))
    rd.cube(tmp_path / "some.csv", cube, diameter=128, scales=[1])
    first, second = rd.open_results(cube)["label"].values
    assert (first.min(), first.max()) == (0, 1)
    assert np.isnan(second).all()
