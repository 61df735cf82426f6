"""Tables as Parquet, CSV or a workbook, written a block at a time. Text stays text in each."""

import datetime
import io
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

from retina_dask.basics.errors import UsageError
from retina_dask.basics.text import FORMULA
from retina_dask.store.tables import as_text

# Below the heading, and across.
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384
# A spreadsheet keeps no more digits of a number, and no more letters in a cell.
_SHEET_NUMBERS, _SHEET_TEXT = 10**15, 32_767
_HARMLESS = r"^ *[+-](?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)? *$"


@dataclass(frozen=True)
class Content:
    """A table, with what is said of its columns and of its origin."""

    schema: pa.Schema
    blocks: Iterable[pa.Table]
    dictionary: pa.Table
    provenance: Mapping[str, Any]


def writer_for(path: Path) -> Callable[[Content, BinaryIO], None]:
    """The function that writes the format in which the name ends."""
    if path.suffix.lower() not in WRITERS:
        raise UsageError(f"cannot tell the format of {path}; end it in .parquet, .csv or .xlsx")
    return WRITERS[path.suffix.lower()]


def check_size(path: Path, rows: int, columns: int = 0) -> None:
    """Refuse a workbook that a spreadsheet would cut short."""
    if writer_for(path) is _write_workbook:
        _check_sheet(rows, columns)


def csv_text(table: pa.Table) -> bytes:
    """A small table as a CSV file's content."""
    _write_csv(table.schema, [table], file := io.BytesIO())
    return file.getvalue()


def _write_csv(schema: pa.Schema, blocks: Iterable[pa.Table], file: BinaryIO) -> None:
    names = _inert(pa.chunked_array([schema.names], pa.string())).to_pylist()

    def for_spreadsheet(block: pa.Table) -> pa.Table:
        columns = [
            values if pa.types.is_primitive(values.type) else _inert(as_text(values))
            for values in block.columns
        ]
        return pa.table(columns, names=names)

    written = for_spreadsheet(schema.empty_table()).schema
    with pcsv.CSVWriter(file, written) as writer:
        for block in blocks:
            writer.write_table(for_spreadsheet(block))


def _inert(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe before whatever a spreadsheet would run, but not before a signed number."""
    runs = pc.and_not(
        pc.match_substring_regex(text, f"^{FORMULA}"), pc.match_substring_regex(text, _HARMLESS)
    )
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)


def _write_parquet(content: Content, file: BinaryIO) -> None:
    # Measurements seldom repeat, so a dictionary of their values only takes time.
    repeating = [field.name for field in content.schema if not pa.types.is_floating(field.type)]
    options = {"compression": "zstd", "use_dictionary": repeating}
    with pq.ParquetWriter(file, content.schema, **options) as writer:
        for block in filter(len, content.blocks):
            writer.write_table(block)
        writer.add_key_value_metadata({"retina_dask": json.dumps(content.provenance)})


def _write_workbook(content: Content, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    origin = content.provenance
    about = pa.table({"key": list(origin), "value": [json.dumps(one) for one in origin.values()]})
    sheets = {
        "table": (content.schema, content.blocks),
        "dictionary": (content.dictionary.schema, [content.dictionary]),
        "provenance": (about.schema, [about]),
    }
    options = {"constant_memory": True, "use_zip64": True, "remove_timezone": True}
    with tempfile.TemporaryDirectory(prefix="retina-dask-") as rows:
        book = Workbook(file, options | {"tmpdir": rows})
        for name, (schema, blocks) in sheets.items():
            _fill_sheet(book, book.add_worksheet(name), schema, blocks)
        book.close()


def _fill_sheet(book: Any, sheet: Any, schema: pa.Schema, blocks: Iterable[pa.Table]) -> None:
    def text(row: int, column: int, value: str) -> None:
        if len(value) > _SHEET_TEXT:
            raise UsageError(f"{schema.names[column]} is too long for a cell; use .csv or .parquet")
        if value.startswith("<r>") and value.endswith("</r>"):  # It would pass as the file's XML.
            sheet.write_rich_string(row, column, value[0], value[1], value[2:])
        elif value:
            sheet.write_string(row, column, value)

    def whole(row: int, column: int, value: int) -> None:
        if abs(value) < _SHEET_NUMBERS:
            sheet.write_number(row, column, value)
        else:
            text(row, column, str(value))

    day, moment = (
        book.add_format({"num_format": f}) for f in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
    )
    put: dict[type, Callable[..., Any]] = {str: text, int: whole}
    put |= {float: sheet.write_number, bool: sheet.write_boolean}
    put[datetime.date] = lambda *cell: sheet.write_datetime(*cell, day)
    put[datetime.datetime] = lambda *cell: sheet.write_datetime(*cell, moment)
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(schema.names):
        text(0, column, name)
    row = 0
    for part in (batch for block in blocks for batch in block.to_batches(4096)):
        _check_sheet(row + len(part), len(schema))
        for values in zip(*map(_cells, part.columns), strict=True):
            row += 1
            for column, value in enumerate(values):
                if value is not None:
                    put[type(value)](row, column, value)


def _cells(values: pa.Array) -> list[Any]:
    kinds = ("integer", "boolean", "date")
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values := values.cast(pa.float64())), values, None)
    elif not any(getattr(pa.types, f"is_{kind}")(values.type) for kind in kinds):
        values = as_text(pa.chunked_array([values]))
    return values.to_pylist()


def _check_sheet(rows: int, columns: int) -> None:
    if rows > SHEET_ROWS or columns > SHEET_COLUMNS:
        raise UsageError(
            f"a sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and this table has "
            "more; use .parquet or .csv, or select fewer rows with --where"
        )


WRITERS: dict[str, Callable[[Content, BinaryIO], None]] = {
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".csv": lambda content, file: _write_csv(content.schema, content.blocks, file),
    ".xlsx": _write_workbook,
}
