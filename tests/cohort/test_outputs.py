"""Only what this store wrote, and nobody has touched, is replaced."""

import io
import stat

import pandas as pd
import pyarrow.csv as pcsv
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure
from PIL import Image

import retina_dask as rd
from retina_dask.cohort.outputs import write_output
from retina_dask.cohort.table_files import TableFiles
from retina_dask.cohort.table_formats import Content
from retina_dask.store import exports
from retina_dask.store.exports import exports_holding, forget
from tests.cohort.stores import store_of


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    (folder / "list.csv").write_text("path\n0.png\n")
    columns = {"person": ["P12", "P7"], "avr": [0.6, 0.7], "origin": [f"{folder}/list.csv"] * 2}
    return [store_of(folder / name, columns) for name in "ab"]


@pytest.fixture
def store(stores):
    return stores[0]


def export(store, table, **options):
    return rd.export(store, table=table, progress=False, **options)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def add_column(path):
    pd.read_csv(path).copy().assign(note="checked").to_csv(path, index=False)


def change_cell(path):
    path.write_text(path.read_text().replace("0.6", "0.5"))


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("t.csv", add_column),
        ("t.csv", change_cell),
        ("t.dictionary.csv", add_column),
        ("t.csv.provenance.json", lambda path: path.write_text("{}")),
    ],
)
def test_an_edited_table_is_refused_before_anything_is_written(store, tmp_path, name, edit):
    export(store, tmp_path / "t.csv")
    export(store, tmp_path / "t.csv")
    fresh = snapshot(tmp_path)
    edit(tmp_path / name)
    edited = snapshot(tmp_path)
    with pytest.raises(rd.UsageError, match="--overwrite"):
        export(store, tmp_path / "t.csv", where="avr > 0.65")
    assert snapshot(tmp_path) == edited != fresh
    export(store, tmp_path / "t.csv", overwrite=True)
    assert snapshot(tmp_path) == fresh


def test_other_peoples_files_are_refused(stores, tmp_path):
    (tmp_path / "x.dictionary.csv").write_text("column,meaning\nid,mine\n")
    with pytest.raises(rd.UsageError, match=r"x\.dictionary\.csv exists"):
        export(stores[0], tmp_path / "x.parquet")
    export(stores[1], tmp_path / "t.xlsx")
    with pytest.raises(rd.UsageError, match="another store"):
        export(stores[0], tmp_path / "t.xlsx")
    (tmp_path / "t.xlsx").unlink()
    export(stores[0], tmp_path / "t.xlsx")
    with pytest.raises(rd.UsageError, match="is an input"):
        export(stores[0], f"{stores[0].url}/../list.csv", overwrite=True)


def test_each_table_has_its_own_dictionary(store, tmp_path):
    for _ in range(2):
        export(store, tmp_path / "c.csv")
        export(store, tmp_path / "c.parquet", per="person")
    assert len(snapshot(tmp_path)) == 6
    for table, described in (
        (pd.read_csv(tmp_path / "c.csv"), "c.dictionary.csv"),
        (pd.read_parquet(tmp_path / "c.parquet"), "c.parquet.dictionary.csv"),
    ):
        assert pd.read_csv(tmp_path / described)["column"].tolist() == list(table)


def test_a_private_table_stays_private_and_whole_if_writing_fails(store, tmp_path):
    (tmp_path / "t.csv").touch(0o600)
    export(store, tmp_path / "t.csv")
    export(store, tmp_path / "t.csv")
    before, rows = snapshot(tmp_path), store.table.read()

    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}

    def failing():
        yield rows
        assert modes() == {0o600} and list(tmp_path.glob("*.partial"))
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        files = TableFiles.check(store, tmp_path / "t.csv", False, ())
        files.write(Content(rows.schema, failing(), rows, {}), "table", [])
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("kind", ["html", "png", "svg", "jpg"])
def test_a_single_file_is_stamped_and_still_opens(stores, tmp_path, kind):
    path, data = tmp_path / f"index.{kind}", io.BytesIO(b"<html></html>")
    if kind != "html":
        Figure((1, 1)).savefig(data, format=kind)
    for _ in range(2):
        write_output(stores[0], path, data.getvalue())
    if kind in ("png", "jpg"):
        assert Image.open(path).tobytes() == Image.open(data).tobytes()
        Image.open(path).verify()
    with pytest.raises(rd.UsageError, match="another store"):
        write_output(stores[1], path, b"")
    for edited in (b" " + path.read_bytes(), path.read_bytes() + b"\n", b"<html>mine</html>"):
        path.write_bytes(edited)
        with pytest.raises(rd.UsageError, match="--overwrite"):
            write_output(stores[0], path, b"")


@pytest.mark.parametrize(("name", "write"), [("csv", pcsv.write_csv), ("parquet", pq.write_table)])
def test_the_first_releases_table_is_kept_beside_the_new_one(store, tmp_path, name, write):
    path, old = tmp_path / f"t.{name}", store.table.read(["id", "path", "status", "reason", "avr"])
    write(old.append_column("note", old["id"]), path)
    with pytest.raises(rd.UsageError, match="--overwrite"):
        export(store, path)
    write(old, path)
    before = path.read_bytes()
    assert export(store, path).set_aside == [tmp_path / f"t.0.1.0.{name}"]
    assert (tmp_path / f"t.0.1.0.{name}").read_bytes() == before != path.read_bytes()


def test_the_ledger_knows_where_rows_went_and_names_nobody(tmp_path, monkeypatch):
    store = store_of(tmp_path / "store", {"person": ["P12", "P7", "P9"]})

    def holding(row):
        return [one.path.rpartition("/")[2] for one in exports_holding(store, [row])]

    export(store, tmp_path / "all.csv")
    export(store, tmp_path / "P12 and others.csv", where="person != 'P9'")
    export(store, tmp_path / "P123.csv", per="person", where="person == 'P9'")
    export(store, tmp_path / "deleted.csv")
    (tmp_path / "deleted.csv").unlink()
    assert (holding(0), holding(2)) == (["P12 and others.csv", "all.csv"], ["P123.csv", "all.csv"])
    export(store, tmp_path / "all.csv", where="person != 'P12'")
    forget(store, ["p12"])
    assert holding(0) == ["P12 and others.csv"]
    ledger = b"".join(snapshot(tmp_path / "store/table/exports").values())
    assert b"P12 " not in ledger and b"P9" not in ledger and b"P123" in ledger

    def read_only(*_):
        raise PermissionError

    monkeypatch.setattr(exports, "write_whole", read_only)
    for _ in range(2):
        export(store, tmp_path / "unrecorded.csv")
    assert "unrecorded.csv" not in holding(0)
