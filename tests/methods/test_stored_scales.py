"""The papers' methods take their Gaussian features from a cube's planes when they are given."""

from dataclasses import replace

import numpy as np
import pytest

import retina_dask as rd
from retina_dask.features.jet import jet_features, jet_names
from retina_dask.features.primitives import Geometry, find_primitives
from retina_dask.features.salem import salem_features
from retina_dask.features.scale_space import PLANES, scale_planes
from retina_dask.imaging.grid import on_grid

SCALES = (1.5, 3.0)
FEATURES = {
    "salem": lambda image: salem_features(image, SCALES),
    "niemeijer": lambda image: jet_features(image, SCALES, jet_names(SCALES)),
    "staal": lambda image: find_primitives(image, Geometry()).regions(),
}


def with_cube(image, of, scales):
    planes = dict(zip(PLANES, scale_planes(of[..., 1], scales), strict=True))
    return replace(
        image, scales=lambda name, s: planes[name][scales.index(s)] if s in scales else None
    )


@pytest.mark.parametrize("method", FEATURES)
def test_the_planes_are_read_and_agree_with_filtering(method):
    image, features = on_grid(rd.draw_fundus(0, 160)[0], 128).image, FEATURES[method]
    filtered = features(image)
    for scales in (SCALES, SCALES[:1], (2.0,)):
        found = features(with_cube(image, image.rgb, scales))
        np.testing.assert_allclose(found, filtered, atol=1e-4)
    assert not np.allclose(features(with_cube(image, image.rgb[::-1], SCALES)), filtered, atol=0.5)


def test_segment_and_train_read_a_stored_cube(labelled, tmp_path, monkeypatch):
    """With filtering taken away, they give what they give from the photographs."""
    settings = {"diameter": 128, "scales": SCALES, "samples_per_image": 500, "k": 15}
    methods = {"salem": settings | {"table_nodes": 12}, "niemeijer": settings}
    methods["staal"] = {"diameter": 128, "k": 15}

    def results(source):
        for method, parameters in methods.items():
            model = rd.train(source, method=method, parameters=parameters, workers=1)
            store = tmp_path / f"{source.stem}-{method}"
            assert rd.segment(source, store, model=model, measures=False, workers=1).ok == 6
            yield rd.open_results(store)["probability"].values

    rd.cube(labelled, tmp_path / "cube", scales=SCALES, diameter=128, workers=1)
    filtered = list(results(labelled))
    for name in ("salem.fused_features", "scale_space.derivatives", "ridges.derivatives"):
        monkeypatch.setattr(f"retina_dask.features.{name}", None)
    for found, expected in zip(results(tmp_path / "cube"), filtered, strict=True):
        assert expected.max() > 0.5
        assert np.mean(found != expected) < 1e-3
