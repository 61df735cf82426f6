import shutil

import pandas as pd
import pytest

import retina_dask as rd
from tests.running import column, contents
from tests.runs.crashes import killed_at_each_write
from tests.runs.edits import edited_mask
from tests.runs.test_stages import forbid_segmenting


def merge(stores, output):
    return rd.merge(stores, output, workers=1, progress=False)


@pytest.fixture
def sites(run, photos, tmp_path):
    """Two stores that share one photograph. Person b has withdrawn, but only the first knows."""
    lists = {"north": ("0,a,61", "1,b,62", "2,c,63"), "south": ("2,c,old", "3,b,old", "4,d,young")}
    for name, rows in lists.items():
        lines = [f"patient-000{row[0]}.png{row[1:]}" for row in rows]
        (photos / f"{name}.csv").write_text("\n".join(["path,person,age", *lines]))
        run(photos / f"{name}.csv", tmp_path / name, batch_size=len(name) - 3 + (name == "south"))
    north, south = tmp_path / "north", tmp_path / "south"
    rd.remove(north, person="b")
    rd.correct(south, masks=edited_mask(south, "patient-0004.png", tmp_path / "edits"))
    rd.correct(south, table=pd.DataFrame({"id": ["patient-0004.png"], "reviewed": ["reject"]}))
    return [north, south]


def test_stores_join_with_their_removals_and_corrections(sites, run, photos, store, monkeypatch):
    forbid_segmenting(monkeypatch)
    assert merge(sites, store).left_out == 1
    expected = [*contents(sites[0]), contents(sites[1])[2]]
    assert contents(store) == [row | {"age": str(row["age"])} for row in expected]
    assert (expected[2]["corrected"], expected[2]["reviewed"]) == ("mask", "reject")
    assert rd.verify(store).sound
    assert run(photos / "south.csv", model=None) == []
    assert "b" not in column(store, "person").values()


def test_a_merge_that_is_killed_at_any_write_finishes(sites, store, tmp_path):
    merge(sites, tmp_path / "whole")
    whole = contents(tmp_path / "whole")
    for copy in killed_at_each_write(store, lambda copy: merge(sites, copy), at_least=20):
        if (copy / "table/zarr.json").exists():
            assert rd.verify(copy, workers=1, progress=False).sound
        merge(sites, copy)
        assert contents(copy) == whole


def test_clashing_ids_and_models_are_refused_by_name(run, photos, store, tmp_path):
    first, second, third = (tmp_path / name for name in "abc")
    run(photos / "patient-0000.png", first)
    run(photos / "patient-0002.png", third, model="salem")
    shutil.copy(photos / "patient-0001.png", photos / "patient-0000.png")
    run(photos / "patient-0000.png", second)
    with pytest.raises(rd.UsageError, match=r"different photographs under the ids patient-0000"):
        merge([first, second], store)
    with pytest.raises(rd.UsageError, match=r"model salem \w+, not salem"):
        merge([first, third], store)
    assert not store.exists()
