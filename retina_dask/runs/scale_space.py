"""The scale space of photographs as a lazy Dataset, which is what `cube` stores."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.sources import Source
from retina_dask.features.scales import SCALES
from retina_dask.imaging.fov import find_field
from retina_dask.imaging.grid import place, to_grid
from retina_dask.imaging.pixels import as_rgb
from retina_dask.methods.model_file import load_model
from retina_dask.runs.archive import describe_store
from retina_dask.runs.batches import source_of
from retina_dask.runs.inputs import Inputs, gather
from retina_dask.stages.recipes import ScaleSpace, on_grid
from retina_dask.store.reader import StoreInfo, StoreSettings
from retina_dask.store.schema import LABEL, LISTED_COLUMNS

if TYPE_CHECKING:
    import xarray as xr

_SMALLEST_SCALE, _LARGEST_SCALE, _MOST_SCALES = 0.3, 64, 32


def scale_space(
    images: Inputs | Array | Sequence[Array],
    scales: Iterable[float] = SCALES,
    *,
    diameter: int | None = None,
) -> "xr.Dataset":
    """The green channel's derivatives with dims (image, scale, y, x): lazy, one chunk an image.

    `images` are inputs as for `segment`, or one or more NumPy photographs.
    """
    import dask
    import dask.array as da
    import xarray as xr

    recipe, wanted = plan_cube(scales, diameter)
    named = _named_images(images, wanted)
    planes = dask.delayed(_planes, name="scale-space", pure=False, traverse=False)
    tasks = [planes(recipe, dask.delayed(one, traverse=False)) for one in named.values()]
    variables = {}
    for variable in recipe.variables:
        if variable is not LABEL:
            shape = wanted.shape_of(variable)
            parts = [da.from_delayed(task[variable.name], shape, variable.dtype) for task in tasks]
            attrs = {"long_name": variable.meaning}
            variables[variable.name] = (("image", *variable.dims), da.stack(parts), attrs)
    coords = {"image": np.array(list(named), object), "scale": list(recipe.scales)}
    return xr.Dataset(variables, coords, {"diameter": recipe.diameter})


def plan_cube(scales: Iterable[float], diameter: int | None) -> tuple[ScaleSpace, StoreInfo]:
    """What makes a cube of these scales, and the attributes of its store."""
    sigmas = tuple(dict.fromkeys(float(scale) for scale in scales))
    if not 0 < len(sigmas) <= _MOST_SCALES or not all(
        math.isfinite(sigma) and _SMALLEST_SCALE <= sigma <= _LARGEST_SCALE for sigma in sigmas
    ):
        raise UsageError(
            f"the scales are {list(sigmas)}; give 1 to {_MOST_SCALES} numbers "
            f"from {_SMALLEST_SCALE} to {_LARGEST_SCALE}"
        )
    recipe = ScaleSpace(load_model().diameter if diameter is None else diameter, sigmas)
    settings = StoreSettings(recipe.diameter, scales=sigmas)
    return recipe, describe_store("cube", recipe, settings, batch_size=1)


def _named_images(images: Any, wanted: StoreInfo) -> dict[str, Source | Array]:
    if isinstance(images, np.ndarray):
        images = list(images) if images.ndim == 4 else [images]
    if isinstance(images, Sequence) and len(images) and isinstance(images[0], np.ndarray):
        return {str(number): as_rgb(image) for number, image in enumerate(images)}
    gathered = gather(images, None, wanted, progress=False)
    rows = gathered.roster.select(LISTED_COLUMNS).to_pylist()
    return {row["id"]: source_of(row, False, gathered.in_cube) for row in rows}


def _planes(recipe: ScaleSpace, image: Source | Array) -> dict[str, Array]:
    if not isinstance(image, Source):
        field = find_field(image)
        return recipe.of_image(to_grid(image, field, place(field, recipe.diameter)))
    try:
        return recipe.of_image(on_grid(image, recipe.diameter, operator.call)[0])
    except ImageError as error:
        raise ImageError(f"{error} ({image.path})") from error
