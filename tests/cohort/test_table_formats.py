import csv
import datetime
import decimal
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import retina_dask as rd
from retina_dask.cohort import table_formats
from retina_dask.store.columns import COLUMNS
from tests.cohort.stores import store_of

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "-1\n=2", "\uff1d1"]
PLAIN = ["-1.5", "+3", "-1e-5", "-", "007", "a=b", 'say "é",\nnext', "<r><f>1</f></r>", "{=1}"]
TYPES = {
    "list": ([["=a", "b"], None], '["=a", "b"]'),
    "record": ([{"a": 1}, None], '{"a": 1}'),
    "bytes": ([b"\xff\x00", None], "ff00"),
    "long": (pa.array(["x", None], pa.large_string()), "x"),
    "decimal": ([decimal.Decimal("-1.50"), None], "-1.50"),
    "big": ([2**60 + 1, None], str(2**60 + 1)),
    "date": ([datetime.date(2020, 1, 2), None], "2020-01-02"),
    "truth": ([True, None], "true"),
    "nothing": ([None, None], ""),
}


def rows_of(path):
    if path.suffix == ".xlsx":
        cells = list(openpyxl.load_workbook(path).worksheets[0].iter_rows())
        assert not any(cell.data_type == "f" for row in cells for cell in row)
        return [{h.value: c.value for h, c in zip(cells[0], row, strict=True)} for row in cells[1:]]
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_text_stays_text(tmp_path):
    store = store_of(tmp_path / "store", {"=name": FORMULAS + PLAIN, "avr": [-1.5] * 18})
    for name in ("a.csv", "b.parquet", "c.xlsx"):
        rd.export(store, table=tmp_path / name, progress=False)
    found = [(row["'=name"], row["avr"]) for row in rows_of(tmp_path / "a.csv")]
    assert found == [(text, "-1.5") for text in [f"'{text}" for text in FORMULAS] + PLAIN]
    assert rows_of(tmp_path / "a.dictionary.csv")[-1]["column"] == "'=name"
    assert pq.read_table(tmp_path / "b.parquet")["=name"].to_pylist() == FORMULAS + PLAIN
    unescape = openpyxl.utils.escape.unescape
    found = [(unescape(row["=name"]), row["avr"]) for row in rows_of(tmp_path / "c.xlsx")]
    assert found == [(text, -1.5) for text in FORMULAS + PLAIN]


def test_every_type_is_written_and_nulls_are_empty(tmp_path):
    columns = {name: values for name, (values, _) in TYPES.items()}
    store = store_of(tmp_path / "store", columns | {"person": ["a", "b"]})
    texts = {name: text for name, (_, text) in TYPES.items()}
    cells = texts | {"date": datetime.datetime(2020, 1, 2), "truth": True, "nothing": None}
    for per in ("image", "person"):
        for name, filled, empty in (("t.csv", texts, ""), ("t.xlsx", cells, None)):
            rd.export(store, table=tmp_path / name, per=per, progress=False)
            first, second = ({n: row[n] for n in TYPES} for row in rows_of(tmp_path / name))
            assert (first, second) == (filled, dict.fromkeys(TYPES, empty))


def test_a_table_comes_with_its_dictionary_and_its_provenance(tmp_path):
    store = store_of(tmp_path / "store", {"avr": [0.6, 0.7], "usable": ["yes", "no"]})
    rd.export(store, table=tmp_path / "t.parquet", where="avr > 0.65", progress=False)
    file = pq.ParquetFile(tmp_path / "t.parquet")
    table, stored = file.read(), store.table.read()[1:]
    assert table.select(stored.column_names[:-1]).equals(stored.drop_columns("usable"))
    assert table.select(["usable", "manifest_usable"]).to_pylist() == [
        {"usable": True, "manifest_usable": "no"}
    ]
    described = rows_of(tmp_path / "t.dictionary.csv")
    assert [entry["column"] for entry in described] == table.column_names
    for entry, column in zip(described, COLUMNS, strict=False):
        assert (entry["unit"], entry["meaning"]) == (column.unit, column.meaning)
        assert (float(entry["icc"]) if entry["icc"] else None) == column.icc
    inside = json.loads(file.metadata.metadata[b"retina_dask"])
    assert inside["selection"] == {"where": "avr > 0.65", "per": "image", "among": 2}
    assert inside.items() < json.loads((tmp_path / "t.parquet.provenance.json").read_text()).items()


def test_a_table_too_long_for_a_sheet_is_refused_before_any_other_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(table_formats, "SHEET_ROWS", 200)
    store = store_of(tmp_path / "store", {"segment_count": [150, 150]})
    with pytest.raises(rd.UsageError, match="a sheet holds 200 rows"):
        rd.export(store, table=tmp_path / "t.xlsx", segments=tmp_path / "s.xlsx")
    with pytest.raises(rd.UsageError, match=r"\.parquet, \.csv or \.xlsx"):
        rd.export(store, table=tmp_path / "t.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
