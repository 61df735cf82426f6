"""One row for each photograph, and the right one."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

import retina_dask as rd
from retina_dask.decoding.sources import file_checksum
from tests.running import column, contents


def manifest(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def assert_rows_are_their_files(store, count):
    rows = rd.open_table(store)
    assert rows["checksum"].tolist() == [file_checksum(path) for path in rows["path"]]
    assert len(rows) == count


@pytest.fixture
def sites(photos, tmp_path):
    """Two folders, each with another photograph as left.png."""
    for number, name in enumerate("AB"):
        (tmp_path / name).mkdir()
        shutil.copy(photos / f"patient-000{number}.png", tmp_path / name / "left.png")
        manifest(tmp_path / name / "list.csv", "id,path", "1,left.png")
    return tmp_path / "A", tmp_path / "B"


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("listing", ["", "list.csv"])
def test_another_site_cannot_take_a_row(run, sites, store, offline, listing):
    first, second = sites
    run(first / listing)
    before = contents(store)
    if offline:
        shutil.rmtree(first)
    with pytest.raises(rd.UsageError, match=r"A/left\.png in the store.*--replace"):
        run(second / listing)
    assert contents(store) == before
    run(second / listing, replace=True)
    assert_rows_are_their_files(store, 1)


def test_a_missing_file_does_not_get_anothers_measurements(run, sites, store):
    first, second = sites
    run(first / "list.csv")
    (second / "left.png").unlink()
    with pytest.raises(rd.UsageError, match="whose ids differ"):
        run(second / "list.csv")


def test_a_moved_archive_is_followed_with_its_one_new_photograph(run, photos, store, tmp_path):
    run()
    moved = shutil.copytree(photos, tmp_path / "moved")
    shutil.rmtree(photos)
    Image.open(moved / "patient-0002.png").rotate(90).save(moved / "patient-0002.png")
    assert run(moved) == ["patient-0002.png"]
    assert_rows_are_their_files(store, 7)


def test_a_renamed_subfolder_keeps_its_rows(run, photos, store):
    (photos / "old").mkdir()
    (photos / "patient-0003.png").rename(photos / "old/eye.png")
    run()
    (photos / "old").rename(photos / "new")
    assert run() == []
    assert "new/eye.png" in rd.open_results(store)["image"]
    assert_rows_are_their_files(store, 7)
    assert rd.verify(store).sound


def test_a_link_a_parent_and_a_manifest_reach_the_same_rows(run, photos, store, tmp_path):
    run()
    ids = list(column(store, "id"))
    (tmp_path / "link").symlink_to(photos)
    assert run(tmp_path / "link") == run(f"{tmp_path}/*/patient-000[01].png") == []
    assert list(column(store, "id")) == ids
    for first in ("one", "corrected"):
        lines = ("id,path", f"{first},photos/patient-0000.png", "two,link/patient-0001.png")
        assert run(manifest(tmp_path / "list.csv", *lines)) == []
        assert list(column(store, "id")) == [first, "two", *ids[2:]]
    assert run() == []
    assert list(column(store, "id")) == ["corrected", "two", *ids[2:]]


@pytest.mark.parametrize("heading", ["path", "id,path"])
def test_a_corrected_path_leaves_no_failed_row(run, photos, store, heading):
    for name in ("typo.png", "patient-0001.png"):
        lines = ["a,patient-0000.png", f"b,{name}"]
        cells = [line if heading != "path" else line[2:] for line in lines]
        run(manifest(photos / "list.csv", heading, *cells))
    assert (rd.status(store).total, rd.status(store).ok) == (2, 2)


def same_size_and_time(paths, pictures):
    for path, picture in zip(paths, pictures, strict=True):
        picture.save(path)
        os.utime(path, (1e9, 1e9))


def swap(first, second):
    between = first.rename(first.with_name("between"))
    second.rename(first)
    between.rename(second)


def test_files_that_swap_names_are_noticed(run, photos, store, tmp_path):
    (tmp_path / "in").mkdir()
    files = [tmp_path / "in/a.bmp", tmp_path / "in/b.bmp"]
    same_size_and_time(files, [Image.open(photos / f"patient-000{n}.png") for n in (0, 1)])
    run(tmp_path / "in")
    before = column(store, "vessel_density")
    swap(*files)
    run(tmp_path / "in")
    assert column(store, "vessel_density") == {"a.bmp": before["b.bmp"], "b.bmp": before["a.bmp"]}
    assert_rows_are_their_files(store, 2)


def test_a_fov_mask_is_followed_but_not_missed(run, photos, store):
    masks = [photos / "wide.bmp", photos / "narrow.bmp"]
    radius = np.hypot(*np.indices((160, 160)) - 79.5)
    same_size_and_time(masks, [Image.fromarray(radius < reach) for reach in (70, 50)])
    listed = manifest(photos / "list.csv", "path,fov", "patient-0000.png,wide.bmp")
    run(listed)
    before = contents(store)
    away = masks[0].rename(photos / "away")
    assert run(listed) == []
    assert contents(store) == before
    away.rename(masks[0])
    swap(*masks)
    run(listed)
    assert column(store, "fov_diameter")["patient-0000.png"] == pytest.approx(100, abs=2)
