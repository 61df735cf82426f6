"""One image's maps, on the working grid and at its photograph's own size."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from retina_dask.basics.arrays import Array, Bytes, Mask
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.halving import restored
from retina_dask.imaging.levels import first_vessel_level
from retina_dask.imaging.placement import Placement
from retina_dask.store.arrays import ARTERY, FOV, MASK, PROBABILITY, VEIN
from retina_dask.store.corrections import read_correction
from retina_dask.store.reader import Store
from retina_dask.store.records import Record, placement_of


def has_probabilities(store: Store) -> bool:
    """Whether the store kept more than its masks."""
    return PROBABILITY.name in store.info.arrays


def threshold_of(store: Store) -> float:
    """The share of 255 above which `Maps.levels_on_photograph` is vessel."""
    model = store.info.model
    return model.threshold if model and has_probabilities(store) else 0.5


class Maps:
    """The maps of a row that has them. People's corrections count unless `corrected` is false."""

    def __init__(self, store: Store, record: Record, corrected: bool = True) -> None:
        self.store, self.record = store, record
        self.row: Mapping[str, Any] = record.values
        self._corrected = corrected
        self._arrays: dict[str, Array] = {}

    @property
    def placement(self) -> Placement:
        """Where the grid lies on the photograph."""
        return placement_of(self.row, self.store.info.side)

    def has(self, name: str) -> bool:
        return name in self._arrays or name in self.record.digests

    def array(self, name: str) -> Array:
        """The image's part of a stored array."""
        if name not in self._arrays:
            self._arrays[name] = self.store.read_map(name, self.record)
        return self._arrays[name]

    def correction(self, kind: str) -> Bytes | None:
        """A corrected `mask`, `artery_vein` or `disc` picture, at the photograph's size."""
        return read_correction(self.store.table.url, self.record, kind) if self._corrected else None

    @property
    def fov(self) -> Mask:
        return self.array(FOV.name).view(bool)

    @property
    def has_kinds(self) -> bool:
        """Whether arteries are told from veins."""
        return self.has(ARTERY.name) or (
            self._corrected and "artery_vein" in self.record.corrections
        )

    @cached_property
    def vessels(self) -> Vessels:
        """The vessels on the grid."""
        if not self._has_corrected_vessels:
            return self._stored_vessels
        kept, (cover, *shares) = self._stored_vessels, self._shares
        mask = np.where(self._untouched[0], kept.mask, cover >= 128) & self.fov
        same = self._untouched[1] & self._untouched[2]
        artery, vein = (
            np.where(same, kind, share > cover // 3) & mask
            for kind, share in zip(kept[1:], shares, strict=True)
        )
        return Vessels(mask, artery, vein)

    @property
    def cover(self) -> Mask | Bytes:
        """The mask on the grid or, if it was resampled to there, each pixel's share x 255."""
        if self.store.info.kind != "measure":
            return self.vessels.mask
        kept = self.array(PROBABILITY.name)
        if not self._has_corrected_vessels:
            return kept
        return np.where(self._untouched[0], kept, self._shares[0] * self.fov)

    @property
    def levels(self) -> Bytes:
        """The model's probability x 255 on the grid, or else its mask x 255."""
        if not has_probabilities(self.store):
            return self.array(MASK.name) * np.uint8(255)
        kept = self.array(PROBABILITY.name)
        if len(kept) == self.store.info.side:
            return kept
        return restored(kept, self.array(MASK.name).view(bool), self.fov)

    @cached_property
    def levels_on_photograph(self) -> Bytes:
        return self.placement.to_photograph(self.levels)

    @cached_property
    def mask_on_photograph(self) -> Mask:
        """The threshold comes after the resampling, which keeps edges smooth."""
        found = self.levels_on_photograph >= first_vessel_level(threshold_of(self.store))
        pictures = (self.correction(kind) for kind in ("mask", "artery_vein"))
        # Each was edited from the model's, so the changes of both count.
        edits = [found ^ np.atleast_3d(one).any(axis=2) for one in pictures if one is not None]
        return found ^ np.any(edits, axis=0) if edits else found

    @cached_property
    def on_photograph(self) -> Vessels:
        """The vessels with their kinds, at the photograph's size."""
        mask = self.mask_on_photograph
        if (picture := self.correction("artery_vein")) is not None:
            _, artery, vein = Vessels.of_picture(picture)
            return Vessels(mask, artery & mask, vein & mask)
        if not self.has(ARTERY.name):
            return Vessels(mask, np.zeros_like(mask), np.zeros_like(mask))
        return self._stored_vessels.on_photograph(self.placement, mask)

    @property
    def fov_on_photograph(self) -> Mask:
        return self.placement.to_photograph(self.array(FOV.name) * np.uint8(255)) >= 128

    @cached_property
    def _shares(self) -> list[Bytes]:
        return [self.placement.mask_to_grid(part) for part in self.on_photograph]

    @cached_property
    def _untouched(self) -> list[Mask]:
        """Where on the grid the mask, arteries and veins were left alone, and so stay as stored.

        The way to the photograph and back would move every measure, however small the edit.
        """
        own = Maps(self.store, self.record, corrected=False)
        own.row, own._arrays = self.row, self._arrays
        edits = (a ^ b for a, b in zip(self.on_photograph, own.on_photograph, strict=True))
        seen = _near(self._shares[0])  # What the picture never showed, nobody could rub out.
        return [seen & ~_near(self.placement.mask_to_grid(edit)) for edit in edits]

    @property
    def _has_corrected_vessels(self) -> bool:
        return self._corrected and not {"mask", "artery_vein"}.isdisjoint(self.record.corrections)

    @property
    def _stored_vessels(self) -> Vessels:
        mask = self.array(MASK.name).view(bool)
        kinds = (
            self.array(kind.name).view(bool) if self.has(kind.name) else np.zeros_like(mask)
            for kind in (ARTERY, VEIN)
        )
        return Vessels(mask, *kinds)


def _near(share: Bytes) -> Mask:
    return np.asarray(cv2.dilate(share, np.ones((5, 5), np.uint8))) > 0
