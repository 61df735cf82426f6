"""Tables as Parquet or CSV, written a block at a time, each with its data dictionary."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

from retina_dask.basics.columns import Column
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, check_writable, replacing
from retina_dask.basics.text import FORMULA
from retina_dask.store.reader import Store
from retina_dask.store.tables import as_text

_PARQUET, _CSV = (".parquet", ".pq"), (".csv",)
_HARMLESS = r"^ *[+-](?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)? *$"


def write_table(store: Store, path: Location) -> None:
    """Write one row for each image: Parquet or CSV, as the name ends."""
    write_blocks(store.table.blocks(), store.table.schema, table_dictionary(store), path)


def table_dictionary(store: Store) -> list[dict[str, str]]:
    """The data dictionary of a store's table, with the columns that came from elsewhere."""
    return dictionary(store.table.schema, store.info.declared)


def dictionary(schema: pa.Schema, declared: Sequence[Column]) -> list[dict[str, str]]:
    """The column, type, unit, meaning and formula of each field of `schema`."""
    known = {column.name: column for column in declared}
    passed_through = Column("", "string", "From the manifest, unchanged")
    return [
        {
            "column": field.name,
            "type": known[field.name].dtype if field.name in known else str(field.type),
            "unit": (column := known.get(field.name, passed_through)).unit,
            "meaning": column.meaning,
            "formula": column.formula,
        }
        for field in schema
    ]


def dictionary_path(path: Location) -> Path:
    """Where a table's dictionary goes: `cohort.parquet` has `cohort.dictionary.csv`."""
    return Path(path).with_suffix(".dictionary.csv")


def write_blocks(
    blocks: Iterable[pa.Table], schema: pa.Schema, entries: list[dict[str, str]], path: Location
) -> None:
    """Write a table and its dictionary. An earlier file stays until the new one is whole."""
    suffix = Path(path).suffix.lower()
    if suffix not in _PARQUET + _CSV:
        raise UsageError(f"cannot tell the format of {path}; end its name in .parquet or .csv")
    for target in (path, dictionary_path(path)):
        check_writable(target)
    _refuse_other_table(Path(path), schema)
    with replacing(path) as partial, replacing(dictionary_path(path)) as partial_dictionary:
        (_write_csv if suffix in _CSV else _write_parquet)(blocks, schema, partial)
        described = pa.Table.from_pylist(entries)
        _write_csv([described], described.schema, partial_dictionary)


def _refuse_other_table(path: Path, schema: pa.Schema) -> None:
    """A slip such as `--table cohort.csv` must not replace the study's own list of images."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(ValueError), path.open("rb") as file:
        is_csv = path.suffix.lower() in _CSV
        found = pcsv.open_csv(file).schema if is_csv else pq.read_schema(file)
        if found.names[:4] == schema.names[:4]:
            return
    raise UsageError(f"{path} exists and is not an earlier export; choose another name")


def _write_parquet(blocks: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for block in blocks:
            writer.write_table(block)


def _write_csv(blocks: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    names = _inert(pa.chunked_array([schema.names], pa.string())).to_pylist()

    def for_spreadsheet(block: pa.Table) -> pa.Table:
        columns = [
            values if pa.types.is_primitive(values.type) else _inert(as_text(values))
            for values in block.columns
        ]
        return pa.table(columns, names=names)

    written = for_spreadsheet(schema.empty_table()).schema
    with path.open("wb") as file, pcsv.CSVWriter(file, written) as writer:
        for block in blocks:
            writer.write_table(for_spreadsheet(block))


def _inert(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe before whatever a spreadsheet would run, but not before a signed number."""
    runs = pc.and_not(
        pc.match_substring_regex(text, f"^{FORMULA}"), pc.match_substring_regex(text, _HARMLESS)
    )
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
