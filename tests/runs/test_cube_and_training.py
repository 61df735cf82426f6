import shutil

import dask
import numpy as np
import pytest
import xarray as xr
from PIL import Image

import retina_dask as rd
from retina_dask.runs.corpus import open_corpus
from tests.running import contents, draw_labelled

SALEM = {"diameter": 128, "samples_per_image": 1500, "table_nodes": 12}


@pytest.fixture(scope="module")
def stored(labelled, tmp_path_factory):
    cube = tmp_path_factory.mktemp("cube") / "cube.zarr"
    assert rd.cube(labelled, cube, scales=[1, 2], diameter=128).ok == 6
    return cube


def test_the_lazy_cube_computes_nothing_and_equals_the_stored_one(labelled, stored):
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        lazy, opened = rd.scale_space(labelled, [1, 2], diameter=128), rd.open_results(stored)
    assert lazy["Lxx"].dims == ("image", "scale", "y", "x")
    plain = xr.open_zarr(stored, consolidated=False)
    for name in ("L", "Lxy", "gradient_magnitude", "lambda_plus", "lambda_minus"):
        np.testing.assert_array_equal(lazy[name], opened[name])
        np.testing.assert_array_equal(lazy[name].sel(scale=2), plain[name].sel(scale=2))


def test_arrays_give_the_same_cube_as_their_files(labelled):
    path = labelled.parent / "photos/0.png"
    of_file, of_array = (rd.scale_space(one, [2]) for one in (path, np.array(Image.open(path))))
    np.testing.assert_array_equal(of_file["lambda_plus"], of_array["lambda_plus"])


def test_a_cube_stands_in_for_its_photographs(small_model, tmp_path):
    manifest = draw_labelled(tmp_path / "in", 3, size=140)  # Near enough to stay pixel-exact.
    rd.cube(manifest, tmp_path / "cube", diameter=128)
    rd.segment(manifest, tmp_path / "fused", model=small_model)
    trained = rd.train(manifest, method="salem", parameters=SALEM, workers=1)
    shutil.rmtree(tmp_path / "in")
    rd.segment(tmp_path / "cube", tmp_path / "cubed", model=small_model)
    for cubed, fused in zip(*(contents(tmp_path / n) for n in ("cubed", "fused")), strict=True):
        assert all(cubed[name] == fused[name] for name in ("maps", "checksum", "vessel_density"))
        assert cubed["calibre_source"] == "photograph"
        assert cubed["blur"] == pytest.approx(fused["blur"], rel=0.1)
    from_cube = rd.train(tmp_path / "cube", method="salem", parameters=SALEM, workers=1)
    assert (from_cube.digest, from_cube.trained_on) == (trained.digest, trained.trained_on)


def test_a_finer_cube_is_resampled_once_its_photographs_are_gone(small_model, tmp_path):
    manifest = draw_labelled(tmp_path / "in", 2, size=400)
    rd.cube(manifest, tmp_path / "cube", diameter=400, scales=[1])
    rd.segment(manifest, tmp_path / "fused", model=small_model)
    shutil.rmtree(tmp_path / "in")
    rd.segment(tmp_path / "cube", tmp_path / "cubed", model=small_model)
    fused, cubed = (rd.open_results(tmp_path / name) for name in ("fused", "cubed"))
    assert fused["mask"].sum() > 500
    assert (fused["mask"] != cubed["mask"]).sum() < 0.1 * fused["mask"].sum()
    np.testing.assert_array_equal(fused["grid_top"], cubed["grid_top"])


def test_a_cube_of_another_diameter_agrees_too(labelled, stored, tmp_path):
    rd.segment(labelled, tmp_path / "fused", model="salem")
    rd.segment(stored, tmp_path / "cubed", model="salem")
    assert contents(tmp_path / "cubed") == contents(tmp_path / "fused")


def test_the_model_file_depends_on_the_seed_and_not_on_the_workers(labelled, tmp_path):
    def trained(workers, seed):
        path = tmp_path / f"{workers}-{seed}"
        rd.train(labelled, path, method="salem", parameters=SALEM | {"seed": seed}, workers=workers)
        return path.read_bytes()

    assert trained(1, 0) == trained(2, 0) != trained(1, 1)


def test_samples_are_drawn_evenly_and_standardised(labelled):
    def extract(example):
        position = np.arange(1000, dtype=np.float32)
        return np.column_stack([position + 1e4, np.full(1000, 7, "f4")]), position

    with open_corpus(labelled, 128, workers=1) as corpus:
        drawn = corpus.draw(extract, 300, seed=1)
    assert np.bincount(drawn.image).tolist() == [300] * 6
    assert len(set(drawn.labels[drawn.image == 0])) == 300
    assert set(drawn.labels[drawn.image == 0]) != set(drawn.labels[drawn.image == 1])
    np.testing.assert_allclose(drawn.scale, [drawn.labels.std(), 1], rtol=1e-5)
    restored = drawn.features * drawn.scale + drawn.mean
    np.testing.assert_allclose(restored[:, 0] - 1e4, drawn.labels, atol=0.01)


def test_predict_matches_the_exported_map(labelled, small_model, tmp_path):
    path = labelled.parent / "photos/1.png"
    rd.segment(path, tmp_path / "s", model=small_model)
    rd.export(tmp_path / "s", probabilities=tmp_path / "p")
    direct = rd.load_model(small_model).predict(np.array(Image.open(path)))
    exported = np.array(Image.open(tmp_path / "p/1.png.png")) / 255
    assert direct.max() > 0.5
    assert np.quantile(np.abs(direct - exported), 0.99) < 0.01


def test_measure_gives_segments_own_table_from_its_masks(tmp_path):
    rgb, label, fov = rd.draw_fundus(3, 576)
    for name, pixels in {"eye": rgb, "label": label, "fov": fov}.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    (tmp_path / "eye.csv").write_text("id,path,fov\neye,eye.png,fov.png\n")
    (tmp_path / "masks.csv").write_text("path,fov\nout/eye.png,fov.png\nlabel.png,\n")
    rd.segment(tmp_path / "eye.csv", tmp_path / "s", model="salem")
    rd.export(tmp_path / "s", masks=tmp_path / "out")
    rd.measure(tmp_path / "masks.csv", tmp_path / "m", diameter=540)
    ours, measured = rd.open_table(tmp_path / "s"), rd.open_table(tmp_path / "m")
    for name in ("vessel_density", "vessel_length", "fractal_dimension", "junction_count"):
        assert measured[name][0] == pytest.approx(ours[name][0], rel=1e-3)
    assert measured["quality_flags"][1] == "fov_estimated"
    assert measured["vessel_density"][1] == pytest.approx(label[fov].mean(), rel=0.05)


def test_one_run_takes_every_data_set(data, tmp_path):
    sets = [data / name for name in ("DRIVE", "STARE", "CHASE_DB1", "HRF")]
    state = rd.segment(sets, tmp_path / "s", model="salem", measures=False)
    assert (state.total, state.ok) == (130, 130)
