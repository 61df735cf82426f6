"""Tables as people keep them: CSV, workbooks, Parquet and DataFrames.

Text is read a batch at a time, so that a million rows never become objects.
"""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, read_whole
from retina_dask.basics.text import decode, plain
from retina_dask.inputs.columns import BATCH_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame

Tabular: TypeAlias = "Location | DataFrame"
_Line: TypeAlias = tuple[int, list[str]]

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 100
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|-+|%|px|pixels|[ucm\xb5]?m|kg|years|mmHg")


class MissingHeading(UsageError):
    """The table lacks the column that was asked for, so it may be some other table."""


@dataclass(frozen=True)
class Sheet:
    """Cells under their headings. Those of a CSV or a workbook are text, and not `typed`.

    `rows` are the numbers that a spreadsheet shows beside them, and `name` is for messages.
    """

    name: str
    table: pa.Table
    rows: pa.ChunkedArray
    typed: bool


def read_sheet(source: Tabular, key: str, known: Sequence[str] = ()) -> Sheet:
    """The table that has a column `key`. That heading and the `known` ones get their plain form."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the DataFrame"
    try:
        if not isinstance(source, str | os.PathLike):
            sheet = _typed(name, _from_frame(source))
        elif (data := read_whole(name)).startswith(b"PAR1"):
            sheet = _typed(name, _from_parquet(data))
        else:
            sheet = _untyped(name, key, *_below_heading(data, key))
        table = sheet.table.rename_columns(_column_names(sheet.table.column_names, key, known))
    except MemoryError:
        raise
    except (ValueError, OSError, pa.ArrowException) as error:
        kind = MissingHeading if isinstance(error, MissingHeading) else UsageError
        raise kind(f"cannot read {name}: {error}") from error
    unnamed = [heading for heading in table.column_names if re.fullmatch(r"unnamed_\d+", heading)]
    blank = [heading for heading in unnamed if table[heading].null_count == len(table)]
    return replace(sheet, table=table.drop_columns(blank))


def workbook_sheets(data: bytes) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The name and the rows of each sheet that a person sees."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                is_ods = b"opendocument" in data[:100]
                found = book.get_sheet_by_name(sheet.name, load_merged_cells=not is_ods)
                rows = found.to_python(skip_empty_area=False)
                # A person's cell that is merged down over both eyes holds for both.
                for (top, column), (bottom, _) in [] if is_ods else found.merged_cell_ranges:
                    for row in rows[top + 1 : bottom + 1]:
                        row[column : column + 1] = rows[top][column : column + 1]
                yield sheet.name, (list(map(_cell_text, row)) for row in rows)
    except CalamineError as error:
        raise ValueError(f"not a readable workbook ({error}); save it as .xlsx or CSV") from error


def is_workbook(data: bytes) -> bool:
    """Whether a file starts as Excel's and LibreOffice's do."""
    return data.startswith(_WORKBOOK_STARTS)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):  # A workbook has no integers, and shows 15 digits.
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


def _from_frame(frame: "DataFrame") -> pa.Table:
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns = []
    for _, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Paths, or a mixture of types.
            columns.append(pa.array(values.map(str, na_action="ignore"), from_pandas=True))
    return pa.table(columns, names=list(map(str, frame.columns)))


def _from_parquet(data: bytes) -> pa.Table:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    return table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])


def _typed(name: str, table: pa.Table) -> Sheet:
    return Sheet(name, table, pa.chunked_array([range(1, len(table) + 1)], pa.int64()), True)


def _untyped(name: str, key: str, header: list[str], lines: Iterable[_Line]) -> Sheet:
    width, batches = len(header), []
    rows = _data_rows(header, key, lines)
    while True:
        # One flat list, since many small ones keep the garbage collector busy.
        numbers: list[int] = []
        flat: list[str] = []
        for number, cells in islice(rows, BATCH_ROWS):
            numbers.append(number)
            flat += cells
        columns = [_trimmed(pa.array(flat[at::width], pa.string())) for at in range(width)]
        batches.append(pa.record_batch([pa.array(numbers, pa.int64()), *columns], ["", *header]))
        if len(numbers) < BATCH_ROWS:
            table = pa.Table.from_batches(batches)
            return Sheet(name, table.remove_column(0), table[0], False)


def _trimmed(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(pc.ascii_rtrim(text, "\0"))
    return pc.if_else(pc.equal(text, ""), None, text)


def _below_heading(data: bytes, key: str) -> tuple[list[str], Iterator[_Line]]:
    """The first row with a cell called `key`, and the rows after it."""
    if not is_workbook(data):
        text = io.TextIOWrapper(io.BytesIO(decode(data).encode()), "utf-8", newline="")
        header, delimiter, number = _find_header(text, key)
        return header, _csv_lines(text, delimiter, number)
    found = {}
    for name, rows in workbook_sheets(data):
        lines = enumerate(rows, 1)
        for _, cells in islice(lines, _MAX_TITLE_LINES):
            if key in map(plain, cells):
                found[name] = cells, lines
                break
    if not found:
        raise MissingHeading(f"no sheet has a column called `{key}`; add one")
    if len(found) > 1:
        raise ValueError(f"the sheets {', '.join(found)} each have a `{key}`; keep one of them")
    return found.popitem()[1]


def _find_header(text: Iterable[str], key: str) -> tuple[list[str], str, int]:
    """The first line with a cell called `key`, the delimiter that shows it, and its number."""
    first = ""
    for number, line in enumerate(islice(text, _MAX_TITLE_LINES), 1):
        first = first or line.strip()
        readings = [
            (next(csv.reader([line[:100_000]], delimiter=mark, skipinitialspace=True), []), mark)
            for mark in _DELIMITERS
        ]
        if found := [reading for reading in readings if key in map(plain, reading[0])]:
            header, delimiter = max(found, key=lambda reading: len(reading[0]))
            # In a lone column, a comma is part of a file's name.
            return header, delimiter if len(header) > 1 else "\t", number
    raise MissingHeading(f"no column is called `{key}`; add one (the file starts {first[:80]!r})")


def _csv_lines(text: Iterable[str], delimiter: str, number: int) -> Iterator[_Line]:
    try:
        for cells in csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            yield number, cells
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} is not valid CSV ({error}); check its quotes"
        ) from error


def _data_rows(header: list[str], key: str, lines: Iterable[_Line]) -> Iterator[_Line]:
    width, at = len(header), list(map(plain, header)).index(key)
    for number, cells in lines:
        if cells == header:
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise ValueError(
                    f"row {number} has {len(cells)} cells under {width} headings; "
                    "put quotes round any cell that holds the separator"
                )
            cells = (cells + [""] * width)[:width]
        if cells[at].strip() or not _is_annotation(cells):
            yield number, cells


def _is_annotation(cells: list[str]) -> bool:
    """Whether a row is blank, or gives the columns' units or their totals."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return all(map(_UNIT.fullmatch, filled)) or bool(_TOTAL.fullmatch(filled[0]))


def _column_names(headings: Sequence[str], key: str, known: Sequence[str]) -> list[str]:
    """Known headings in their plain spelling; the others as typed, but made distinct."""
    names: list[str] = []
    for position, heading in enumerate(headings, 1):
        is_known = plain(heading) in (key, *known)
        name = plain(heading) if is_known else heading.strip()
        if is_known and name in names:
            raise ValueError(f"two columns are called `{name}`; remove one")
        names.append(f"{name or 'unnamed'}_{position}" if not name or name in names else name)
    if key not in names:
        raise MissingHeading(f"no column is called `{key}`; add one (it has {', '.join(names)})")
    return names
