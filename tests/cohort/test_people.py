"""The rule, and the tables and figures that follow from it, against pandas."""

import json

import numpy as np
import pandas as pd
import pytest

import retina_dask as rd
from benchmarks.synthetic import ICC, synthetic_store
from retina_dask.cohort import scanning
from retina_dask.cohort.duplicates import duplicate_changes
from retina_dask.cohort.rule import FLOW_COLUMNS, count_flow
from retina_dask.evaluation.repeatability import Sums
from retina_dask.runs.archive import finish
from retina_dask.store.writer import open_writer
from tests.cohort.stores import store_of

EYE = ["person", "visit", "laterality"]
BY_HAND = pd.DataFrame(
    [
        ("a", None, "L", "ok", "good", None, 1.0, 50, 14),
        ("a", None, "L", "ok", "usable", None, 3.0, 50, 14),
        ("a", None, "R", "ok", "good", None, 6.0, None, 16),
        ("a", None, "R", "ok", "good", None, None, 50, 16),
        ("a", None, "R", "ok", "reject", None, 99.0, 50, 16),
        ("a", None, "R", "ok", "good", "2.png", 6.0, 50, 16),
        ("a", None, None, "ok", "good", None, 99.0, 50, 99),
        ("a", "2", "L", "ok", "good", None, 7.0, 52, 15),
        ("007", None, None, "ok", None, None, 8.0, 60, 12),
        ("gone", None, "L", "failed", None, None, None, 70, 12),
        ("gone", None, "R", "pending", None, None, None, 70, 12),
        (None, None, "R", "ok", "good", None, 99.0, 80, 12),
    ],
    columns=[*EYE, "status", "quality_grade", "duplicate_of", "avr", "age", "pressure"],
)


def exported(store, folder, **options):
    rd.export(store, table=folder / "t.parquet", progress=False, overwrite=True, **options)
    return pd.read_parquet(folder / "t.parquet")


def plain(frame, *columns):
    return frame[list(columns)].astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("by_hand") / "store", BY_HAND)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    place = tmp_path_factory.mktemp("drawn") / "store"
    return synthetic_store(place, 1200, shuffled=True, block_rows=400)


def test_eyes_and_people_follow_the_stated_rule(by_hand, tmp_path):
    counts = "photographs", "photographs_left_out", "avr", "age", "pressure"
    assert plain(exported(by_hand, tmp_path, per="eye"), *EYE, *counts, "ids") == [
        ["007", None, None, 1, 0, 8, 60, 12, "8.png"],
        ["a", "2", "L", 1, 0, 7, 52, 15, "7.png"],
        ["a", None, "L", 2, 0, 2, 50, 14, "0.png;1.png"],
        ["a", None, "R", 2, 2, 6, 50, 16, "2.png;3.png"],
    ]
    assert plain(exported(by_hand, tmp_path, per="person"), *EYE[:2], "eyes", *counts) == [
        ["007", None, 1, 1, 0, 8, 60, 12],
        ["a", "2", 1, 1, 0, 7, 52, 15],
        ["a", None, 2, 4, 3, 4, 50, None],
    ]
    left = exported(by_hand, tmp_path, per="person", where="laterality == 'L' and avr < 5")
    assert plain(left, "person", "eyes", "avr") == [["a", 1, 2]]
    assert exported(by_hand, tmp_path, per="person", where="age > 100").empty
    with pytest.raises(rd.UsageError, match="whose each photograph is"):
        exported(by_hand, tmp_path, per="eye", where="age == 80")


def test_the_counts_add_up_and_reach_the_methods_paragraph(by_hand):
    flow = count_flow(by_hand.table.read(list(FLOW_COLUMNS)))
    assert list(flow.to_dict().values()) == [12, 1, 1, 1, 1, 8, 1, 1, 6, 3, 2, 4, 3]
    text = str(rd.cite(by_hand))
    assert (
        "Of 12 photographs, 1 could not be processed, 1 had yet to be processed, 1 duplicated "
        "another and 1 had too low a quality, leaving 8 usable."
    ) in text
    assert "6 photographs of 3 eyes of 2 participants at 3 visits" in text
    assert "Knudtson" not in text
    chosen = json.loads(json.dumps(rd.cite(by_hand, where="age == 60").to_dict()))
    assert "held 12 photographs, of which 1 met the condition age == 60" in chosen["text"]


def test_a_table_gives_the_same_people_whole_shuffled_and_on_a_cluster(
    drawn, tmp_path, monkeypatch
):
    whole, repeats = exported(drawn, tmp_path, per="person"), rd.repeatability(drawn)
    rows = exported(drawn, tmp_path).query("usable")
    eyes = rows.groupby(EYE)[["crae", "junction_count", "age"]].mean()
    expected = eyes.groupby(EYE[:2]).mean().reset_index()
    pd.testing.assert_frame_equal(whole[list(expected)], expected, check_dtype=False)

    monkeypatch.setattr(scanning, "SHARE_ROWS", 400)
    pd.testing.assert_frame_equal(exported(drawn, tmp_path, per="person"), whole, check_exact=True)
    assert rd.repeatability(drawn).usable["avr"] == pytest.approx(repeats.usable["avr"])
    with rd.local_cluster(1) as client:
        found = exported(drawn, tmp_path, per="person")
        done = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))
    assert any("shuffle" in name for name in done)
    pd.testing.assert_frame_equal(found, whole, check_exact=True)


def test_repeatability_is_of_one_eye_at_one_visit_without_copies(drawn, by_hand):
    found, rows = rd.repeatability(drawn), rd.open_table(drawn.url)
    every = rows[(rows["status"] == "ok") & rows["duplicate_of"].isna()]
    for some, figures in (
        (every, found.all),
        (every.query("quality_grade != 'reject'"), found.usable),
    ):
        expected = Sums.of_values(some["crae"], some.groupby(EYE).ngroup()).repeatability()
        assert figures["crae"] == pytest.approx(expected)
    assert found.usable["crae"].icc == pytest.approx(ICC, abs=0.03)
    assert found.all["crae"].icc < found.usable["crae"].icc
    assert f"{found.usable['crae'].icc:.3f}" in str(found)
    assert rd.repeatability(by_hand, where="laterality == 'L'").eyes == 1
    few = json.loads(json.dumps(rd.repeatability(by_hand).to_dict(), allow_nan=False))
    assert (few["eyes"], list(few["measures"])) == (2, ["avr"])
    assert (few["measures"]["avr"]["within_sd"], few["measures"]["avr"]["icc"]) == (2**0.5, None)


def test_an_outlier_is_judged_within_its_site(tmp_path):
    spread = np.linspace(-0.01, 0.01, 30)
    columns = {
        "avr": [*(0.6 + spread), *(0.8 + spread), 0.8, 0.6, 9.0, 0.6],
        "vessel_density": [*(0.1 + spread), *(0.1 + spread), 0.3, 0.1, 0.1, None],
        "Site": [*"a" * 30, *"b" * 30, "a", "b", "small", "a"],
    }
    store = store_of(tmp_path / "sites", columns)
    found = plain(exported(store, tmp_path), "outliers")
    assert found == [[""]] * 60 + [["avr;vessel_density"], ["avr"], [None], [""]]
    assert exported(store, tmp_path, where="'avr' in outliers")["id"].tolist() == [
        "60.png",
        "61.png",
    ]
    del columns["Site"]
    found = exported(store_of(tmp_path / "one", columns), tmp_path)["outliers"]
    assert found.tolist()[60:] == ["vessel_density", "", "avr", ""]


def test_each_copy_points_to_the_earliest_of_its_group(tmp_path):
    a, b, c = (np.random.default_rng(seed).bytes(64) for seed in range(3))
    columns = {
        "status": ["failed", *["ok"] * 7],
        "checksum": [*"1123345", "6"],
        "fingerprint": [None, a, b, None, a, c, c, None],
        "quality_flags": [*[""] * 5, "not_fundus", "not_fundus", None],
        "duplicate_of": [*[None] * 7, "2.png"],
    }
    with open_writer(store_of(tmp_path / "store", columns).url) as writer:
        writer.commit(duplicates_due=True)
        finish(writer)
    found = writer.store.table.read()["duplicate_of"].to_pylist()
    assert found == [None, None, None, "1.png", "1.png", None, None, None]
    assert not duplicate_changes(writer.store)
