from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.inputs.decisions import read_people, read_table
from tests.inputs.files import PNG, listed, make, save_workbook, values

CLEAN = 'id,path,Site,note\n007,a/1.png,NA,"x, y"\n1.10,a/2.png,010,\n'
SPREADSHEETS = {
    "clean": CLEAN,
    "semicolons": "id;path;Site;note\n007;a/1.png;NA;x, y\n1.10;a/2.png;010;\n",
    "tabs": "id\tpath\tSite\tnote\n007\ta/1.png\tNA\tx, y\n1.10\ta/2.png\t010\n",
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Macintosh": CLEAN.replace("\n", "\r"),
    "headings": CLEAN.replace("id,path,Site", ' ID , "Path", Site '),
    "title and blank rows": "sep=,\nStudy 7: path list,,,\n,,,\n"
    + CLEAN.replace("\n", "\n\n,,,\n"),
    "backslashes": CLEAN.replace("a/", ".\\a\\"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "units and totals": CLEAN.replace("note\n", "note\n,,(code),[text]\n") + "Total,,10,\n",
    "padded paths": CLEAN.replace(".png", ".png "),
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_manifests_as_spreadsheets_save_them(tmp_path, name):
    make(tmp_path, "a/1.png")
    (tmp_path / "m.csv").write_bytes(SPREADSHEETS[name].encode())
    listing = listed(tmp_path / "m.csv")
    assert listing.table.select(
        ["id", "path", "file_size"]
    ).to_pydict() | listing.own.to_pydict() == {
        "id": ["007", "1.10"],
        "path": [f"{tmp_path}/a/1.png", f"{tmp_path}/a/2.png"],
        "file_size": [len(PNG), None],
        "Site": ["NA", "010"],
        "note": ["x, y", None],
    }


@pytest.mark.parametrize(
    "content, message",
    [
        (b"Title\nid,path\n7,a.png\n\n8,b.png\n7,c.png\n", "'7' in rows 3, 6"),
        (b"path\na.png\n./a.png\n", "'a.png' in rows 2, 3"),
        (b"file,id\na.png,1\n", "no column is called `path`"),
        (b"", "no column is called `path`"),
        (b"path\n", "has no rows"),
        (b"path,Path\na.png,b.png\n", "two columns"),
        (b"path,id\na, b.png,1\n", "row 2 has 3 cells"),
        (b'path,note\na.png,"open\nb.png,x\n', "row 2 .* quote"),
        (b"path,laterality\na.png,L\nb.png,1\n", "row 3 .* laterality '1'"),
        (b"path,pixel_spacing_um\na.png,0.0065\n", "row 2 .* micrometres"),
        (b"path,disc_x\na.png,left\n", "row 2 .* plain number"),
        (b'path,disc_x\na.png,"1,234"\n', "row 2 .* thousands"),
        (b"path,person\na.png,1.23457E+11\n", "row 2 .* rounded"),
        (b"PAR1 cut short", "cannot read"),
    ],
)
def test_manifests_that_cannot_be_used_say_why(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        listed(tmp_path / "m.csv")


def test_manifest_paths_and_default_ids(tmp_path):
    rows = ["path,label,file_size", "../a.png,l\\a.png,1", f"{tmp_path}/lists/b.png,,2", ",,3"]
    make(tmp_path, "lists/m.csv", content="\n".join(rows).encode())
    table = (listing := listed(tmp_path / "lists/m.csv")).table
    assert table["id"].to_pylist() == ["a.png", "b.png", "row 4"]
    assert table["path"].to_pylist() == [f"{tmp_path}/a.png", f"{tmp_path}/lists/b.png", ""]
    assert table["label_path"].to_pylist() == [f"{tmp_path}/lists/l/a.png", None, None]
    assert listing.own["file_size"].to_pylist() == [1, 2, 3]


def test_the_pixel_size_is_found_under_any_spelling(tmp_path):
    make(tmp_path, "m.csv", content=b"path,Pixel Spacing UM\na.png,6.5\n")
    assert listed(tmp_path / "m.csv").table["stated_pixel_spacing_um"].to_pylist() == [6.5]


def test_parquet_keeps_its_types(tmp_path):
    own = {"age": pa.array([61, None], pa.int16()), "seen": pa.array([1, 2], pa.date32())}
    columns = {"ID": [7, 8], "Path": pa.array(["a.png", "a.png"]).dictionary_encode(), **own}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "m.parquet")
    listing = listed(tmp_path / "m.parquet")
    assert listing.table["id"].to_pylist() == ["7", "8"]
    assert listing.own == pa.table(own)


def test_manifests_beside_other_inputs(tmp_path):
    make(tmp_path, "a.png", "b.png")
    make(tmp_path, "m.csv", content=b"id,path,site\none,a.png,x\nagain,a.png,y\n")
    make(tmp_path, "n.csv", content=b"id,path\none,b.png\n")
    listing = listed(tmp_path, tmp_path / "m.csv")
    assert listing.table["id"].to_pylist() == ["one", "again", "b.png"]
    assert listing.own["site"].to_pylist() == ["x", "y", None]
    with pytest.raises(UsageError, match="duplicate id 'one'"):
        listed(tmp_path / "m.csv", tmp_path / "n.csv")


def manifest(folder, text, **options):
    make(folder, "m.csv", content=text.encode())
    return listed(folder / "m.csv", **options)


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx", "DataFrame"])
def test_every_form_of_a_manifest_gives_the_same(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    make(tmp_path, "é.png")
    header = ["ID", "Path", "Person", "LATERALITY", "Disc X", "age", "site"]
    rows = [
        ["007", "é.png", 1001, "OD", 20.5, 61, "Zürich"],
        ["8", "b", None, "left", "n/a", 7, None],
    ]
    frame = pd.DataFrame(rows, columns=header)
    source = frame.assign(Path=frame["Path"].map(Path)).set_index("ID")
    if form == "xlsx":
        save_workbook(source := "m.xlsx", notes=[["Read me"]], data=[["Study"], [], header, *rows])
    elif form != "DataFrame":
        frame.to_csv(source := "m.csv", index=False, encoding=form)
    listing = listed(source)
    names = ["id", "file_size", "stated_person", "stated_laterality", "stated_disc_x"]
    assert [values(listing, name) for name in names] == [
        *(["007", "8"], [len(PNG), None], ["1001", None], ["R", "L"], [20.5, None])
    ]
    assert listing.own.to_pydict() == {"age": [61, 7], "site": ["Zürich", None]}


def test_a_workbooks_dates_merged_cells_and_sheets(tmp_path):
    rows = [["path", "seen"], ["a.png", date(2020, 2, 1)], ["b.png"]]
    save_workbook(tmp_path / "m.xlsx", merged="B2:B3", one=rows)
    assert listed(tmp_path / "m.xlsx").own.to_pydict() == {"seen": ["2020-02-01"] * 2}
    save_workbook(tmp_path / "m.xlsx", one=rows, two=rows)
    with pytest.raises(UsageError, match="sheets one, two"):
        listed(tmp_path / "m.xlsx")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["61", "n/a", "-3", ""], [61, None, -3, None]),
        (["1.5", "NA", "2", "1e-05"], [1.5, None, 2.0, 1e-5]),
        (["1,204.5", "2,000", "#DIV/0!"], [1204.5, 2000.0, None]),
        (["1.204,5", "2.000", "1\xa0204,5"], [1204.5, 2000.0, 1204.5]),
        (["\uff16\uff11", "\u22123"], [61, -3]),
        (["1,5", "#N/A", "2,125"], [1.5, None, 2.125]),
        *((cells, cells) for cells in (["007", "8"], ["NA", "NA"], ["1,234", "5"], ["12E3", "1"])),
        (["1234567890123456789", "1"], ["1234567890123456789", "1"]),
    ],
)
def test_numbers_are_numbers_and_identifiers_are_text(tmp_path, cells, expected):
    rows = [f"{number}.png;{cell};0{number};{number}" for number, cell in enumerate(cells)]
    listing = manifest(tmp_path, "\n".join(["path;x;person;visit", *rows]))
    assert list(map(repr, listing.own["x"].to_pylist())) == list(map(repr, expected))
    assert (values(listing, "stated_person")[1], values(listing, "stated_visit")[1]) == ("01", "1")


def test_a_column_may_hold_numbers_in_one_manifest_and_words_in_another(tmp_path):
    make(tmp_path, "m.csv", content=b"path,grade\na.png,1\n")
    make(tmp_path, "n.csv", content=b"path,grade\nb.png,mild\n")
    assert listed(tmp_path / "m.csv", tmp_path / "n.csv").own.to_pydict() == {
        "grade": ["1", "mild"]
    }


def test_a_diagnosis_is_no_file(tmp_path):
    make(tmp_path, "glaucoma/a.png", "drawn")
    text = (
        "path,Label,fov,disc,second_label\nglaucoma/a.png,glaucoma,45,pale,drawn\nb.png,0,30,,n/a"
    )
    listing = manifest(tmp_path, text)
    expected = {"label": ["glaucoma", "0"], "fov": [45, 30], "disc": ["pale", None]}
    assert listing.own.to_pydict() == expected
    assert values(listing, "label_path") == values(listing, "fov_path") == [None, None]
    assert values(listing, "second_label_path") == [f"{tmp_path}/drawn", None]


def test_dots_after_a_linked_folder_lead_where_the_system_goes(tmp_path):
    make(tmp_path, "study/photos/0.jpg", "home/photos/0.jpg")
    make(tmp_path, "study/lists/m.csv", content=b"path\n../photos/0.jpg\n")
    (tmp_path / "home/lists").symlink_to(tmp_path / "study/lists")
    for given in ("lists/m.csv", "lists/../photos"):
        listing = listed(tmp_path / "home" / given)
        assert values(listing, "path") == [f"{tmp_path}/study/photos/0.jpg"]
    assert values(listed(tmp_path / "home/lists/m.csv"), "origin") == [
        f"{tmp_path}/study/lists/m.csv"
    ]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/data/p10/left.jpg", "/data/p11/left.jpg"], ["p10/left.jpg", "p11/left.jpg"]),
        (["/data/p1/left.jpg", "left.jpg"], ["p1/left.jpg", "lists/left.jpg"]),
        (["/a/left.jpg", "memory://b/left.jpg"], ["a/left.jpg", "b/left.jpg"]),
    ],
)
def test_files_elsewhere_get_short_ids(tmp_path, paths, expected):
    assert values(manifest(tmp_path / "lists", "\n".join(["path", *paths])), "id") == expected


def test_measuring_a_manifest_takes_its_labels(tmp_path):
    make(tmp_path, "a.png", "b.png", "c.png")
    make(tmp_path, "av.png", "l.png", content=b"label")
    text = "path,label,artery_vein,age\na.png,l.png,av.png,1\nc.png,,,2\nb.png,l.png,,3"
    listing = manifest(tmp_path, text, masks=True)
    assert values(listing, "path") == [f"{tmp_path}/av.png", f"{tmp_path}/l.png"]
    assert (values(listing, "id"), values(listing, "file_size")) == (["a.png", "b.png"], [5, 5])
    assert (listing.own.to_pydict(), listing.skipped) == ({"age": [1, 3]}, 1)
    assert values(manifest(tmp_path, "path\nl.png", masks=True), "path") == [f"{tmp_path}/l.png"]


@pytest.mark.parametrize(
    "content",
    [
        b"1000015\n0200027\n",
        b'\xef\xbb\xbf1000015,,\r\n,,\r\n"0200027",,\r\n1000015,,',
        "EID\n1000015\n0200027".encode("utf-16"),
        b"Withdrawn in May 2024\nNumber\n1000015\n0200027\n",
        b"id;Person;date\na.png;1000015;May\nb.png;0200027;June\n",
        b'"1,000,015"\n0200027.0\n',
        b"eid\n1.000015e+06\n0200027\n",
        [[1000015], ["0200027"]],
        [["date", "Participant ID"], ["May", 1000015], ["June", "0200027"]],
    ],
)
def test_lists_of_people(tmp_path, content):
    if isinstance(content, list):
        save_workbook(tmp_path / "w", people=content)
    else:
        make(tmp_path, "w", content=content)
    assert read_people(tmp_path / "w") == ["1000015", "0200027"]


def test_no_name_is_taken_for_a_heading_and_no_column_is_guessed(tmp_path):
    make(tmp_path, "names", content=b"Ann Lee\nP2\n")
    make(tmp_path, "empty", content=b"")
    make(tmp_path, "wide", content=b"7,1001\n")
    assert read_people(tmp_path / "names") == ["Ann Lee", "P2"]
    assert read_people(tmp_path / "empty") == []
    for name, message in {"wide": "row 1 .* 2 cells", "absent": "cannot read"}.items():
        with pytest.raises(UsageError, match=message):
            read_people(tmp_path / name)


def test_tables_of_decisions(tmp_path):
    expected = {"id": ["007", "=a.png", "'b"], "quality_grade": ["reject", None, "-x"]}
    make(tmp_path, "d.csv", content=b"ID;Quality Grade\n007;reject \n'=a.png;\n'b;'-x\n")
    assert read_table(tmp_path / "d.csv").to_pydict() == expected
    assert read_table(pd.DataFrame(expected | {"x": [[1]] * 3})).to_pydict() == expected
    for text, message in {"id,x\na,1\na,2": "row 2 .* again", "id,x\n,1": "row 2 .* fill"}.items():
        make(tmp_path, "d.csv", content=text.encode())
        with pytest.raises(UsageError, match=message):
            read_table(tmp_path / "d.csv")
