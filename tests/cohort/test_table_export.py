import csv
import datetime
import decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.cohort.table_export import dictionary, write_blocks
from retina_dask.measures.columns import SEGMENT_COLUMNS
from retina_dask.store.columns import COLUMNS
from retina_dask.store.reader import Store
from retina_dask.verbs.export import export
from retina_dask.verbs.measure import measure
from tests.views.archive import draw_archive, segmented, write_manifest


def write(table, path):
    write_blocks([table], table.schema, dictionary(table.schema, []), path)


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return draw_archive(tmp_path_factory.mktemp("archive"), 3)


@pytest.fixture(scope="module")
def store(manifest):
    return segmented(manifest, manifest.with_name("store"))


def test_formulas_stay_text_in_csv_and_everything_else_is_unchanged(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-1\n=2", "\uff1d1"]
    plain = ["-1.5", "+3", "-1e-5", "-", "007", "a=b", 'say "é",\nnext', ""]
    table = pa.table({"=name": formulas + plain, "number": [-1.5] * len(formulas + plain)})
    write(table, tmp_path / "t.csv")
    header, *rows = cells(tmp_path / "t.csv")
    assert header == ["'=name", "number"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in formulas] + plain]
    assert cells(tmp_path / "t.dictionary.csv")[1][0] == "'=name"
    write(table, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").equals(table)


def test_csv_takes_every_type_and_nulls_are_empty(tmp_path):
    columns = {
        "list": ([["=a", "b"], None], '["=a", "b"]'),
        "record": ([{"a": 1}, None], '{"a": 1}'),
        "bytes": ([b"\xff\x00", None], "ff00"),
        "category": (pa.array(["=x", None]).dictionary_encode(), "'=x"),
        "long": (pa.array(["@x", None], pa.large_string()), "'@x"),
        "date": ([datetime.date(2020, 1, 2), None], "2020-01-02"),
        "decimal": ([decimal.Decimal("-1.50"), None], "-1.50"),
        "big": ([2**60 + 1, None], str(2**60 + 1)),
        "truth": ([True, None], "true"),
        "nothing": ([None, None], ""),
    }
    write(pa.table({name: pair[0] for name, pair in columns.items()}), tmp_path / "t.csv")
    assert cells(tmp_path / "t.csv")[1] == [text for _, text in columns.values()]
    assert (tmp_path / "t.csv").read_text().splitlines()[2] == "," * (len(columns) - 1)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_blocks_are_streamed_and_a_failure_keeps_the_earlier_file(tmp_path, name):
    block = pa.table({"x": range(50_000)})
    write(block, tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def failing():
        yield block
        assert sum(path.stat().st_size for path in tmp_path.glob("*.partial")) > 50_000
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        write_blocks(failing(), block.schema, dictionary(block.schema, []), tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_unknown_format_and_a_manifest_are_refused(store, manifest, tmp_path):
    with pytest.raises(UsageError, match=r"\.parquet or \.csv"):
        export(store, table=tmp_path / "t.xlsx")
    (tmp_path / "sheet.csv").write_text("Study 4\r\nID;Path\r\n1;a.jpg\r\n")
    for precious in (manifest, tmp_path / "sheet.csv"):
        before = precious.read_bytes()
        with pytest.raises(UsageError, match="not an earlier export"):
            export(store, table=precious)
        assert precious.read_bytes() == before


def test_both_formats_hold_the_stores_table_and_its_dictionary(store, tmp_path):
    for name in ("t.parquet", "t.csv", "t.csv"):
        export(store, table=tmp_path / name, progress=False)
    table = Store.open(store).table.read()
    assert pq.read_table(tmp_path / "t.parquet").equals(table)
    text = pd.read_csv(tmp_path / "t.csv", dtype={"id": str})
    assert text["id"].tolist()[2::2] == ["002", "'=1+1"]
    pd.testing.assert_series_equal(text["calibre_mean"], table.to_pandas()["calibre_mean"])
    assert text["site"].tolist() == table["site"].to_pylist()
    described = pd.read_csv(tmp_path / "t.dictionary.csv", keep_default_na=False)
    assert described["column"].tolist() == table.column_names
    declared = [[c.name, c.dtype, c.unit, c.meaning, c.formula] for c in COLUMNS]
    assert described.to_numpy().tolist()[: len(COLUMNS)] == declared


@pytest.mark.parametrize("verb", ["segment", "measure"])
def test_segments_add_up_to_each_images_row(store, manifest, tmp_path, verb):
    if verb == "measure":
        rows = [{"id": n, "path": manifest.with_name(f"{n % 3}-label.png")} for n in range(20)]
        store = tmp_path / "store"
        measure(write_manifest(tmp_path / "masks.csv", rows), store, workers=1, progress=False)
    export(store, segments=tmp_path / "s.parquet", workers=2, progress=False)
    segments = pd.read_parquet(tmp_path / "s.parquet")
    assert list(segments) == ["id", *(column.name for column in SEGMENT_COLUMNS)]
    images = Store.open(store).table.read().to_pandas().query("status == 'ok'")
    lengths = segments.groupby("id", sort=False)["length"]
    assert list(lengths.groups) == images["id"].tolist()
    assert lengths.size().tolist() == images["segment_count"].tolist()
    assert lengths.sum().tolist() == pytest.approx(images["vessel_length"].tolist())
