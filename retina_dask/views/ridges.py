"""Pictures of Staal et al.'s primitives: ridges, convex sets and their regions (Fig. 1, 3, 4)."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb

from retina_dask.basics.arrays import Array
from retina_dask.features.primitives import Primitives, find_primitives
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.pixels import as_rgb
from retina_dask.methods.staal import Settings

_DEFAULTS = Settings()


def primitives_of(rgb: Array, settings: Settings = _DEFAULTS) -> Primitives:
    """The channels and convex sets of a photograph, on the working grid.

    `sets.points` are all its ridge pixels, and `regions()` gives each pixel's set.
    """
    image = on_grid(as_rgb(rgb), settings.diameter).image
    return find_primitives(image, settings.geometry)


def plot_ridges(rgb: Array, ax: Axes | None = None, settings: Settings = _DEFAULTS) -> Axes:
    """Draw every ridge pixel in black. Only some of them lie on vessels."""
    primitives = primitives_of(rgb, settings)
    return _show(primitives, np.zeros((len(primitives.sets.points), 3)), "Ridges", ax)


def plot_convex_sets(rgb: Array, ax: Axes | None = None, settings: Settings = _DEFAULTS) -> Axes:
    """Draw the ridge pixels with one colour for each convex set."""
    primitives = primitives_of(rgb, settings)
    return _show(primitives, _colours(primitives.sets.owner, 0.8), "Convex sets", ax)


def plot_regions(rgb: Array, ax: Axes | None = None, settings: Settings = _DEFAULTS) -> Axes:
    """Draw each convex set, darker, within the region of pixels that are nearest to it."""
    primitives = primitives_of(rgb, settings)
    regions = primitives.regions()
    ground = np.where(regions[..., None] >= 0, _colours(regions, 1), 1)
    return _show(primitives, _colours(primitives.sets.owner, 0.4), "Convex set regions", ax, ground)


def _colours(numbers: Array, brightness: float) -> Array:
    # Steps of the golden ratio keep the hues of successive numbers far apart.
    hue = numbers * 0.618034 % 1
    return hsv_to_rgb(np.stack(np.broadcast_arrays(hue, 0.85, brightness), axis=-1))


def _show(
    primitives: Primitives, colours: Array, title: str, ax: Axes | None, ground: Array | int = 1
) -> Axes:
    picture = np.where(primitives.fov[..., None], ground, np.full(3, 0.85))
    picture[tuple(primitives.sets.points.T)] = colours
    ax = plt.gca() if ax is None else ax
    ax.imshow(picture)
    ax.set_title(title)
    ax.set_axis_off()
    return ax
