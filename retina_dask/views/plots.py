"""Plots for notebooks: overlays and the scale stack."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.features.scale_space import PLANES
from retina_dask.imaging.overlay import overlay
from retina_dask.imaging.pixels import as_rgb
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.views.pictures import cases_at, masked_photograph, on_grid

if TYPE_CHECKING:
    import xarray as xr


def plot_overlay(
    rgb: Array, vessels: Array, ax: Axes | None = None, threshold: float = 0.5
) -> Axes:
    """Draw vessels in cyan over their photograph: a mask, or probabilities above `threshold`."""
    rgb, vessels = as_rgb(np.asarray(rgb)), np.asarray(vessels)
    if vessels.shape != rgb.shape[:2]:
        raise UsageError(f"vessels is {vessels.shape}; give a map of {rgb.shape[:2]} pixels")
    return _show(overlay(rgb, vessels > threshold), ax)


def plot_result(store: Location | Store, image: str, ax: Axes | None = None) -> Axes:
    """Draw one image of a store, by its id: arteries, veins, disc, fovea and zones, on the grid."""
    store = Store.open(store, "segment")
    rows = store.table.read(["id", "row_number"])
    found = cases_at(store, rows["row_number"].filter(pc.equal(rows["id"], image)).to_pylist())
    if not found or (case := found[0]).record.status != OK:
        raise UsageError(f"the store has no finished image {image!r}; give the id of an ok row")
    ax = _show(on_grid(case, masked_photograph(case)), ax)
    ax.set_title(image, parse_math=False)
    return ax


def plot_scales(
    cube: "xr.Dataset",
    image: int | str = 0,
    planes: str | Sequence[str] = ("L", "gradient_magnitude", "lambda_plus"),
) -> Figure:
    """Draw one image of a scale cube, by position or id: a row a plane, a column a scale.

    Only that image is computed. Each panel is stretched to its own range inside the field.
    """
    planes = [planes] if isinstance(planes, str) else list(planes)
    if not planes or not set(planes) <= PLANES.keys() & set(cube.data_vars):
        raise UsageError(f"give a scale cube and some of its planes: {', '.join(PLANES)}")
    if "image" in cube.dims:
        cube = cube.sel(image=image) if isinstance(image, str) else cube.isel(image=image)
    one = cube[[*planes, "fov"]].compute()
    inside, scales = one["fov"].to_numpy() == 1, one["scale"].to_numpy()
    if not inside.any():
        raise UsageError(f"image {image!r} has no pixels in the cube; give one that is ok")
    size = (2.4 * len(scales), 2.5 * len(planes))
    figure, axes = plt.subplots(
        len(planes), len(scales), figsize=size, squeeze=False, layout="constrained"
    )
    for plane, row in zip(planes, axes, strict=True):
        for scale, values, ax in zip(scales, one[plane].to_numpy(), row, strict=True):
            low, high = np.percentile(values[inside], [0.5, 99.5])
            ax.imshow(np.where(inside, values, np.nan), cmap="gray", vmin=low, vmax=high)
            ax.set_title(f"{plane}, $\\sigma$ = {scale:g}", fontsize="medium")
            ax.set_axis_off()
    return figure


def _show(picture: Array, ax: Axes | None) -> Axes:
    ax = plt.gca() if ax is None else ax
    ax.imshow(picture)
    ax.set_axis_off()
    return ax
