"""The scale space of photographs as a lazy Dataset, which is what `cube` stores."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.sources import Source
from retina_dask.features.scales import SCALES
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.pixels import as_rgb
from retina_dask.runs.inputs import Inputs, gather
from retina_dask.runs.settings import describe_store, diameter_for
from retina_dask.stages.maps import scale_space_of, scale_variables
from retina_dask.stages.original import InCube, Original
from retina_dask.store.arrays import FOV, RGB
from retina_dask.store.info import StoreInfo, StoreSettings

if TYPE_CHECKING:
    import xarray as xr

_SMALLEST_SCALE, _LARGEST_SCALE, _MOST_SCALES = 0.3, 64, 32


def scale_space(
    images: "Inputs | Array | Sequence[Array]",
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

    wanted = describe_cube(scales, diameter_for(None, diameter))
    settings, named = wanted.settings, _named_images(images)
    planes = dask.delayed(_planes, name="scale-space", pure=False, traverse=False)
    tasks = [planes(_Image(settings, *one)) for one in named.values()]
    variables = {}
    for variable in (RGB, FOV, *scale_variables()):
        shape = wanted.shape_of(variable)
        parts = [da.from_delayed(task[variable.name], shape, variable.dtype) for task in tasks]
        attrs = {"long_name": variable.meaning}
        variables[variable.name] = (("image", *variable.dims), da.stack(parts), attrs)
    coords = {"image": np.array(list(named), object), "scale": list(settings.scales)}
    return xr.Dataset(variables, coords, {"diameter": settings.diameter})


def describe_cube(scales: Iterable[float], diameter: int, names: str | None = None) -> StoreInfo:
    """The attributes of a new cube."""
    sigmas = tuple(dict.fromkeys(float(scale) for scale in scales))
    if not 0 < len(sigmas) <= _MOST_SCALES or not all(
        math.isfinite(sigma) and _SMALLEST_SCALE <= sigma <= _LARGEST_SCALE for sigma in sigmas
    ):
        raise UsageError(
            f"the scales are {list(sigmas)}; give 1 to {_MOST_SCALES} numbers "
            f"from {_SMALLEST_SCALE} to {_LARGEST_SCALE}"
        )
    return describe_store("cube", StoreSettings(diameter, scales=sigmas, names=names), batch_size=1)


class _Image:
    """One task's argument, which Dask does not walk through."""

    def __init__(
        self, settings: StoreSettings, source: Source | Array, in_cube: InCube | None
    ) -> None:
        self.settings, self.source, self.in_cube = settings, source, in_cube


def _named_images(images: Any) -> dict[str, tuple[Source | Array, InCube | None]]:
    if isinstance(images, np.ndarray):
        images = list(images) if images.ndim == 4 else [images]
    if isinstance(images, Sequence) and len(images) and isinstance(images[0], np.ndarray):
        return {str(number): (as_rgb(image), None) for number, image in enumerate(images)}
    gathered = gather(images, None, "cube")
    rows = gathered.listed.select(["id", "path", "fov_path"]).to_pylist()
    return {
        row["id"]: (Source(row["path"], row["fov_path"]), gathered.in_cube.get(at))
        for at, row in enumerate(rows)
    }


def _planes(one: _Image) -> dict[str, Array]:
    if not isinstance(one.source, Source):
        image = on_grid(one.source, one.settings.diameter).image
    else:
        try:
            image = Original(one.source, one.settings.diameter, in_cube=one.in_cube).image()
        except ImageError as error:
            raise ImageError(f"{error} ({one.source.path})") from error
    return scale_space_of(image, one.settings.scales) | {FOV.name: image.fov.view(np.uint8)}
