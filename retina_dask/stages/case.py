"""One image as its stages see it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from retina_dask.basics.arrays import Array, Mask
from retina_dask.basics.errors import ImageError, Unavailable
from retina_dask.decoding.sources import Source, read_vessel_mask
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.fov import Field
from retina_dask.imaging.grid import GridImage
from retina_dask.imaging.placement import Placement
from retina_dask.stages.original import Caller, InCube, Location, Original, Pixels
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.store.records import Record

R = TypeVar("R")

PATIENT_ID = "PatientID"


class Absent(Unavailable):
    """The photograph of a row that has results is not where it was."""


class Case(Maps):
    """A row with its maps, as far as the stages have got, and its photograph if that is in reach.

    `row` has every value that is not null, by column. Files are decoded through `call`.
    """

    row: dict[str, Any]

    def __init__(
        self, store: Store, record: Record, call: Caller, in_cube: InCube | None = None
    ) -> None:
        super().__init__(store, record)
        self.row, self.call = dict(record.values), call
        settings, is_cube = store.info.settings, store.info.kind == "cube"
        label = self.row.get("label_path") if is_cube else None
        self._source = Source(record.path, self.row.get("fov_path"), label)
        tags = tuple(sorted({*settings.dicom_tags, *[PATIENT_ID] * settings.dicom_person}))
        self.original = Original(self._source, settings.diameter, call, tags, in_cube)
        self._in_cube = in_cube is not None
        # Why a stage had to do without the photograph, since the last look.
        self.lacked: Unavailable | None = None

    @property
    def has_photograph(self) -> bool:
        """A store made by `measure` has masks alone."""
        return self.store.info.kind != "measure"

    @cached_property
    def image(self) -> GridImage:
        """The photograph on the grid. Raises `Unavailable` if it is out of reach."""
        return self.reach(lambda: self.original.image(Location(self.row, self.fov)))

    def photograph(self, diameter: int = 0) -> Pixels:
        """The file's own pixels, with the field at least `diameter` across if it has so many.

        The decode for the grid is at hand; a finer one takes time. Raises as `image` does.
        """
        wanted = max(diameter, self.store.info.settings.diameter)
        try:
            return self.reach(lambda: self.original.pixels(self.row, wanted))
        except Absent:
            if not self._in_cube:
                raise
        side = self.store.info.side  # The cube's copy will do until the file is back.
        return Pixels(self.image.rgb, Placement(side, side, 0, 0, side, side))

    @property
    def field(self) -> Field:
        """The field of view in the grid's pixels."""
        y, x = self.placement.point_to_grid(self.row["fov_centre_y"], self.row["fov_centre_x"])
        diameter = self.placement.length_to_grid(self.row["fov_diameter"])
        return Field(self.fov, y, x, diameter, self.row.get("fov_fit", 0.0))

    @cached_property
    def mask_file(self) -> tuple[Vessels, Mask | None, str]:
        """For `measure`: the file's vessels, any FOV that is given, and its checksum."""
        vessels, fov, checksum = self.call(read_vessel_mask, self._source)
        self.original.checksums.add(checksum)
        return vessels, fov, checksum

    def reach(self, read: Callable[[], R]) -> R:
        """Read the row's file. Once a row has results, no other content passes for its own."""
        expected = self.row.get("checksum")
        try:
            found = read()
            if expected and self.original.checksums - {expected}:
                raise ImageError(f"file has changed: {self.record.path}; list it again")
        except Unavailable as error:
            self.lacked = error
            raise
        except ImageError as error:
            if expected is None:
                raise
            self.lacked = Absent(str(error))
            raise self.lacked from error
        return found

    def put(self, name: str, values: Array) -> None:
        """Take an array that a stage has made."""
        self._arrays[name] = values
