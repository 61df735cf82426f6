"""Model files: a NumPy archive of arrays and one JSON header, never a pickle."""

import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, check_writable, is_local, read_whole, write_whole
from retina_dask.basics.urls import absolute
from retina_dask.basics.versions import check_format
from retina_dask.methods.model import Model, method_named
from retina_dask.methods.protocol import Fitted

DEFAULT_MODEL = "learned"
BUNDLED = Path(__file__).parent.parent / "models"
FORMAT_VERSION = 1
_HEADER = "retina-dask.json"


class _Header(msgspec.Struct):
    format_version: int
    method: str
    parameters: dict[str, Any]
    features: tuple[str, ...]
    threshold: float
    trained_on: tuple[str, ...]


def load_model(model: Location | Model = DEFAULT_MODEL) -> Model:
    """Open a bundled model by its name, or a model file by its path or URL."""
    if isinstance(model, Model):
        return model
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.npz"))}
    url = absolute(os.fspath(bundled.get(model, model) if isinstance(model, str) else model))
    remedy = f"give {' or '.join(bundled)}, or a file written by `retina-dask train`"
    try:
        with np.load(io.BytesIO(read_whole(url)), allow_pickle=False) as archive:
            arrays = dict(archive)
        fields = msgspec.json.decode(arrays.pop(_HEADER))
        check_format(fields["format_version"], FORMAT_VERSION, f"the model {model}")
        header = msgspec.convert(fields, _Header)
        settings = msgspec.convert(header.parameters, method_named(header.method).Settings)
    except (FileNotFoundError, IsADirectoryError):
        raise UsageError(f"unknown model {os.fspath(model)!r}; {remedy}") from None
    except UsageError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{model} is damaged or is not a model; {remedy}") from error
    fitted = Fitted(arrays, header.features, header.threshold)
    return Model(header.method, settings, fitted, header.trained_on, header.parameters)


def save_model(model: Model, output: Location) -> None:
    """Write `model` to exactly this name. The same model always gives the same bytes."""
    check_model_output(output)
    write_whole(absolute(os.fspath(output)), model_bytes(model))


def model_bytes(model: Model) -> bytes:
    header = _Header(
        FORMAT_VERSION,
        model.method,
        model.parameters,
        model.fitted.features,
        float(model.threshold),
        model.trained_on,
    )
    buffer = io.BytesIO()
    arrays: dict[str, Any] = dict(sorted(model.fitted.arrays.items()))
    np.savez_compressed(buffer, **arrays)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), msgspec.json.encode(header))
    return buffer.getvalue()


def check_model_output(output: Location) -> None:
    """Refuse a place that cannot be written, or that holds something other than a model."""
    url = absolute(os.fspath(output))
    if is_local(url):
        check_writable(url)
    try:
        present = read_whole(url)
    except FileNotFoundError:
        return
    if present and not (present.startswith(b"PK") and _HEADER.encode() in present):
        raise UsageError(f"{output} exists and is not a model; choose another output name")
