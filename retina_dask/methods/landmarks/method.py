"""A landmarks model: its settings, its arrays, and how they are fitted."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, NoReturn

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.methods.protocol import Count, Fitted, Parameters

if TYPE_CHECKING:
    from retina_dask.methods.landmarks.lessons import Lesson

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


def weights_of(arrays: Mapping[str, Array], network: str) -> dict[str, Array]:
    prefix = f"{network}/"
    return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}


def fit_lessons(
    lessons: Sequence["Lesson"], settings: Settings, base: Fitted | None, tick: Callable[[], object]
) -> Fitted:
    """Train both networks, afresh or on from `base`, calling `tick` after each step."""
    from retina_dask.methods.landmarks.sighting import Overview
    from retina_dask.methods.landmarks.training import Training

    training = Training(lessons, settings.seed, tick)
    start = dict(base.arrays) if base else {"shifts": np.zeros((2, 2), np.float32)}
    steps = settings.steps(adapting=base is not None)
    overview = training.overview(steps[0], weights_of(start, "overview"))
    close_up = training.close_up(steps[1], weights_of(start, "close_up"), Overview(overview))
    arrays = {
        f"{network}/{name}": weight.astype(np.float16)
        for network, weights in (("overview", overview), ("close_up", close_up))
        for name, weight in weights.items()
    }
    return Fitted(arrays | {"shifts": _shifts(lessons, arrays, start["shifts"])}, ())


def _shifts(lessons: Sequence["Lesson"], arrays: Mapping[str, Array], before: Array) -> Array:
    """The median (x, y) from the networks' disc and fovea to the marked ones, in spans.

    The networks learn from turned and mirrored views, so they cannot learn a marker's habit.
    """
    from retina_dask.methods.landmarks.sighting import CloseUp, Overview

    overview, close_up = (
        Overview(weights_of(arrays, "overview")),
        CloseUp(weights_of(arrays, "close_up")),
    )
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
            for found, kept in zip((discs, foveas), before, strict=True)
        ],
        np.float32,
    )


def planes(_: Fitted) -> tuple[str, ...]:
    return ()


def predictor(*_: object) -> NoReturn:
    raise UsageError("this model finds landmarks, not vessels; give it as --landmarks")
