import io
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from retina_dask.decoding.png import encode_png, png_text
from retina_dask.runs.picture_names import picture_names

PIECES = st.sampled_from(["a", "A", ".", "..", "/", ".png", "\0", "\\", "é", "é" * 130])


@pytest.mark.parametrize("shape", [(1, 1), (7, 30), (30, 7, 3)])
def test_pillow_reads_back_the_pixels_and_the_text(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    data = encode_png(pixels, text := {"Software": "this", "Stamp": "é" * 40})
    Image.open(io.BytesIO(data)).verify()
    np.testing.assert_array_equal(Image.open(io.BytesIO(data)), pixels)
    assert Image.open(io.BytesIO(data)).text == png_text(data) == text
    assert png_text(data[:80]) == {"Software": "this"}
    assert png_text(b"x" + data) == {}


def test_ordinary_ids_are_their_own_names():
    ids = ["007", "a/b c.jpg", "50%.tif", "-x", "é..jpg", "A.jpg", "a.jpg"]
    assert picture_names(ids) == [f"{id_}.png" for id_ in ids]


def test_an_id_cannot_take_the_name_that_another_is_renamed_to():
    (renamed,) = picture_names(["../a"])
    first, second = picture_names(["../a", renamed.removesuffix(".png")])
    assert second == renamed != first


def test_a_name_stays_when_rows_come_and_go():
    first, second = picture_names(["a", "A"], ignore_case=True)
    assert first == "a.png"
    assert picture_names(["A", "b"], ignore_case=True, flat={second}) == [second, "b.png"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.lists(PIECES, max_size=5).map("".join), unique=True), st.booleans())
def test_names_stay_inside_and_apart(ids, ignore_case):
    names = [name.lower() if ignore_case else name for name in picture_names(ids, ignore_case)]
    paths = set(map(PurePosixPath, names))
    assert len(paths) == len(ids)
    for path in paths:
        assert not path.is_absolute()
        assert paths.isdisjoint(path.parents)
        assert all(p != ".." and "\0" not in p and len(p.encode()) <= 255 for p in path.parts)
