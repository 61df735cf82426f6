"""Manifests: which photographs there are, which files go with them, and what is known of them."""

import os
import posixpath
from collections.abc import Callable
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import absolute, is_url, join, local_path, parent, real, without_dots
from retina_dask.decoding.formats import image_stem
from retina_dask.inputs import cells
from retina_dask.inputs.columns import (
    BATCH_ROWS,
    ROLES,
    STATED_NUMBERS,
    STATED_TEXTS,
    listed_table,
    with_values,
)
from retina_dask.inputs.ids import distinct_ids, ids_below, repeated
from retina_dask.inputs.sheets import Sheet, Tabular, read_sheet
from retina_dask.inputs.walking import states

_STATED = (*STATED_TEXTS, *STATED_NUMBERS)
_SMALLEST_PIXEL_UM, _LARGEST_PIXEL_UM = 0.1, 500


def read_manifest(source: Tabular) -> tuple[pa.Table, pa.Table]:
    """A table of `LISTED`, and one of the manifest's own columns."""
    sheet = read_sheet(source, "path", ("id", *ROLES, *_STATED))
    if not len(sheet.table):
        raise UsageError(f"{sheet.name} has no rows; list a photograph under `path`")
    is_file = isinstance(source, str | os.PathLike)
    folder = parent(absolute(sheet.name)) if is_file else absolute(".")
    headings, locate = sheet.table.column_names, _locator(folder)
    try:
        columns = {f"stated_{name}": _stated(sheet, name) for name in _STATED if name in headings}
        roles = [r for r in ROLES if r in headings and _names_files(sheet.table[r], locate)]
        for role in roles:
            files = cells.present(cells.texts(sheet.table[role]))
            columns[f"{role}_path"], _, columns[f"{role}_stamp"] = _files(files, locate)
        paths, columns["file_size"], columns["file_stamp"] = _files(
            cells.texts(sheet.table["path"]), locate
        )
        given = cells.identifiers(sheet, "id") if "id" in headings else pa.nulls(len(paths), "str")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise UsageError(f"a column of {sheet.name} has the wrong type: {error}") from error
    ids = pc.coalesce(given, ids_below(paths, folder)) if given.null_count else given
    if paths.null_count:
        numbered = pc.binary_join_element_wise("row", sheet.rows.cast(pa.string()), " ")
        ids, paths = pc.coalesce(ids, numbered), paths.fill_null("")
    columns |= {"id": ids, "path": paths, "named": given.is_valid()}
    origin = real(absolute(sheet.name)) if is_file else "dataframe"
    table = listed_table(columns, origin=origin, in_manifest=True)
    used = {"id", "path", *roles, *_STATED}
    own = sheet.table.select([name for name in headings if name not in used])
    for name in own.column_names:
        own = with_values(own, **{name: _own(own[name], sheet.typed)})
    return with_values(table, id=_checked_ids(table, sheet)), own


def _stated(sheet: Sheet, name: str) -> pa.ChunkedArray:
    if name == "laterality":
        found, unknown = cells.sides(cells.texts(sheet.table[name]))
        remedy = "write L, R, left, right, OS or OD, or give the column another heading"
        cells.refuse(sheet, name, unknown, remedy)
        return found
    if name == "camera":
        return cells.present(cells.texts(sheet.table[name]))
    if name in STATED_TEXTS:
        return cells.participants(sheet, name)
    found = cells.numbers(sheet, name)
    if name == "pixel_spacing_um":
        wrong = pc.or_(pc.less(found, _SMALLEST_PIXEL_UM), pc.greater(found, _LARGEST_PIXEL_UM))
        remedy = f"give micrometres between {_SMALLEST_PIXEL_UM} and {_LARGEST_PIXEL_UM}"
        cells.refuse(sheet, name, wrong, f"{remedy}, or leave the cell empty")
    return found


def _own(values: pa.ChunkedArray, typed: bool) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):  # Each stored block would get a dictionary of its own.
        values = values.cast(values.type.value_type)
    if pa.types.is_large_string(values.type) or pa.types.is_null(values.type):
        return values.cast(pa.string())
    return values if typed else cells.inferred(values)


def _names_files(values: pa.ChunkedArray, locate: Callable[[str], str]) -> bool:
    """Whether a column holds files. `label` is often a diagnosis, and `fov` an angle."""
    if pa.types.is_nested(values.type):
        return False
    found = pc.unique(cells.present(cells.texts(values)).drop_null())[:BATCH_ROWS].to_pylist()
    if not found or any(is_url(cell) or image_stem(cell) is not None for cell in found):
        return True
    return any(size is not None for size, _ in states([locate(cell) for cell in found[:100]]))


def _locator(folder: str) -> Callable[[str], str]:
    """Where a cell points. A backslash separates folders, unless a name really holds one."""
    tidy, is_remote, start = cache(without_dots), is_url(folder), folder.rstrip("/") + "/"

    def locate(cell: str) -> str:
        if is_url(cell) or cell.startswith("~/"):
            return absolute(cell)
        if "\\" in cell and not os.path.lexists(local_path(posixpath.join(folder, cell))):
            cell = cell.replace("\\", "/")
        if not cell.startswith("/"):
            if is_remote:
                return join(folder, cell)
            cell = start + cell
        above, dots, below = cell.rpartition("/../")
        return posixpath.normpath(f"{tidy(above + dots).rstrip('/')}/{below}" if dots else below)

    return locate


def _files(text: pa.ChunkedArray, locate: Callable[[str], str]) -> list[pa.ChunkedArray]:
    """The absolute path, the size and the stamp of the file in each cell."""
    paths, sizes, stamps = [], [], []
    for start in range(0, len(text), BATCH_ROWS):
        urls = [cell and locate(cell) for cell in text[start : start + BATCH_ROWS].to_pylist()]
        size, stamp = zip(*states(urls), strict=True)
        paths.append(pa.array(urls, pa.string()))
        sizes.append(pa.array(size, pa.int64()))
        stamps.append(pa.array(stamp, pa.int64()))
    return [pa.chunked_array(chunks) for chunks in (paths, sizes, stamps)]


def _checked_ids(table: pa.Table, sheet: Sheet) -> pa.ChunkedArray:
    """The ids. Different files may get longer ones, but what the manifest repeats is refused."""
    if not len(repeated(table["id"])):
        return table["id"]
    is_chosen = pc.or_(table["named"], pc.equal(table["path"], ""))
    keys = pc.if_else(is_chosen, table["id"], table["path"])
    if len(twice := repeated(keys)):
        shown = "; ".join(
            f"{table['id'][pc.index(keys, key).as_py()].as_py()!r} in rows "
            + ", ".join(map(str, sheet.rows.filter(pc.equal(keys, key))[:10].to_pylist()))
            for key in twice[:5]
        )
        more = f" and {len(twice) - 5} more" if len(twice) > 5 else ""
        raise UsageError(f"duplicate ids in {sheet.name}: {shown}{more}; give each its own `id`")
    return distinct_ids(table)
