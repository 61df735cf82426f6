"""The table follows its manifests."""

import shutil

import pandas as pd
import pytest

import retina_dask as rd
from tests.running import column
from tests.runs.crashes import every_byte


@pytest.fixture
def listed(run, photos):
    def write(*lines):
        (photos / "list.csv").write_text("\n".join(lines) + "\n")
        return run(photos / "list.csv")

    return write


def test_columns_pass_through_and_follow_edits(listed, store):
    heading = "id,path,age,status,camera"
    listed(heading, "007,patient-0000.png,61,case,Topcon")
    rows = ("007,patient-0000.png,62.5,case,,Leeds", "008,patient-0001.png,n/a,control,Canon,York")
    assert listed(f"{heading},site", *rows) == ["patient-0001.png"]
    table = rd.open_table(store)[["id", "status", "age", "manifest_status", "camera", "site"]]
    assert table.astype(object).where(table.notna(), None).values.tolist() == [
        ["007", "ok", 62.5, "case", None, "Leeds"],
        ["008", "ok", None, "control", "Canon", "York"],
    ]
    groups = rd.open_results(store).groupby("site")
    assert {site: group["image"].item() for site, group in groups} == {
        "Leeds": "007",
        "York": "008",
    }


def test_a_blanked_side_and_a_dropped_column_go(listed, store):
    listed("path,laterality,name", "patient-0000.png,L,Quentin", "patient-0001.png,R,Ursula")
    assert list(column(store, "laterality_source").values()) == ["manifest"] * 2
    listed("path,laterality", "patient-0000.png,")
    assert column(store, "laterality_source")["patient-0000.png"] != "manifest"
    assert "name" not in rd.open_table(store)
    assert not any(name in every_byte(store) for name in (b"Quentin", b"Ursula"))


def test_another_manifests_rows_keep_their_columns(listed, run, photos, store):
    listed("path,age", "patient-0000.png,61")
    (photos / "other.csv").write_text("path,site\npatient-0001.png,York\n")
    run(photos / "other.csv")
    assert list(column(store, "age").values()) == [61, None]


def test_a_new_list_under_an_old_name_takes_nothing_from_the_old_rows(listed, store):
    listed("path,age", "patient-0000.png,61", "absent.png,62")
    listed("path,site", "patient-0001.png,York")
    assert list(column(store, "age").values()) == [61, 62, None]


def test_a_pixel_size_is_followed_offline_and_outlives_a_folder_run(listed, run, photos, store):
    def width():
        return column(store, "vessel_length_um")["patient-0000.png"]

    listed("path,pixel_spacing_um", "patient-0000.png,50")
    first = width()
    away = shutil.move(photos / "patient-0000.png", photos.parent)
    listed("path,pixel_spacing_um", "patient-0000.png,100")
    assert width() == pytest.approx(2 * first)
    shutil.move(away, photos)
    run(photos)
    assert width() == pytest.approx(2 * first)


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        ([1, 2], "text", ["[1, 2]", "text"]),
        ("text", [1, 2], ["text", "[1, 2]"]),
        (2**62 + 1, 0.5, [str(2**62 + 1), "0.5"]),
        (3, 0.5, [3, 0.5]),
        ("007", 8, ["007", "8"]),
    ],
)
def test_a_column_that_changes_type_changes_no_value(run, photos, store, first, second, both):
    for number, value in enumerate([first, second]):
        frame = pd.DataFrame({"path": [f"patient-000{number}.png"], "value": [value]})
        frame.to_parquet(photos / f"{number}.parquet")
        run(photos / f"{number}.parquet")
    assert list(column(store, "value").values()) == both
