"""A landmarks model: its settings, its arrays, and how they are fitted."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.methods.landmarks import looks
from retina_dask.methods.network.unet import Weights
from retina_dask.methods.protocol import Count, Fitted, Parameters

if TYPE_CHECKING:
    from retina_dask.methods.landmarks.lessons import Lesson

_NETWORKS = {"overview": looks.OVERVIEW, "close_up": looks.CLOSE_UP}
# Fewer marks than this do not show where their makers put a centre.
_FEWEST_MARKS = 20


class Settings(Parameters, frozen=True):
    """Steps are of 16 views. `leave_out` holds the ids of photographs that must not be learned."""

    diameter: Annotated[int, msgspec.Meta(ge=320, le=2048)] = 640
    overview_steps: Count = 3000
    close_up_steps: Count = 3000
    adapting_steps: Count = 300
    leave_out: tuple[str, ...] = ()

    def steps(self, adapting: bool) -> tuple[int, int]:
        return (
            (self.adapting_steps,) * 2 if adapting else (self.overview_steps, self.close_up_steps)
        )


class Parts(NamedTuple):
    """What a model learns. `shifts` are (x, y) for the disc, then the fovea: see `_shifts`."""

    overview: Weights
    close_up: Weights
    shifts: Array

    @classmethod
    def of(cls, fitted: Fitted) -> "Parts":
        """Check a model's arrays, which may have come from anywhere."""
        shifts = fitted.arrays.get("shifts", np.empty(0))
        try:
            overview, close_up = (
                net.checked({n.removeprefix(f"{name}/"): a for n, a in fitted.arrays.items()})
                for name, net in _NETWORKS.items()
            )
            if shifts.shape != (2, 2) or shifts.dtype.kind != "f" or not np.isfinite(shifts).all():
                raise ValueError("shifts is not (2, 2) finite numbers")
        except ValueError as error:
            raise UsageError(f"the landmarks model is damaged ({error}); train it again") from error
        return cls(overview, close_up, shifts)

    def fitted(self) -> Fitted:
        """The weights in half precision, which halves the file."""
        arrays = {
            f"{network}/{name}": weight.astype(np.float16)
            for network, weights in zip(_NETWORKS, self[:2], strict=True)
            for name, weight in weights.items()
        }
        return Fitted(arrays | {"shifts": self.shifts}, ())


def fit_lessons(
    lessons: Sequence["Lesson"], settings: Settings, base: Fitted | None, tick: Callable[[], object]
) -> Fitted:
    """Train both networks, afresh or on from `base`, calling `tick` after each step."""
    from retina_dask.methods.landmarks.sighting import Overview
    from retina_dask.methods.landmarks.training import Training

    training = Training(lessons, settings.seed, tick)
    start = Parts.of(base) if base else Parts({}, {}, np.zeros((2, 2), np.float32))
    steps = settings.steps(adapting=base is not None)
    overview = training.overview(steps[0], start.overview)
    close_up = training.close_up(steps[1], start.close_up, Overview(overview))
    kept = Parts.of(Parts(overview, close_up, start.shifts).fitted())
    return kept._replace(shifts=_shifts(lessons, kept)).fitted()


def _shifts(lessons: Sequence["Lesson"], parts: Parts) -> Array:
    """The median (x, y) from the networks' disc and fovea to the marked ones, in spans.

    The networks learn from turned and mirrored views, so they cannot learn a marker's habit.
    """
    from retina_dask.methods.landmarks.sighting import CloseUp, Overview

    overview, close_up = Overview(parts.overview), CloseUp(parts.close_up)
    discs, foveas = [], []
    for lesson in lessons:
        picture = lesson.picture
        disc, fovea, _, span = overview.survey(*picture)
        if lesson.disc is not None and lesson.marked_disc:
            discs.append((lesson.disc - close_up.margin(*picture, disc.at, span).centre) / span)
        if lesson.fovea is not None:
            foveas.append((lesson.fovea - close_up.fovea(*picture, fovea.at, span)) / span)
    return np.array(
        [
            np.median([np.real(found), np.imag(found)], axis=1)
            if len(found) >= _FEWEST_MARKS
            else kept
            for found, kept in zip((discs, foveas), parts.shifts, strict=True)
        ],
        np.float32,
    )


def planes(_: Fitted) -> tuple[str, ...]:
    return ()


def predictor(*_: object) -> NoReturn:
    raise UsageError("this model finds landmarks, not vessels; give it as --landmarks")
