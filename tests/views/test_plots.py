import matplotlib.pyplot as plt
import numpy as np
import pytest

import retina_dask
from retina_dask.basics.errors import UsageError
from retina_dask.views.plots import plot_overlay, plot_result, plot_scales
from tests.views.archive import MARKUP


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_an_overlay_tints_what_is_above_the_threshold():
    rgb, label, _ = retina_dask.draw_fundus(0, 200)
    shown = plot_overlay(rgb, label * 0.4, threshold=0.3).images[0].get_array()
    assert np.array_equal((shown != rgb).any(axis=2), label)
    with pytest.raises(UsageError, match="give a map of"):
        plot_overlay(rgb, label[1:])


def test_a_stored_result_is_drawn_with_its_kinds_and_zones(store):
    shown = np.asarray(plot_result(store, MARKUP[0]).images[0].get_array()).astype(int)
    maps = retina_dask.open_results(store).sel(image=MARKUP[0])
    artery, vein = (maps[kind].to_numpy() > 0 for kind in ("artery", "vein"))
    redness = shown[..., 0] - shown[..., 2]
    assert np.median(redness[artery & ~vein]) > 100 > -100 > np.median(redness[vein & ~artery])
    assert (shown.min(axis=2) > 200).sum() > 200  # The zones' white rings.
    for id_ in ("=1+1", "unknown"):
        with pytest.raises(UsageError, match="no finished image"):
            plot_result(store, id_)


def test_the_scale_stack_has_a_panel_for_each_plane_and_scale():
    cube = retina_dask.scale_space([retina_dask.draw_fundus(n, 200)[0] for n in (0, 1)], [1, 3])
    figure = plot_scales(cube, "1", ["L", "Lxx", "Ly"])
    assert len(figure.axes) == 6
    expected = cube["Lxx"].where(cube["fov"]).sel(image="1", scale=3)
    np.testing.assert_array_equal(figure.axes[3].images[0].get_array().filled(np.nan), expected)
    with pytest.raises(UsageError, match="lambda_plus"):
        plot_scales(cube, planes="green")
