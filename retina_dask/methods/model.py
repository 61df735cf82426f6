"""A trained model: data that names its method."""

import hashlib
import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array, Floats, Mask
from retina_dask.basics.errors import UsageError
from retina_dask.imaging.artery_vein import Vessels
from retina_dask.imaging.grid import GridImage, Placed, on_grid
from retina_dask.imaging.halving import restored
from retina_dask.imaging.levels import first_vessel_level, to_levels
from retina_dask.imaging.pixels import as_rgb
from retina_dask.methods.protocol import Fitted, Method, Parameters, Prediction, Predictor

METHODS = {
    "learned": "learned.method",
    "cascade": "cascade.method",
    "salem": "salem",
    "niemeijer": "niemeijer",
    "staal": "staal",
    "landmarks": "landmarks.method",
}


def method_named(name: str) -> Method:
    """The method's module, imported only now so that a run loads no other method's kernels."""
    if name not in METHODS:
        raise UsageError(f"unknown method {name!r}; choose one of {', '.join(METHODS)}")
    return cast(Method, importlib.import_module(f"retina_dask.methods.{METHODS[name]}"))


def method_settings(name: str, parameters: Mapping[str, Any]) -> Parameters:
    """A method's settings: its defaults, overridden by `parameters` once they are checked."""
    kind = method_named(name).Settings
    try:
        return msgspec.convert(parameters, kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__)
        raise UsageError(f"wrong parameter: {error}; {name} takes {known}") from error


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method with its settings and what it learned from the images hashed in `trained_on`.

    `stated` are the settings as its file gave them, if it came from one.
    """

    method: str
    settings: Parameters
    fitted: Fitted
    trained_on: tuple[str, ...] = ()
    stated: Mapping[str, Any] | None = None
    _predictors: dict[bool, Predictor] = field(default_factory=dict, init=False)

    @property
    def diameter(self) -> int:
        """The FOV diameter, in pixels, to which photographs are resampled."""
        return self.settings.diameter

    @property
    def threshold(self) -> float:
        """Vessel is a probability above this."""
        return self.fitted.threshold

    @property
    def planes(self) -> tuple[str, ...]:
        """The names of the planes that it predicts."""
        named = getattr(method_named(self.method), "planes", None)
        return named(self.fitted) if named else ("probability",)

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings as plain data, without any that were added since its file was written."""
        return _only(msgspec.to_builtins(self.settings), self.stated)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of all that the model's file holds and that decides its output."""
        digest = hashlib.sha256(msgspec.json.encode([self.method, self.parameters, self.threshold]))
        for name, array in sorted(self.fitted.arrays.items()):
            digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def predict(self, rgb: Array, fov: Mask | None = None, *, exact: bool = False) -> Floats:
        """The vessel probability of each pixel of an (height, width, 3) or grey photograph.

        The field of view is found unless `fov` gives it. `exact` takes the true kNN vote.
        """
        image, found, placement = self._placed(rgb, fov)
        return placement.to_photograph(self.predict_grid(image, exact=exact)) * found.mask

    def predict_maps(
        self, rgb: Array, fov: Mask | None = None, *, exact: bool = False
    ) -> dict[str, Array]:
        """As `predict`, but every map at the photograph's size, by name.

        They are `probability`, the boolean `mask` and `fov` and, if the model tells them apart,
        `artery` and `vein`, which are both true at a crossing.
        """
        image, found, placement = self._placed(rgb, fov)
        planes = self.predict_planes(image, exact=exact).planes
        probability = placement.to_photograph(planes["probability"]) * found.mask
        mask = to_levels(probability) >= first_vessel_level(self.threshold)
        maps = {"probability": probability, "mask": mask, "fov": found.mask}
        if "artery" in planes:
            artery, vein = planes["artery"], planes["vein"]
            kinds = Vessels(artery | vein, artery, vein).on_photograph(placement, mask)
            maps |= {"artery": kinds.artery, "vein": kinds.vein}
        return maps

    def _placed(self, rgb: Array, fov: Mask | None) -> Placed:
        rgb = as_rgb(rgb)
        if fov is not None and np.shape(fov) != rgb.shape[:2]:
            raise UsageError(f"fov is {np.shape(fov)}; give a mask of {rgb.shape[:2]} pixels")
        return on_grid(rgb, self.diameter, None if fov is None else np.asarray(fov) > 0)

    def predict_grid(self, image: GridImage, *, exact: bool = False) -> Floats:
        """The vessel probabilities of an image that is already on the working grid."""
        return self.predict_planes(image, exact=exact).planes["probability"]

    def predict_planes(self, image: GridImage, *, exact: bool = False) -> Prediction:
        """All that the model says of an image on the working grid."""
        kept = self.predict_for_store(image, exact=exact)
        if "probability" in kept.planes:
            return kept
        # What is returned is what a store gives back, so the two never differ.
        levels = restored(kept.planes["half_probability"], kept.planes["mask"], image.fov)
        probability = np.divide(levels, 255, dtype=np.float32)
        return Prediction({"probability": probability, **kept.planes}, kept.values)

    def predict_for_store(self, image: GridImage, *, exact: bool = False) -> Prediction:
        """The same, without a `probability` that `mask` and `half_probability` can restore."""
        if exact not in self._predictors:
            method = method_named(self.method)
            self._predictors[exact] = method.predictor(self.fitted, self.settings, exact)
        return self._predictors[exact](image)

    def __reduce__(self) -> tuple[type["Model"], tuple[object, ...]]:
        return Model, (self.method, self.settings, self.fitted, self.trained_on, self.stated)

    def __repr__(self) -> str:
        return (
            f"Model({self.method}, diameter={self.diameter}, threshold={self.threshold:.3f}, "
            f"trained on {len(self.trained_on)} images)"
        )


def _only(values: Any, stated: Any) -> Any:
    """`values` without the keys, at any depth, that `stated` lacks."""
    if isinstance(values, dict) and isinstance(stated, dict):
        return {key: _only(values[key], inner) for key, inner in stated.items()}
    if isinstance(values, list | tuple) and isinstance(stated, list) and len(values) == len(stated):
        return list(map(_only, values, stated))
    return values
