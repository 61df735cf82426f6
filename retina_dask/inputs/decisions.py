"""What people hand back: lists of participants, and tables of decisions."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, read_whole
from retina_dask.basics.text import FORMULA, decode, plain
from retina_dask.inputs import cells
from retina_dask.inputs.ids import repeated
from retina_dask.inputs.sheets import (
    MissingHeading,
    Sheet,
    Tabular,
    is_workbook,
    read_sheet,
    workbook_sheets,
)

# By preference: one of our own tables has `id` too, which names a photograph.
_PERSON_HEADINGS = (
    *("person", "eid", "f.eid"),
    *(f"{who}{end}" for who in ("participant", "patient", "subject") for end in ("_id", "")),
    *("person_id", "id"),
)
_CELL = r'\s*"[^"]*"|[^,;\t|]+'


def read_people(path: Location) -> list[str]:
    """The people in a list: one a line, as UK Biobank sends it, or under a heading."""
    sheet = _headed_list(path) or _bare_list(os.fspath(path))
    people = cells.participants(sheet, sheet.table.column_names[0])
    return pc.unique(_unprotected(people).drop_null()).to_pylist()


def read_table(source: Tabular, key: str = "id") -> pa.Table:
    """A table with one row for each `key`. Cells are text or null, under plain headings."""
    sheet = read_sheet(source, key)
    keys = cells.identifiers(sheet, key)
    cells.refuse(sheet, key, keys.is_null(), "fill it in, or delete the row")
    cells.refuse(sheet, key, pc.is_in(keys, repeated(keys)), "it comes again later; keep one row")
    columns = {key: _unprotected(keys)}
    headings = sheet.table.column_names
    for heading, values in zip(headings, sheet.table.columns, strict=True):
        name = heading if plain(heading) in (*headings, *columns) else plain(heading)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Lists are no decisions.
            columns.setdefault(name, _unprotected(cells.texts(values)))
    return pa.table(columns)


def _headed_list(path: Location) -> Sheet | None:
    for heading in _PERSON_HEADINGS:
        with suppress(MissingHeading):
            sheet = read_sheet(path, heading)
            return replace(sheet, table=sheet.table.select([heading]))
    return None


def _bare_list(path: str) -> Sheet:
    data = read_whole(path)
    if data.startswith(b"PAR1"):
        raise UsageError(f"{path} has no column called `person` or `eid`; add one")
    if is_workbook(data):
        rows = [row for _, sheet in workbook_sheets(data) for row in sheet]
    else:
        rows = [re.findall(_CELL, line) for line in decode(data).splitlines()]
    filled = ([name for cell in row if (name := cell.strip().strip('"').strip())] for row in rows)
    lines = [(number, row) for number, row in enumerate(filled, 1) if row]
    # Above numbered people, words are a title or a heading.
    below = list(dropwhile(lambda line: _is_title(line[1]), lines))
    if below and all(row[0][0].isdigit() for _, row in below):
        lines = below
    for number, row in lines:
        if len(row) > 1:
            raise UsageError(
                f"row {number} of {path} has {len(row)} cells; give one person a line, "
                "or head their column `person`"
            )
    people = pa.array([row[0] for _, row in lines], pa.string())
    numbers = pa.chunked_array([[number for number, _ in lines]], pa.int64())
    return Sheet(path, pa.table({"person": people}), numbers, False)


def _is_title(row: list[str]) -> bool:
    """Whether a row is surely no person. One that is kept in doubt merely matches nobody."""
    return not re.search(r"\d{5}|^\S*\d\S*$|^\d", row[0])


def _unprotected(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the apostrophe that an export puts before what a spreadsheet would run."""
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")
