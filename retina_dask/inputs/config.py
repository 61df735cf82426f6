"""Pipeline files: TOML with a table for each verb, whose keys are that verb's arguments."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.urls import absolute, is_url
from retina_dask.inputs.cluster_config import Jobs, Positive
from retina_dask.inputs.experiment_config import Experiment

Text = str | UnsetType
Texts = str | list[str] | UnsetType
Flag = bool | UnsetType
Count = Positive | UnsetType


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    """A key that is left out stays unset, so each default stands once, in its verb."""


class _Parallel(_Table):
    workers: Count = UNSET


class _Run(_Parallel):
    inputs: Texts = UNSET
    output: Text = UNSET
    retry_failed: Flag = UNSET
    scheduler: Text = UNSET
    cluster: Jobs | UnsetType = UNSET


class _Train(_Parallel):
    datasets: Texts = UNSET
    output: Text = UNSET
    method: Text = UNSET
    from_model: Text = UNSET
    parameters: dict[str, Any] | UnsetType = UNSET


class _Measure(_Run):
    diameter: Count = UNSET


class _Cube(_Measure):
    scales: list[float] | UnsetType = UNSET


class _Segment(_Run):
    model: Text = UNSET
    exact: Flag = UNSET
    measures: Flag = UNSET
    probabilities: Flag = UNSET
    dicom_tags: list[str] | UnsetType = UNSET
    batch_size: Count = UNSET
    time_limit: float | UnsetType = UNSET
    memory_limit: float | UnsetType = UNSET
    performance_report: Text = UNSET


class _OfStore(_Parallel):
    store: Text = UNSET


class _Verify(_OfStore):
    repair: Flag = UNSET


class _Evaluate(_OfStore):
    dataset: Text = UNSET
    allow_training_images: Flag = UNSET


class _Export(_OfStore):
    table: Text = UNSET
    segments: Text = UNSET
    masks: Text = UNSET
    probabilities: Text = UNSET
    overlays: Text = UNSET


class _Report(_OfStore):
    output: Text = UNSET
    by: Texts = UNSET
    labels: Text = UNSET


class _Pipeline(_Table):
    """The steps, in the order in which they run."""

    cube: _Cube | None = None
    train: _Train | None = None
    segment: _Segment | None = None
    measure: _Measure | None = None
    verify: _Verify | None = None
    evaluate: _Evaluate | None = None
    export: _Export | None = None
    report: _Report | None = None
    experiment: Experiment | None = None


_PATH_KEYS = {
    *("inputs", "output", "store", "datasets", "dataset", "training", "test", "labels", "scratch"),
    *("table", "segments", "masks", "probabilities", "overlays", "performance_report"),
}
_MODEL_KEYS = {"model", "from_model"}
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)")


def read_pipeline(path: Location) -> dict[str, Any]:
    """Each step's arguments, in running order. Paths in the file are relative to the file."""
    try:
        tables = tomllib.loads(Path(path).read_text("utf-8-sig"))
        pipeline = msgspec.convert(_resolved(tables, Path(path).absolute().parent), _Pipeline)
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}); check the path") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UsageError) as error:
        raise UsageError(f"{path}: {str(error).replace('`$.', '`')}; correct the file") from error
    steps = {name: step for name, step in msgspec.structs.asdict(pipeline).items() if step}
    return {name: _arguments(step) for name, step in steps.items()}


def read_defaults(path: Location, verb: str) -> dict[str, Any]:
    """One verb's arguments from a pipeline file, as plain values."""
    steps = read_pipeline(path)
    if verb not in steps:
        raise UsageError(f"{path} has no [{verb}] table; put this verb's settings under one")
    return msgspec.to_builtins(steps[verb])


def _arguments(step: msgspec.Struct) -> dict[str, Any]:
    if not isinstance(step, _Table):
        return {"experiment": step}
    return {key: value for key, value in msgspec.structs.asdict(step).items() if value is not UNSET}


def _resolved(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict) and key != "parameters":
        return {name: _resolved(inner, folder, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_resolved(inner, folder, key) for inner in value]
    if not isinstance(value, str) or key not in _PATH_KEYS | _MODEL_KEYS:
        return value
    if not value.strip() or not value.isprintable():  # TOML reads the \t of "D:\tests" as a tab.
        raise UsageError(f"`{key}` is {value!r}, which is no path (write a backslash as /)")
    text = _VARIABLE.sub(lambda found: _variable(found[1] or found[2], key), value)
    is_bundled = key in _MODEL_KEYS and text.isalpha() and not (folder / text).is_file()
    return text if is_url(text) or is_bundled else absolute(folder / Path(text).expanduser())


def _variable(name: str, key: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"`{key}` uses ${name}, which is not set in the environment")
    # A folder in the environment is relative to where the command runs, not to the file.
    return absolute(os.environ[name]) if os.path.isdir(os.environ[name]) else os.environ[name]
