"""An image as Staal et al. 2004 see it: normalised channels, ridges and convex sets."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.features.convex_sets import ConvexSets, closest_points, group_ridges
from retina_dask.features.gaussian import derivatives
from retina_dask.features.normalisation import normalise_locally
from retina_dask.features.ridges import find_ridges
from retina_dask.features.scale_space import JET, stored_planes
from retina_dask.imaging.grid import GridImage

# The scales of both stages' derivative features.
SCALES = (0.5, 1.0, 2.0, 4.0)
# A ratio of two normalised values is clipped to this, since its denominator crosses zero.
_LARGEST_RATIO = 10

Length: TypeAlias = Annotated[float, msgspec.Meta(ge=0.25, le=64)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Geometry(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How ridges are found, grouped and described. Lengths are in pixels of the working grid."""

    window: Length = 8.0  # sigma of eq. 7 and 8
    damping: Share = 0.9  # 0 is eq. 7 as printed
    ridges_on: Literal["raw", "normalised"] = "raw"
    sigma: Length = 1.5
    epsilon: Length = 0.7  # eq. 2
    radius: Annotated[float, msgspec.Meta(ge=1, le=16)] = 3.0  # eq. 3
    orientation: Share = 0.95  # eq. 4
    parallelism: Share = 0.95  # eq. 5
    max_size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 25
    half_profile: Annotated[int, msgspec.Meta(ge=2, le=64)] = 15
    ratios_of: Literal["normalised", "raw"] = "normalised"
    axes: Literal["outward", "fixed"] = "outward"


@dataclass(frozen=True)
class Channel:
    """One colour: locally `normalised`, and the plane that ratios are taken of."""

    normalised: Floats
    for_ratios: Floats


@dataclass(frozen=True)
class Primitives:
    """What the features of both stages are read from."""

    geometry: Geometry
    fov: Mask
    red: Channel
    green: Channel
    sets: ConvexSets
    _jets: dict[float, Floats] = field(default_factory=dict, init=False)

    def jet(self, sigma: float) -> Floats:
        """L, Lx, Ly, Lxx, Lxy and Lyy of normalised green, computed once for each scale."""
        if sigma not in self._jets:
            self._jets[sigma] = derivatives(self.green.normalised, sigma)
        return self._jets[sigma]

    def regions(self) -> Array:
        """The number of each pixel's nearest convex set; -1 outside the field, or with none."""
        if not len(self.sets):
            return np.full(self.fov.shape, -1)
        return np.where(self.fov, self.sets.owner[closest_points(self.sets, self.fov.shape)], -1)


def find_primitives(image: GridImage, geometry: Geometry) -> Primitives:
    """Normalise red and green, find the ridges of green, and group them."""
    raw_red, raw_green = (np.maximum(image.rgb[..., c], 1).astype(np.float32) for c in (0, 1))
    red, green = (_channel(raw, image.fov, geometry) for raw in (raw_red, raw_green))
    plane = raw_green if geometry.ridges_on == "raw" else green.normalised
    # A cube holds the derivatives of green itself: neither normalised, nor lifted above zero.
    as_in_cube = image.scales is not None and np.array_equal(plane, image.rgb[..., 1])
    known = stored_planes(image, JET[1:], geometry.sigma) if as_in_cube else None
    ridges = find_ridges(plane, image.fov, geometry.sigma, geometry.epsilon, known)
    sets = group_ridges(
        ridges, geometry.max_size, geometry.radius, geometry.orientation, geometry.parallelism
    )
    return Primitives(geometry, image.fov, red, green, sets)


def ratio(above: Floats, below: Floats) -> Floats:
    """A quotient that stays finite and bounded."""
    quotient = np.divide(above, below, out=np.zeros_like(above), where=below != 0)
    return quotient.clip(-_LARGEST_RATIO, _LARGEST_RATIO)


def _channel(raw: Floats, fov: Mask, geometry: Geometry) -> Channel:
    normalised = normalise_locally(raw, fov, geometry.window, geometry.damping)
    return Channel(normalised, raw if geometry.ratios_of == "raw" else normalised)
