"""Whole runs over photographs in every form, damaged files and odd names."""

import os

import cv2
import numpy as np
import pytest
import skimage.data

import retina_dask
from retina_dask.basics.urls import local_path
from retina_dask.imaging.fov import find_field
from tests.decoding.forms import GREY, LOSSLESS, LOSSY, blank_png, dicom, saved

# A real photograph, in a frame that is not square so that a wrong turn shows.
RGB = cv2.resize(skimage.data.retina(), (560, 560), interpolation=cv2.INTER_AREA)[9:-20].copy()
MARGINS = ((31, 80), (150, 17), (0, 0))


def segment(folder, store, **options):
    retina_dask.segment(folder, store, workers=1, measures=False, progress=False, **options)
    return retina_dask.open_table(store).reset_index().set_index("id")


def dice(a, b):
    return 2 * np.sum((a > 0) & (b > 0)) / (np.sum(a > 0) + np.sum(b > 0))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Reads the mask or the probabilities that a run gave for one form of the photograph."""
    folder = tmp_path_factory.mktemp("forms")
    files = {name: save(RGB) for name, save in (LOSSLESS | LOSSY).items()}
    files |= {name: save(RGB[..., 1].copy()) for name, save in GREY.items()}
    changed = {
        "rotated.png": np.rot90(RGB),
        "padded.png": np.pad(RGB, MARGINS),
        "white.png": np.where(find_field(RGB).mask[..., None], RGB, 255),
        "luminance.png": cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY),
    }
    files |= {name: saved(pixels, "PNG") for name, pixels in changed.items()}
    (folder / "in").mkdir()
    for name, content in files.items():
        (folder / "in" / name).write_bytes(content)
    table = segment(folder / "in", folder / "store")
    assert table["status"].to_dict() == dict.fromkeys(files, "ok")
    outputs = {kind: folder / kind for kind in ("masks", "probabilities")}
    retina_dask.export(folder / "store", workers=1, progress=False, **outputs)
    return lambda name, kind="masks": cv2.imread(
        f"{outputs[kind]}/{name}.png", cv2.IMREAD_GRAYSCALE
    )


def test_lossless_forms_give_the_same_map(exported):
    assert exported("plain.png").shape == RGB.shape[:2]
    assert 0.03 < np.mean(exported("plain.png") > 0) < 0.15
    for forms, first in ((LOSSLESS, "plain.png"), (GREY, "grey.png")):
        for name in forms:
            maps = (exported(one, "probabilities") for one in (name, first))
            np.testing.assert_array_equal(*maps, err_msg=name)


@pytest.mark.parametrize("name", [*LOSSY, "white.png"])
def test_lossy_forms_agree(exported, name):
    assert dice(exported(name), exported("plain.png")) >= 0.9


def test_rotated_and_padded_forms_agree(exported):
    plain = exported("plain.png")
    assert dice(exported("rotated.png"), np.rot90(plain)) >= 0.9
    assert dice(exported("padded.png"), np.pad(plain, MARGINS[:2])) >= 0.9


@pytest.mark.parametrize("name", ["grey.png", "luminance.png"])
def test_grey_is_close(exported, name):
    assert dice(exported(name), exported("plain.png")) >= 0.85


def damage(data, random):
    data, at = bytearray(data), random.integers(len(data))
    kind = random.integers(5)
    if kind == 0:
        del data[at:]
    elif kind == 1:
        del data[at : at + 500]
    elif kind == 2:
        data[at:] = bytes(len(data) - at)
    else:
        for position in random.integers(min(len(data), 400) if kind == 3 else len(data), size=6):
            data[position] = random.integers(256)
    return bytes(data)


@pytest.mark.parametrize("seed", range(2))
def test_damaged_files_and_odd_names_each_give_one_row(tmp_path, seed):
    random = np.random.default_rng(seed)
    pieces = [*" .[]%?#*'\"\n\t\\=-", "..", "::", "é", "眼", "👁", "\udce9", "\\xe9", "007", "NA"]
    small = cv2.resize(RGB, (96, 90), interpolation=cv2.INTER_AREA)
    names = set()
    for number, save in enumerate((LOSSLESS | LOSSY).values()):
        folder, stem = ("".join(random.choice(pieces, 3)) for _ in range(2))
        name = f"{number % 3}{folder}/{stem}{number}{random.choice(['.jpg', '.PNG', '.dcm'])}"
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(damage(save(small), random) if number else save(small))
        names.add(name)
    table = segment(tmp_path / "in", tmp_path / "in" / "store", model="salem")
    assert sorted(map(local_path, table.index)) == sorted(names)
    assert set(table["status"]) == {"ok", "failed"}
    assert all(os.path.isfile(local_path(path)) for path in table["path"])
    causes = {reason.partition(":")[0] for reason in table["reason"].dropna()}
    assert causes <= {
        "damaged or truncated file",
        "not an image",
        "image too large",
        "image too small",
        "no field of view",
        "DICOM object is not a fundus photograph",
    }


def test_a_manifest_with_every_kind_of_trouble(tmp_path):
    tags = {"ImageLaterality": "R", "Manufacturer": "Acme", "PixelSpacing": [0.024, 0.024]}
    (tmp_path / "eye").write_bytes(dicom(RGB, **tags))
    (tmp_path / "huge.png").write_bytes(blank_png(20_000))
    (tmp_path / "small.png").write_bytes(saved(np.ones((9, 9), bool), "PNG"))
    rows = [
        "id;path;fov",
        "007;eye;",
        "huge;huge.png;",
        "gone;gone.png;",
        "blank;;",
        "misfit;eye;small.png",
    ]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    table = segment(tmp_path / "m.csv", tmp_path / "store", model="salem")
    good = table.loc["007", ["status", "laterality", "camera", "pixel_spacing_um"]]
    assert good.tolist() == ["ok", "R", "Acme", 24.0]
    assert table["reason"].dropna().str.partition(":")[0].to_dict() == {
        "huge": "image too large",
        "gone": "file not found",
        "blank": "file not found",
        "misfit": "mask of the wrong size",
    }
    assert not any(private in table.to_csv() for private in ("Doe^Jane", "MRN-4711"))
