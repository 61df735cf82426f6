import gzip
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.basics.urls import escape, local_path
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.decoding.png import encode_png
from retina_dask.inputs.listing import list_labelled
from retina_dask.inputs.walking import states
from tests.decoding.forms import dicom
from tests.inputs.files import PIXELS, PNG, ids, listed, make, values


def test_ids_are_whole_paths_below_the_folder(tmp_path):
    names = [
        "007.JPG",
        "a/x.png",
        "b/x.png",
        "b/1.2.3 (left) [2].Tif",
        "眼底/é.png",
        ".hidden.png",
        "a/x.png.gz",
    ]
    make(tmp_path, *names)
    table = listed(tmp_path).table
    assert table["id"].to_pylist() == sorted(names)
    assert table["path"].to_pylist() == [f"{tmp_path}/{name}" for name in sorted(names)]
    assert set(table["file_size"].to_pylist()) == {len(PNG)}


def test_content_decides_and_the_rest_is_counted(tmp_path):
    make(tmp_path, "no-extension", "misnamed.txt", "._litter.png", "Thumbs.db", "@eaDir/a.png")
    make(tmp_path, "1.2.840.4711", content=dicom(PIXELS))
    make(tmp_path, "zipped.gz", content=gzip.compress(PNG))
    make(
        tmp_path, "junk.jpg", "notes.txt", ".DS_Store", content=b"BMI and P1 notes, of some length"
    )
    make(tmp_path, "empty.png", "empty", content=b"")
    os.mkfifo(tmp_path / "pipe.png")
    listing = listed(tmp_path)
    expected = [
        "1.2.840.4711",
        "empty.png",
        "junk.jpg",
        "misnamed.txt",
        "no-extension",
        "zipped.gz",
    ]
    assert (listing.table["id"].to_pylist(), listing.skipped) == (expected, 7)


def test_links(tmp_path):
    make(tmp_path, "in/real/a.png", "elsewhere/b.png", "beside.png")
    links = {"alias": "real", "real/loop": "..", "up": "..", "self": "self", "more": "../elsewhere"}
    for name, target in (links | {"copy.png": "real/a.png", "gone.png": "nowhere"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    listing = listed(tmp_path / "in")
    assert listing.table["id"].to_pylist() == ["copy.png", "gone.png", "more/b.png", "real/a.png"]
    assert listing.table["file_size"].to_pylist() == [len(PNG), None, len(PNG), len(PNG)]
    assert listing.skipped == 4


def test_an_unreadable_folder_is_a_row(tmp_path, monkeypatch):
    make(tmp_path, "a.png", "locked/b.png")
    scandir = os.scandir

    def refuse(path):  # Permissions would not stop a test that runs as root.
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert ids(tmp_path) == ["a.png", "locked"]
    with pytest.raises(UsageError, match="Permission denied"):
        ids(tmp_path / "locked")


def test_stores_and_excluded_folders_are_not_read(tmp_path):
    make(tmp_path, "a.png", "old/zarr.json", "old/c/0", "v2/.zgroup", "v2/b.png", "out/c.png")
    listing = listed(tmp_path, exclude=[str(tmp_path / "out")])
    assert (listing.table["id"].to_pylist(), listing.skipped) == (["a.png"], 0)
    assert ids(tmp_path / "**" / "*.png") == ["a.png", "out/c.png"]


@pytest.mark.parametrize(
    "name", ["scans [2024]", "a::b", "100%25", "what?", "#1", "x*y", "~", "a\\xe9"]
)
def test_what_exists_is_taken_literally(tmp_path, monkeypatch, name):
    make(tmp_path, f"{name}/{name}.png", "scans 2/other.png", "whats/other.png")
    monkeypatch.chdir(tmp_path)
    for form in (name, f"{name}/{name}.png"):
        (row,) = listed(form).table.to_pylist()
        assert local_path(row["id"]) == f"{name}.png"
        assert read_bytes(row["path"]) == PNG


def test_a_name_that_is_not_utf8_still_opens(tmp_path):
    make(tmp_path, os.fsdecode(b"caf\xe9/\xff.png"))
    (row,) = listed(tmp_path).table.to_pylist()
    assert row["id"] == "caf\\xe9/\\xff.png"
    assert read_bytes(row["path"]) == PNG
    (tmp_path / "m.csv").write_text(f"path\n{row['id']}\n")
    assert listed(tmp_path / "m.csv").table["path"].to_pylist() == [row["path"]]


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\xc3", b"\xa9"])).map(b"".join)
)
def test_escaping_is_reversible(name):
    text = escape(os.fsdecode(name)).encode().decode()
    assert os.fsencode(local_path(text)) == name


def test_globs(tmp_path):
    root = tmp_path / "set [1]"
    make(root, "a.png", "b.jpg", "p1/c.png", "p2/deep/d.png", "q/e.png")
    assert ids(root / "*.png") == ["a.png"]
    assert ids(root / "p?") == ["p1/c.png", "p2/deep/d.png"]
    assert ids(root / "*" / "*.png") == ["p1/c.png", "q/e.png"]
    assert ids(root / "**" / "[ad].png") == ["a.png", "p2/deep/d.png"]


def test_several_inputs(tmp_path):
    make(tmp_path, "x/left/1.png", "y/left/1.png", "y/left/2.png", "z/1.png")
    make(tmp_path, "notes.txt", content=b"notes")
    (tmp_path / "alias").symlink_to("z")
    inputs = ["x/left", "y/left", "y/left/2.png", "z/1.png", "alias", "z", "notes.txt"]
    listing = listed(*(tmp_path / name for name in inputs))
    assert listing.table["id"].to_pylist() == ["x/left/1.png", "y/left/1.png", "2.png", "z/1.png"]
    assert listing.skipped == 1


@pytest.mark.parametrize(
    "name, message",
    [
        ("absent", "does not exist"),
        ("empty", "no images"),
        ("*.bmp", "no images"),
        ("no/*", "cannot list"),
        ("book.xlsx", "not a readable workbook"),
    ],
)
def test_wrong_calls(tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    make(tmp_path, "book.xlsx", content=b"PK\3\4")
    with pytest.raises(UsageError, match=message):
        listed(tmp_path / name)


def test_an_unknown_protocol_is_a_wrong_call():
    with pytest.raises(UsageError, match="nosuch://"):
        listed("nosuch://bucket/photos")


LAYOUTS = {
    "DRIVE": (
        "test/images/01_test.tif",
        "test/mask/01_test_mask.gif",
        "test/1st_manual/01_manual1.gif",
        "test/2nd_manual/01_manual2.gif",
    ),
    "half of DRIVE": (
        "images/21_training.tif",
        "mask/21_training_mask.gif",
        "1st_manual/21_manual1.gif",
        None,
    ),
    "DRIVE without labels": ("test/images/01_test.tif", "test/mask/01_test_mask.gif", None, None),
    "STARE": ("images/im0001.ppm", None, "labels-ah/im0001.ah.ppm", "labels-vk/im0001.vk.ppm"),
    "gzipped STARE": ("stare-images/im0001.ppm.gz", None, "labels-ah/im0001.ah.ppm.gz", None),
    "flat STARE": ("im0001.ppm.gz", None, "im0001.ah.ppm.gz", "im0001.vk.ppm"),
    "CHASE_DB1": ("Image_01L.jpg", None, "Image_01L_1stHO.png", "Image_01L_2ndHO.png"),
    "HRF": ("images/01_dr.JPG", "mask/01_dr_mask.tif", "manual1/01_dr.tif", None),
}


@pytest.mark.parametrize("nest", ["", "sets/one/"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_data_sets_give_their_photographs_only(tmp_path, layout, nest):
    names = [name and nest + name for name in LAYOUTS[layout]]
    strangers = [nest + "holiday.png", "others/01_dr.png", "others/scan_mask.png"]
    make(tmp_path, *filter(None, names), *strangers)
    listing = listed(tmp_path)
    rows = {row["id"]: row for row in listing.table.to_pylist()}
    assert set(rows) == {names[0], *strangers}
    found = [
        rows[names[0]][column] for column in ("path", "fov_path", "label_path", "second_label_path")
    ]
    assert found == [name and f"{tmp_path}/{name}" for name in names]
    assert not any(rows[name]["label_path"] or rows[name]["fov_path"] for name in strangers)
    assert (listing.skipped, listing.unpaired) == (0, ())


def test_a_gap_shifts_nothing_and_is_named(tmp_path):
    make(tmp_path, "images/01_h.jpg", "images/02_h.JPG", "images/04_h.jpg")
    make(tmp_path, "manual1/02_h.tif", "manual1/03_h.tif", "manual1/04_h.tif")
    listing = list_labelled(str(tmp_path))
    pairs = [(row["id"], Path(row["label_path"]).name) for row in listing.table.to_pylist()]
    assert pairs == [("images/02_h.JPG", "02_h.tif"), ("images/04_h.jpg", "04_h.tif")]
    assert [Path(name).name for name in listing.unpaired] == ["01_h.jpg", "03_h.tif"]
    assert ids(tmp_path / "manual1", masks=True) == ["02_h.tif", "03_h.tif", "04_h.tif"]


def test_a_folder_called_mask_is_not_always_a_field_of_view(tmp_path):
    make(tmp_path, "images/eye.png", "mask/eye_mask.png")
    assert listed(tmp_path).table["fov_path"].to_pylist() == [None, None]
    with pytest.raises(UsageError, match="no vessel labels"):
        list_labelled(str(tmp_path))


def test_measuring_a_data_set_takes_its_labels(tmp_path):
    _, fov, label, _ = LAYOUTS["DRIVE"]
    make(tmp_path, *LAYOUTS["DRIVE"])
    (row,) = listed(tmp_path, masks=True).table.to_pylist()
    assert (row["id"], row["fov_path"]) == (label, f"{tmp_path}/{fov}")


def test_the_real_data_sets(data):
    for name, count in {"DRIVE": 40, "DRIVE/test": 20, "STARE": 20, "CHASE_DB1": 28}.items():
        listing = list_labelled(str(data / name))
        assert (len(listing.table), listing.unpaired) == (count, ())


@pytest.fixture(params=["memory", "s3"])
def bucket(request, monkeypatch):
    if request.param == "memory":
        yield "memory://photos"
        fsspec.filesystem("memory").rm("/photos", recursive=True)
        return
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setitem(
        fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "a", "secret": "b"}
    )
    fsspec.filesystem("s3").mkdir("photos")
    yield "s3://photos"
    server.stop()


def test_remote_inputs(bucket):
    fs, root = fsspec.url_to_fs(bucket)
    names = ["a [1].png", "bare", "sub/b.JPG", "sub/c.png"]
    files = dict.fromkeys([*names, "._a.png", "out/zarr.json", "out/c/0"], PNG)
    files |= {"notes": b"text", "sub/m.csv": b"path\nb.JPG\nc.png\ngone.png\n../a [1].png\n"}
    for name, content in files.items():
        fs.pipe_file(f"{root}/{name}", content)
    listing = listed(bucket)
    assert (listing.table["id"].to_pylist(), listing.skipped) == (names, 3)
    assert [read_bytes(path) for path in listing.table["path"].to_pylist()] == [PNG] * 4
    assert ids(f"{bucket}/*/*.png") == ["sub/c.png"]
    assert listed(f"{bucket}/a [1].png").table["file_stamp"] == listing.table["file_stamp"][:1]
    rows = listed(f"{bucket}/sub/m.csv").table
    assert rows["file_size"].to_pylist() == [len(PNG), len(PNG), None, len(PNG)]
    assert rows["file_stamp"][3] == listing.table["file_stamp"][0]
    with pytest.raises(UsageError, match="does not exist"):
        listed(f"{bucket}/absent")


def test_a_chained_url(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("in/a.png", PNG)
    for inner, name in (("", "in/a.png"), ("in", "a.png"), ("*/*.png", "in/a.png")):
        (row,) = listed(f"zip://{inner}::file://{tmp_path}/set.zip").table.to_pylist()
        assert (row["id"], read_bytes(row["path"])) == (name, PNG)


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def test_a_zip_archive_is_a_folder(tmp_path):
    names = ["visit 1/eye [2].png", "visit 2/bare"]
    files = dict.fromkeys([*names, "__MACOSX/._eye.png"], PNG) | {"notes": b"text"}
    zipped(tmp_path / "set [1].ZIP", files)
    listing = listed(tmp_path / "set [1].ZIP")
    assert (values(listing, "id"), listing.skipped) == (names, 2)
    assert [read_bytes(path) for path in values(listing, "path")] == [PNG] * 2
    assert [stamp for _, stamp in states(values(listing, "path"))] == values(listing, "file_stamp")
    make(tmp_path, "a.png", "cut.zip")
    assert ids(tmp_path) == ["a.png", "cut.zip", *(f"set [1].ZIP/{name}" for name in names)]
    with pytest.raises(UsageError, match="not a whole zip"):
        listed(tmp_path / "cut.zip")
    with zipfile.ZipFile(tmp_path / "locked.zip", "w") as archive:
        archive.writestr("a.png", PNG)
        archive.getinfo("a.png").flag_bits |= 1
    with pytest.raises(UsageError, match="encrypted"):
        listed(tmp_path / "locked.zip")
    zipped(tmp_path / "set [1].ZIP", {names[0]: b"other"})
    assert read_bytes(values(listing, "path")[0]) == b"other"


def test_an_archives_index_is_read_once_for_all_threads(tmp_path, monkeypatch):
    zipped(tmp_path / "set.zip", {f"{number}.png": PNG for number in range(50)})
    opened, start = [], zipfile.ZipFile.__init__
    monkeypatch.setattr(
        zipfile.ZipFile, "__init__", lambda *args, **named: opened.append(start(*args, **named))
    )
    paths = values(listed(tmp_path / "set.zip"), "path")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_bytes, paths)) == [PNG] * 50
    assert len(opened) == 1


def test_an_archive_that_was_unpacked_is_not_listed_twice(tmp_path):
    make(tmp_path, "left.png", "p1/left.png")
    zipped(tmp_path / "p1.zip", {"left.png": PNG, "right.png": PNG})
    zipped(tmp_path / "p2.zip", {"left.png": PNG[::-1]})
    assert ids(tmp_path) == ["left.png", "p1/left.png", "p1.zip/right.png", "p2.zip/left.png"]


def test_a_data_set_in_an_archive(tmp_path):
    zipped(tmp_path / "DRIVE.zip", dict.fromkeys(LAYOUTS["DRIVE"], PNG))
    (row,) = list_labelled(tmp_path / "DRIVE.zip").table.to_pylist()
    assert (row["id"], read_bytes(row["label_path"])) == (LAYOUTS["DRIVE"][0], PNG)


@pytest.mark.parametrize("layout", ["CHASE_DB1", "half of DRIVE", "STARE", "HRF"])
def test_a_data_set_that_the_shell_took_apart(tmp_path, layout):
    make(tmp_path, *filter(None, LAYOUTS[layout]))
    make(tmp_path, "scores.csv", content=b"image,grade\n1,2\n")
    photograph, _, label, _ = LAYOUTS[layout]
    listing = listed(*sorted(tmp_path.iterdir()))
    assert values(listing, "path") == [f"{tmp_path}/{photograph}"]
    assert values(listing, "label_path") == [f"{tmp_path}/{label}"]
    assert ids(*sorted(tmp_path.iterdir()), masks=True) == [Path(label).name]


def test_our_own_exports_are_no_photographs(tmp_path):
    make(tmp_path, "eye.png")
    for kind in ("masks", "overlays"):
        picture = encode_png(PIXELS, {"Software": f"retina-dask {kind}"})
        make(tmp_path, f"out/{kind}/eye.png.png", f"out/{kind}/007.png", content=picture)
    listing = listed(tmp_path)
    assert (values(listing, "id"), listing.skipped) == (["eye.png"], 4)
    assert ids(*tmp_path.glob("**/*.png")) == ["eye.png"]
    assert ids(tmp_path / "out", masks=True) == ["masks/007.png", "masks/eye.png.png"]
    with pytest.raises(UsageError, match="exports"):
        listed(tmp_path / "out")
    with pytest.raises(ImageError, match="not a photograph"):
        decode_photograph(picture)


def test_files_of_one_size_and_time_that_swap_names_get_new_stamps(tmp_path):
    make(tmp_path, "a.png", "b.png")
    for name in ("a.png", "b.png"):
        os.utime(tmp_path / name, (1, 1))
    before = values(listed(tmp_path), "file_stamp")
    assert values(listed(tmp_path), "file_stamp") == before
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / f"{old}.png").rename(tmp_path / f"{new}.png")
    assert all(map(int.__ne__, values(listed(tmp_path), "file_stamp"), before))


@pytest.mark.parametrize(
    ("names", "name", "told"),
    [
        ("ukb", "1234567_21015_0_1.png", ["1234567", "0", "L"]),
        ("UKB", "in/0234567_21016_1_0.png", ["0234567", "1", "R"]),
        ("eyepacs", "10_left.jpeg", ["10", None, "L"]),
        (r"^(?P<person>[^/]+)-(?P<laterality>O[DS])", "7/ab-OD.png", ["ab", None, "R"]),
        (r"(?P<person>\d+)/v(?P<visit>\d)", "2024/007/v2.png", ["007", "2", None]),
    ],
)
def test_names_tell_whose_eye_it_is(tmp_path, names, name, told):
    make(tmp_path, name, "zz.png")
    listing = listed(tmp_path, names=names)
    found = [values(listing, f"name_{part}") for part in ("person", "visit", "laterality")]
    assert (found, listing.unmatched) == ([[value, None] for value in told], 1)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("biobank", "give ukb, eyepacs"),
        ("(?P<patient>.)", "groups are named"),
        ("(", "not a regular expression"),
        ("ukb", "matches no file, such as '7_1.png'"),
        (r"_(?P<laterality>\d)", "takes '1' for the laterality"),
    ],
)
def test_a_pattern_that_cannot_serve_says_why(tmp_path, names, message):
    make(tmp_path, "7_1.png")
    with pytest.raises(UsageError, match=message):
        listed(tmp_path, names=names)
