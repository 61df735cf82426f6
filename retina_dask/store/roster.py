"""A listing restated in the store's columns: what is known of each image before it is read."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import pyarrow as pa

from retina_dask.basics.columns import Row
from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import filesystem, is_url, local_path
from retina_dask.inputs.walking import State, local_state, remote_state
from retina_dask.store.schema import COLUMNS, INTERNAL_COLUMNS, MANIFEST_WINS

_FROM_LISTING = ("id", "path", "fov", "label", "second_label", "file_size", "file_modified")
_PIXEL_SIZE = "pixel_spacing_um"


def roster(listed: pa.Table, dicom_tags: Iterable[str], uses_labels: bool) -> pa.Table:
    """The listed columns, then the manifest's own; `manifest_` goes before a name already taken."""
    columns = {name: listed[name] for name in ("id", "path", "file_size", "file_modified")}
    columns |= {"fov_path": listed["fov"], "label_path": listed["label"]}
    columns["companions"] = _companions(listed, ("fov", "label") if uses_labels else ("fov",))
    taken = {column.name for column in (*COLUMNS, *INTERNAL_COLUMNS)}
    taken |= {f"dicom_{tag}" for tag in dicom_tags}
    for field in listed.schema:
        if field.name in _FROM_LISTING:
            continue
        name, values = field.name, listed[field.name]
        if pa.types.is_dictionary(field.type):  # Each block would get a dictionary of its own.
            values = values.cast(field.type.value_type)
        is_text = values.type in (pa.string(), pa.large_string())
        if not (name in MANIFEST_WINS and is_text):
            while name in taken or (name != field.name and name in listed.schema.names):
                name = f"manifest_{name}"
        columns[name] = values
    return pa.table(columns)


def given_facts(companions: str | None) -> Row:
    """What an image's manifest stated that bears on its results."""
    stated = msgspec.json.decode(companions) if companions else {}
    return {_PIXEL_SIZE: stated[_PIXEL_SIZE]} if _PIXEL_SIZE in stated else {}


def _companions(listed: pa.Table, masks: Iterable[str]) -> pa.Array:
    """For each image, all beside its own file whose change calls for doing it again."""
    parts: dict[str, list[Any]] = {}
    for name in masks:
        if listed[name].null_count < listed.num_rows:
            urls = listed[name].to_pylist()
            distinct = list(set(urls) - {None})
            with ThreadPoolExecutor(16) as pool:
                states: dict[str, State] = {}
                for start in range(0, len(distinct), 4096):
                    some = distinct[start : start + 4096]
                    states.update(zip(some, pool.map(_state, some), strict=True))
            parts[name] = [states.get(url) for url in urls]
    if _PIXEL_SIZE in listed.schema.names:
        cells = zip(listed["id"].to_pylist(), listed[_PIXEL_SIZE].to_pylist(), strict=True)
        parts[_PIXEL_SIZE] = [_pixel_size(*cell) for cell in cells]
    if not parts:
        return pa.nulls(listed.num_rows, pa.string())
    facts = (
        {name: value for name, value in zip(parts, values, strict=True) if value is not None}
        for values in zip(*parts.values(), strict=True)
    )
    return pa.array((msgspec.json.encode(f).decode() if f else None for f in facts), pa.string())


def _state(url: str) -> State:
    if not is_url(url):
        return local_state(local_path(url))
    fs, path = filesystem(url)
    try:
        return remote_state(fs.info(path))
    except OSError:
        return None, None


def _pixel_size(image: str, cell: Any) -> float | None:
    if cell is None or not str(cell).strip():
        return None
    try:
        size = float(str(cell).replace(",", "."))  # No pixel is thousands of micrometres across.
    except ValueError:
        size = math.nan
    if not 0.1 <= size <= 500:
        raise UsageError(
            f"the manifest gives {image} a {_PIXEL_SIZE} of {cell!r}; "
            "give micrometres between 0.1 and 500, or leave the cell empty"
        )
    return size
