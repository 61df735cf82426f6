"""What the learned method can be told."""

from typing import Annotated, Literal

from msgspec import Meta

from retina_dask.methods.learned.lessons import PLANES
from retina_dask.methods.network.unet import Level, UNet
from retina_dask.methods.protocol import Parameters

_LEVELS = (Level(16), Level(32), Level(48, 1, 2), Level(64, 2, 2), Level(96, 3, 0))


class Settings(Parameters, frozen=True, kw_only=True):
    """Lengths are in pixels of the working grid. docs/training.md explains each setting."""

    diameter: Annotated[int, Meta(ge=64, le=2048)] = 640
    levels: Annotated[tuple[Level, ...], Meta(min_length=3, max_length=7)] = _LEVELS
    looks: Literal[1, 2, 4] = 1

    steps: Annotated[int, Meta(ge=0, le=10**8)] = 4000
    rate: Annotated[float, Meta(gt=0, le=0.05)] = 0.007
    patch: Annotated[int, Meta(ge=32, le=1024)] = 256
    batch: Annotated[int, Meta(ge=1, le=64)] = 3
    shares: tuple[Annotated[float, Meta(gt=0, le=1e6)], ...] = ()
    augmentation: Annotated[float, Meta(ge=0, le=1)] = 0.7
    thinnest: Annotated[float, Meta(ge=0, le=8)] = 1.0

    samples: Annotated[int, Meta(ge=1000, le=2_000_000)] = 120_000
    k: Annotated[int, Meta(ge=1, le=2000)] = 400
    table_nodes: Annotated[int, Meta(ge=8, le=128)] = 32
    quorum: Annotated[float, Meta(gt=0, lt=1)] = 0.4

    def __post_init__(self) -> None:
        if self.patch % self.net.stride:
            raise ValueError(f"`patch` is {self.patch}; give a multiple of {self.net.stride}")

    @property
    def net(self) -> UNet:
        """Its output holds each plane as the 2x2 pixels under a position."""
        return UNet(3, 4 * len(PLANES), self.levels)
