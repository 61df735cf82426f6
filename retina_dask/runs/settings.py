"""What a run asks of a store, and whether a store that exists can give it."""

import math
import uuid

import msgspec

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute
from retina_dask.imaging.grid import grid_side
from retina_dask.methods.landmarks.method import Parts
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import load_model
from retina_dask.store.info import Kind, ModelInfo, StoreInfo, StoreSettings
from retina_dask.store.models import recall
from retina_dask.store.root import read_info

LARGEST_BATCH = 256
_BLOCK_ROWS = 8192


def describe_store(
    kind: Kind, settings: StoreSettings, batch_size: int, model: Model | None = None
) -> StoreInfo:
    """The attributes of a new store."""
    if not 1 <= batch_size <= LARGEST_BATCH:
        raise UsageError(f"the batch size is {batch_size}; give 1 to {LARGEST_BATCH}")
    if not 64 <= settings.diameter <= 2048:
        raise UsageError(f"the diameter is {settings.diameter}; give 64 to 2048 pixels")
    made_by = None
    if model is not None:
        if not model.planes:
            raise UsageError("this model finds landmarks, not vessels; give it as --landmarks")
        parameters = msgspec.json.decode(msgspec.json.encode(model.settings))
        threshold = float(model.threshold)
        made_by = ModelInfo(model.method, model.digest, threshold, parameters, model.trained_on)
    return StoreInfo(
        uid=uuid.uuid4().hex,
        kind=kind,
        model=made_by,
        settings=settings,
        side=grid_side(settings.diameter),
        batch_size=batch_size,
        # Whole batches, so that no shard spans two blocks.
        block_rows=batch_size * math.ceil(_BLOCK_ROWS / batch_size),
    )


def model_for(output: Location, given: Location | Model | None) -> Model:
    """The model that is given, else the one that made the store, else the default."""
    url = absolute(output)
    present = read_info(url) if given is None else None
    if present is None or present.model is None:
        return load_model() if given is None else load_model(given)
    model = recall(url, present.model.method, present.model.digest)
    if model is None:
        raise UsageError(f"{url} was made by the model {_named(present.model)}; give it as --model")
    return model


def landmarks_for(given: Location | Model | None, measures: bool) -> Model | None:
    """The landmarks model that is given, once it is known to be a sound one and to be of use."""
    if given is None:
        return None
    if not measures:
        raise UsageError("--no-measures leaves out the landmarks too; give one option or the other")
    model = load_model(given)
    if model.method != "landmarks":
        raise UsageError(
            f"a {model.method} model finds no landmarks; give `landmarks`, or a file written by "
            "`retina-dask train --method landmarks`"
        )
    Parts.of(model.fitted)
    return model


def diameter_for(output: Location | None, given: int | None) -> int:
    """The diameter that is given, else the store's, else the default model's."""
    if given is not None:
        return given
    present = None if output is None else read_info(absolute(output))
    return present.settings.diameter if present else load_model().diameter


def agreed_settings(url: str, present: StoreInfo | None, wanted: StoreInfo) -> StoreSettings:
    """The settings with which to go on. Measurements can be added, and people be named."""
    if present is None:
        return wanted.settings
    was, now = present.settings, wanted.settings
    now = msgspec.structs.replace(
        now,
        names=was.names if now.names is None else now.names,
        dicom_person=was.dicom_person or now.dicom_person,
        landmarks=now.landmarks or was.landmarks,
    )
    could_be = msgspec.structs.replace(
        was,
        measures=was.measures or now.measures,
        names=now.names,
        dicom_person=now.dicom_person,
        landmarks=now.landmarks,
    )
    differences = differences_of(present, wanted, could_be, now)
    if differences:
        raise UsageError(
            f"{url} was made another way ({differences}); "
            "repeat its settings, or choose a new output"
        )
    return now


def differences_of(
    first: StoreInfo, second: StoreInfo, was: StoreSettings, now: StoreSettings
) -> str:
    """How two stores differ in kind, in model, or in these settings of theirs."""
    if first.kind != second.kind:
        return f"by `{first.kind}`, not `{second.kind}`"
    if first.model and second.model and first.model.digest != second.model.digest:
        return f"model {_named(first.model)}, not {_named(second.model)}"
    old, new = map(msgspec.structs.asdict, (was, now))
    return "; ".join(f"{key} {old[key]}, not {new[key]}" for key in old if old[key] != new[key])


def _named(model: ModelInfo) -> str:
    return f"{model.method} {model.digest[:12]}"
