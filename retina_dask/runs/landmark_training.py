"""`train --method landmarks`: from manifests of centres and outlines to a model."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

import msgspec

from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.photographs import decode_photograph, load_mask, read_bytes
from retina_dask.decoding.sources import checksum
from retina_dask.evaluation.summary import some_of
from retina_dask.imaging.grid import on_grid
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.inputs.listing import list_inputs
from retina_dask.methods.landmarks.lessons import Lesson, lesson
from retina_dask.methods.landmarks.method import Settings, fit_lessons
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import load_model
from retina_dask.methods.protocol import Parameters
from retina_dask.parallel.serial import one_thread_each
from retina_dask.parallel.workers import map_in_order, progress_bar, say
from retina_dask.runs.inputs import Inputs, as_list


def train_landmarks(
    datasets: Inputs, settings: Parameters, base: Model | None, workers: int | None, progress: bool
) -> Model:
    """Learn from whatever each photograph has of centres and an outline, even neither."""
    assert isinstance(settings, Settings)
    if not find_spec("torch"):
        raise UsageError("training landmarks needs PyTorch; install retina-dask[train]")
    rows = [row for one in as_list(datasets) for row in list_inputs([one]).table.to_pylist()]
    if unknown := set(settings.leave_out) - {row["id"] for row in rows}:
        raise UsageError(f"leave_out names no image in the data sets: {some_of(sorted(unknown))}")
    rows = [row for row in rows if row["id"] not in settings.leave_out]
    with one_thread_each():
        read = map_in_order(partial(_read, settings.diameter), rows, "read", progress, workers)
        lessons = [one for one, _ in read]
        if all(one.disc is None and one.fovea is None for one in lessons):
            raise UsageError(
                "no landmarks to learn from; give a manifest with `disc_x` and `disc_y`, "
                "`fovea_x` and `fovea_y`, or a `disc` column of masks"
            )
        pairs = sum(one.axis is not None for one in lessons)
        outlines = sum(one.radii is not None for one in lessons)
        labelled = f"{pairs} with both centres, {outlines} outlined"
        say(f"Training landmarks on {len(lessons)} images: {labelled}", progress)
        if base is None and not (pairs and outlines):
            say("Training afresh takes some of each, so the bundled model is adapted", progress)
            base = load_model("landmarks")
        steps = sum(settings.steps(adapting=base is not None))
        with progress_bar(steps, "fit", progress, unit="step") as bar:
            fitted = fit_lessons(lessons, settings, base.fitted if base else None, bar.update)
    seen = (*(base.trained_on if base else ()), *(digest for _, digest in read))
    # Ids may name patients, and would be inherited by a model adapted from this one.
    kept = msgspec.structs.replace(settings, leave_out=())
    return Model("landmarks", kept, fitted, tuple(dict.fromkeys(seen)))


def _read(diameter: int, row: Mapping[str, Any]) -> tuple[Lesson, str]:
    try:
        data = read_bytes(row["path"])
        rgb = decode_photograph(data).rgb
        height, width = rgb.shape[:2]
        fov, disc = (
            load_mask(url, (height, width), row["path"]) if url else None
            for url in (row["fov_path"], row["disc_path"])
        )
        outlined = Landmarks() if disc is None else Landmarks.of_disc_mask(disc)
        image, _, placement = on_grid(rgb, diameter, fov)
    except (ImageError, OSError) as error:
        raise UsageError(
            f"cannot train on {row['path']} ({error}); mend it or leave it out"
        ) from error
    marked = Landmarks.of_row(row, "stated_")
    for name, point in (("disc", marked.disc), ("fovea", marked.fovea)):
        if point and not point.within(height, width):
            raise UsageError(
                f"the {name} of {row['id']} lies outside its {width}x{height} pixels; give "
                "coordinates in the photograph's own pixels, and none for what is out of view"
            )
    return lesson(image, marked.on_grid(placement), outlined.on_grid(placement)), checksum(data)
