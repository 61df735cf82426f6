"""The pictures that `export` writes of one image, at its photograph's own size and position."""

import operator
from dataclasses import replace
from functools import cached_property

import numpy as np

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.basics.errors import ImageError, Unavailable
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.decoding.sources import checksum, patiently
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.store.maps import Maps

# What a record must hold for its pictures, beside `RECORD_COLUMNS`.
PICTURE_COLUMNS = tuple(Landmarks().row())
# The kind of correction that each kind of picture can be edited into.
EDITABLE = {"masks": "mask", "artery_vein": "artery_vein", "discs": "disc"}


class NoPicture(Exception):
    """A picture needs its photograph, which is not as it was."""


class Pictures(Maps):
    """A row's maps as pictures."""

    def picture(self, kind: str) -> Bytes:
        """`masks`, `probabilities`, `artery_vein`, `discs` or `overlays`."""
        match kind:
            case "masks":
                return _black_and_white(self.mask_on_photograph)
            case "probabilities":
                return self.levels_on_photograph
            case "artery_vein":
                return self.on_photograph.picture()
            case "discs":
                drawn, shape = self.correction("disc"), (self.row["height"], self.row["width"])
                return _black_and_white(self.landmarks.disc_mask(shape)) if drawn is None else drawn
        from retina_dask.imaging.overlay import overlay

        rgb = self.photograph()
        vessels = self.on_photograph if self.has_kinds else self.mask_on_photograph
        return overlay(rgb, vessels, self.landmarks, copy=False)

    def photograph(self) -> Bytes:
        path = self.record.path
        try:
            data = patiently(read_bytes, path)
            if checksum(data) == self.record.checksum:
                return decode_photograph(data).rgb
        except (OSError, ImageError, Unavailable) as error:
            cause = getattr(error, "strerror", None) or error
            raise NoPicture(f"{path} cannot be read ({cause})") from error
        raise NoPicture(f"{path} has changed since it was segmented")

    @cached_property
    def landmarks(self) -> Landmarks:
        """The row holds a corrected disc in place of the model's, which must be found again."""
        if self._corrected or "disc" not in self.record.corrections:
            return Landmarks.of_row(self.row)
        from retina_dask.runs.archive import own_stages
        from retina_dask.stages.case import Case

        columns = [column.name for column in self.store.info.declared]
        (record,) = self.store.table.records_at([self.record.number], columns)
        case = Case(self.store, replace(record, corrections={}), operator.call)
        stage = next((one for one in own_stages(self.store) if one.name == "landmarks"), None)
        found = stage.work(case).values if stage else {}
        if case.lacked:
            raise NoPicture(f"the model's own disc needs the photograph ({case.lacked})")
        return Landmarks.of_row(found)


def _black_and_white(mask: Mask) -> Bytes:
    return mask.view(np.uint8) * np.uint8(255)
