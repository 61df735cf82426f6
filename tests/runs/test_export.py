"""Exported pictures, and the table of segments."""

import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import retina_dask as rd
from retina_dask.decoding.png import encode_png
from retina_dask.imaging.overlay import ZONE_COLOUR
from retina_dask.measures.columns import SEGMENT_COLUMNS
from retina_dask.store.exports import exports_holding
from retina_dask.store.reader import Store
from tests.running import archive

# Enlarged to the grid, and reduced as it is decoded.
SIZES = {"a.png": (400, 430), "sub/b.jpg": (1301, 1503)}
KINDS = ("masks", "probabilities", "artery_vein", "discs", "overlays")
QUIET = {"workers": 1, "progress": False}


def pixels(path):
    return np.array(Image.open(path))


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def edit(path):
    """As an editor that keeps a PNG's text does."""
    picture, text = Image.open(path), PngInfo()
    for key, value in picture.text.items():
        text.add_text(key, value)
    picture.paste(255, (60, 60, 90, 70))
    picture.save(path, pnginfo=text)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Two photographs through the default models, and one that fails."""
    folder = tmp_path_factory.mktemp("drawn") / "photos"
    (folder / "sub").mkdir(parents=True)
    for seed, (name, size) in enumerate(SIZES.items()):
        Image.fromarray(rd.draw_fundus(seed, size)[0]).save(folder / name, quality=95)
    (folder / "broken.png").write_bytes(b"not a picture")
    rd.segment(folder, folder.with_name("store"), **QUIET)
    return folder.with_name("store")


@pytest.fixture
def segment(labelled, run, tmp_path):
    """Segments three small photographs, or other inputs, into a store of the test's own."""
    photos = archive(labelled, tmp_path / "three", 3)

    def segment(inputs=photos, name="store"):
        run(inputs, tmp_path / name, measures=False)
        return tmp_path / name

    return segment


def test_pictures_lie_on_their_photographs(drawn, tmp_path):
    folders = {kind: tmp_path / kind for kind in KINDS}
    done = rd.export(drawn, **folders, workers=2, progress=False)
    assert (done.ok, done.failed, done.written) == (2, 1, dict.fromkeys(KINDS, 2))
    assert files(folders["discs"]) == [f"{name}.png" for name in SIZES]
    table = rd.open_table(drawn).set_index("id")
    for seed, (name, size) in enumerate(SIZES.items()):
        mask, levels, kinds, disc, overlay = (pixels(f / f"{name}.png") for f in folders.values())
        label, row = rd.draw_fundus(seed, size)[1], table.loc[name]
        overlap = {
            shift: int(np.roll(levels, shift, (0, 1))[label].sum())
            for shift in [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
        }
        assert max(overlap, key=overlap.get) == (0, 0)
        np.testing.assert_array_equal(mask, kinds.max(axis=2))
        assert levels[mask > 0].min() > levels[mask == 0].max()
        red, blue = ((kinds == colour).all(axis=2) for colour in ((255, 0, 0), (0, 0, 255)))
        assert (red.sum() > blue.sum()) == (row["artery_density"] > row["vein_density"])
        assert (
            np.median(overlay[red], axis=0).argmax()
            == 0
            == 2 - np.median(overlay[blue], 0).argmax()
        )
        assert np.median(np.abs(overlay - pixels(row["path"]))[mask == 0]) == 0
        assert (overlay == ZONE_COLOUR).all(axis=2).any()
        assert set(np.unique(disc)) == {0, 255}
        assert 2 * np.sqrt((disc > 0).sum() / np.pi) == pytest.approx(row["disc_diameter_px"], 0.03)
        assert disc[round(row["disc_y"]), round(row["disc_x"])]
    about = json.loads(Image.open(tmp_path / "masks/a.png.png").text["Provenance"])
    assert about["model"]["digest"] == rd.load_model().digest
    assert about["versions"]["numpy"] == np.__version__


def test_where_selects_pictures_and_segments_that_add_up_to_their_row(drawn, tmp_path):
    tables = {"table": tmp_path / "c.csv", "segments": tmp_path / "c.parquet"}
    rd.export(drawn, masks=tmp_path / "m", where="width < 500", **tables, **QUIET)
    assert files(tmp_path / "m") == ["a.png.png"]
    (row,), segments = (
        pd.read_csv(tables["table"]).itertuples(),
        pd.read_parquet(tables["segments"]),
    )
    assert list(segments) == ["id", *(column.name for column in SEGMENT_COLUMNS)]
    assert pd.read_csv(tmp_path / "c.parquet.dictionary.csv")["column"].tolist() == list(segments)
    assert segments["id"].tolist() == ["a.png"] * row.segment_count
    assert segments["length"].sum() == pytest.approx(row.vessel_length)


def test_only_this_stores_untouched_pictures_are_replaced(segment, tmp_path):
    store, out = segment(), tmp_path / "out"
    last = out / "patient-0002.png.png"
    rd.export(store, masks=out, **QUIET)
    last.chmod(0o600)
    rd.export(store, masks=out, **QUIET)
    assert stat.S_IMODE(last.stat().st_mode) == 0o600
    with pytest.raises(rd.UsageError, match="not as this store exported it"):
        rd.export(store, probabilities=out, **QUIET)
    with pytest.raises(rd.UsageError, match="another store"):
        rd.export(segment(name="other"), masks=out, **QUIET)

    untouched = last.read_bytes()
    edit(last)
    (out / "patient-0000.png.png").unlink()
    with pytest.raises(rd.UsageError, match=r"0002\.png\.png exists"):
        rd.export(store, masks=out, table=out / "t.csv", **QUIET)
    assert len(files(out)) == 2
    rd.export(store, masks=out, overwrite=True, **QUIET)
    assert last.read_bytes() == untouched


def test_a_picture_goes_when_its_photograph_fails_or_is_replaced(segment, tmp_path):
    store, out, photos = segment(), tmp_path / "out", sorted(tmp_path.glob("three/*"))
    rd.export(store, masks=out, **QUIET)
    shutil.copy(out / "patient-0000.png.png", out / "figure.png")
    photos[0].write_bytes(b"no longer a picture")
    Image.open(photos[1]).rotate(90).save(photos[1])
    segment()
    assert rd.export(store, masks=out, where="id == 'nobody'", **QUIET).removed == 2
    assert files(out) == ["figure.png", "patient-0002.png.png"]
    assert [one.path for one in exports_holding(Store.open(store), [2])] == [str(out)]


def test_the_first_releases_pictures_are_replaced_only_if_they_are_this_stores(tmp_path):
    store = Path(__file__).parents[1] / "store/format-1/segment"
    rd.export(store, masks=tmp_path, **QUIET)
    paths = sorted(tmp_path.rglob("*.png"))
    for pictures in (paths, paths[::-1]):
        for path, picture in zip(paths, list(map(pixels, pictures)), strict=True):
            path.write_bytes(encode_png(picture, {"Software": "retina-dask masks"}))
        if pictures == paths:
            assert rd.export(store, masks=tmp_path, **QUIET).written == {"masks": 2}
    with pytest.raises(rd.UsageError, match="--overwrite"):
        rd.export(store, masks=tmp_path, **QUIET)


def test_odd_ids_stay_inside_the_folder_and_apart(labelled, segment, tmp_path):
    ids = ["../up", f"{tmp_path}/absolute", "a", "./a", "a.png/b", "x" * 300, "sub/007"]
    paths = sorted(archive(labelled, tmp_path / "more", len(ids)).iterdir())
    store, before = segment(pd.DataFrame({"id": ids, "path": map(str, paths)})), files(tmp_path)
    done = rd.export(store, masks=tmp_path / "out", **QUIET)
    names = [*done.renamed.values(), "a.png", "sub/007.png"]
    assert len(set(names)) == len(ids)
    outside_the_ledger = [name for name in files(tmp_path) if "table/exports" not in name]
    assert outside_the_ledger == sorted(before + [f"out/{name}" for name in names])

    shutil.rmtree(tmp_path / "out/sub")
    (tmp_path / "out/sub").symlink_to(tmp_path)
    with pytest.raises(rd.UsageError, match="leads out"):
        rd.export(store, masks=tmp_path / "out", **QUIET)


def test_an_input_is_never_replaced(segment, tmp_path):
    store = segment(
        pd.DataFrame({"id": ["patient-0000"], "path": [f"{tmp_path}/three/patient-0000.png"]})
    )
    with pytest.raises(rd.UsageError, match="is an input"):
        rd.export(store, masks=tmp_path / "three", overwrite=True, **QUIET)


def test_no_overlay_is_drawn_on_a_photograph_that_changed_or_left(segment, tmp_path):
    store, (changed, gone, same) = segment(), sorted(tmp_path.glob("three/*"))
    rd.export(store, overlays=tmp_path / "o", where=f"id == '{gone.name}'", **QUIET)
    shutil.copy(same, changed)
    gone.unlink()
    done = rd.export(store, masks=tmp_path / "m", overlays=tmp_path / "o", **QUIET)
    assert (done.written, done.exit_status) == ({"masks": 3, "overlays": 1}, 3)
    assert files(tmp_path / "o") == [f"{gone.name}.png", f"{same.name}.png"]
    assert "has changed" in done.no_overlay[changed.name]
    assert gone.name in done.no_overlay[gone.name]


def test_wrong_calls_write_nothing(segment, tmp_path):
    store, out = segment(), tmp_path / "out"
    for options, cause in (
        ({}, "nothing to export"),
        ({"masks": out, "overlays": out}, "same name"),
        ({"masks": store / "mask"}, "inside the store"),
        ({"masks": "memory://out"}, "local path"),
        ({"masks": out, "per": "eye"}, "give --table"),
        ({"masks": out, "where": "nothing > 1"}, "no column"),
        ({"masks": out, "artery_vein": out / "a"}, "arteries from veins"),
        ({"discs": out}, "no discs"),
        ({"table": out / "t.csv", "corrected": False}, "always hold corrections"),
    ):
        with pytest.raises(rd.UsageError, match=cause):
            rd.export(store, **options, **QUIET)
    assert not out.exists()


def test_corrections_are_exported_and_the_models_own_pictures_stay_in_reach(drawn, tmp_path):
    store = shutil.copytree(drawn, tmp_path / "store")
    edits, own = ({kind: tmp_path / f / kind for kind in ("masks", "discs")} for f in ("e", "o"))
    one = {"where": "id == 'a.png'", **QUIET}
    rd.export(store, **edits, **one)
    before = [pixels(folder / "a.png.png") for folder in edits.values()]
    edit(edits["masks"] / "a.png.png")
    Image.fromarray(np.roll(before[1], 9, 0)).save(edits["discs"] / "a.png.png")
    after = [pixels(folder / "a.png.png") for folder in edits.values()]
    rd.correct(store, **edits, **QUIET)
    rd.export(store, **edits, **one)
    rd.export(store, **own, corrected=False, **one)
    for folders, expected in ((edits, after), (own, before)):
        np.testing.assert_array_equal([pixels(f / "a.png.png") for f in folders.values()], expected)
    assert "1 photograph was corrected" in rd.cite(store).text
