import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import retina_dask as rd
from tests.running import column, contents
from tests.runs.crashes import delete, flip, killed_at_each_write
from tests.runs.edits import edited_mask

ONE, OTHER = "patient-0001.png", "patient-0004.png"


def correct(store, **given):
    return rd.correct(store, workers=1, progress=False, **given)


def picture(folder, id_=ONE):
    return np.array(Image.open(folder / f"{id_}.png"))


def test_an_edited_mask_is_measured_kept_and_can_be_undone(run, store, tmp_path):
    run()
    before = contents(store)
    edits = edited_mask(store, ONE, tmp_path / "edits")
    done = correct(store, masks=edits)
    assert (done.changed, done.unchanged) == ({"mask": 1}, 6)
    after = contents(store)
    assert [a == b for a, b in zip(after, before, strict=True)] == [True, False, *[True] * 5]
    assert after[1]["corrected"] == "mask"
    assert 0 < after[1]["vessel_density"] / before[1]["vessel_density"] < 0.8
    ours, models = (rd.open_results(store, corrected=c)["mask"][1, :, :60] for c in (True, False))
    assert ours.sum() == 0 < models.sum()

    delete(store / "mask/c.0.0.0")
    flip(next(store.glob("table/corrections/*.png")))
    assert len(rd.verify(store, repair=True).damaged_files) == 2
    run()
    assert not correct(store, masks=edits).changed
    assert contents(store) == after
    rd.export(store, masks=tmp_path / "again", progress=False)
    np.testing.assert_array_equal(picture(tmp_path / "again"), picture(edits))

    assert correct(store, undo=ONE).undone == 1
    assert contents(store) == before


def test_a_small_edit_moves_the_measures_little(run, store, tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(rd.draw_fundus(0, 900)[0]).save(tmp_path / "in" / ONE)
    run(tmp_path / "in", model="learned")
    (before,) = contents(store)
    rd.export(store, masks=tmp_path / "edits", progress=False)
    mask = picture(tmp_path / "edits")
    mask[tuple(np.argwhere(mask)[0])] = 0
    Image.fromarray(mask).save(tmp_path / f"edits/{ONE}.png")
    assert correct(store, masks=tmp_path / "edits").changed
    for name in ("vessel_density", "vessel_length", "calibre_mean", "artery_density"):
        assert contents(store)[0][name] == pytest.approx(before[name], rel=0.005)


def test_one_graders_folder_does_not_undo_anothers(run, store, tmp_path):
    run()
    for folder in [edited_mask(store, id_, tmp_path / id_) for id_ in (ONE, OTHER)]:
        correct(store, masks=folder)
    assert [id_ for id_, what in column(store, "corrected").items() if what] == [ONE, OTHER]


def test_kinds_and_a_disc_go_in_while_the_photograph_is_away(run, photos, store, tmp_path):
    run()
    (photos / ONE).unlink()
    vessels = picture(edited_mask(store, OTHER, tmp_path / "masks")) > 0
    y, x = np.indices(vessels.shape)
    kinds = np.dstack([vessels & (y < 80), vessels & False, vessels & (y >= 80)])
    given = {"artery_vein": kinds, "discs": np.hypot(y - 70, x - 100) < 12}
    for name, pixels in given.items():
        (tmp_path / name).mkdir()
        Image.fromarray(pixels * np.uint8(255)).save(tmp_path / name / f"{ONE}.tif")
    assert correct(store, **{name: tmp_path / name for name in given}).exit_status == 0
    row = contents(store)[1]
    assert (row["status"], row["corrected"]) == ("ok", "artery_vein;disc")
    found = (row["disc_y"], row["disc_x"], row["disc_diameter_px"])
    assert found == pytest.approx((70, 100, 24), abs=0.5)
    assert row["artery_density"] + row["vein_density"] == pytest.approx(row["vessel_density"], 0.05)


def test_a_picture_of_the_wrong_size_changes_nothing(run, store, tmp_path):
    run()
    before, edits = contents(store), edited_mask(store, ONE, tmp_path / "edits")
    Image.open(edits / f"{OTHER}.png").crop((0, 0, 150, 150)).save(edits / f"{OTHER}.png")
    with pytest.raises(rd.UsageError, match=f"{OTHER}.*wrong size"):
        correct(store, masks=edits)
    assert contents(store) == before


def test_pictures_of_a_photograph_since_replaced_correct_nothing(run, photos, store, tmp_path):
    run()
    rd.export(store, masks=tmp_path / "old", progress=False)
    shutil.copy(photos / OTHER, photos / ONE)
    run()
    assert not correct(store, masks=tmp_path / "old").changed
    with (tmp_path / f"old/{ONE}.png").open("ab") as touched:
        touched.write(b" ")
    with pytest.raises(rd.UsageError, match="drawn for another photograph"):
        correct(store, masks=tmp_path / "old")


def test_decisions_reach_the_grade_and_a_blank_decides_nothing(run, store):
    run()
    automatic = column(store, "quality_grade")

    def decide(**cells):
        return correct(store, table=pd.DataFrame({"id": [ONE, OTHER, "nobody"]} | cells))

    done = decide(reviewed=["Reject", "accept", "reject"])
    assert (done.decisions, done.unmatched, done.exit_status) == (2, ["nobody"], 3)
    assert decide(reviewed=[None, "", ""], quality_grade=[automatic[ONE], "", ""]).decisions == 0
    run()
    grades = column(store, "quality_grade")
    assert grades[ONE] == "reject" != grades[OTHER]
    with pytest.raises(rd.UsageError, match="'maybe'"):
        decide(reviewed=["undo", "maybe", ""])
    decide(reviewed=["undo", "undo", ""])
    assert column(store, "quality_grade") == automatic


def test_a_correction_that_is_killed_at_any_write_finishes(run, photos, store, tmp_path):
    run()
    edits = edited_mask(store, ONE, tmp_path / "edits")
    for id_ in (OTHER, "patient-0002.png"):
        Image.fromarray(picture(edits)).save(edits / f"{id_}.png")
    given = {"masks": edits, "table": pd.DataFrame({"id": [ONE], "reviewed": ["accept"]})}
    finished = []
    for copy in killed_at_each_write(store, lambda copy: correct(copy, **given), at_least=20):
        assert rd.verify(copy, workers=1, progress=False).sound
        correct(copy, **given)
        finished.append(contents(copy))
    correct(store, **given)
    assert all(rows == contents(store) for rows in finished)
