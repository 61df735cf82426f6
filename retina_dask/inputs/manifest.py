"""Manifests: CSV as spreadsheets save it, and Parquet. A million rows never become objects."""

import csv
import io
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import absolute, filesystem, is_url, join, local_path, parent
from retina_dask.inputs.walking import State, local_state, remote_state

COMPANIONS = ("fov", "label", "second_label")
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("id", "path", *COMPANIONS)]
    + [("file_size", pa.int64()), ("file_modified", pa.int64())]
)
_KNOWN = ("id", "path", *COMPANIONS)
_UNDERSTOOD = (*_KNOWN, "pixel_spacing_um")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 100
_BATCH_ROWS = 20_000


def read_manifest(url: str) -> tuple[pa.Table, bool]:
    """The listing's columns and then the manifest's own; and whether it has an `id` column."""
    fs, path = filesystem(url)
    tables, numbers, has_ids = [], [], False
    try:
        with fs.open(path, "rb") as file:
            is_parquet = file.read(4) == b"PAR1"
            file.seek(0)
            for batch, rows in _parquet_batches(file) if is_parquet else _csv_batches(file):
                batch = batch.rename_columns(_column_names(batch.column_names))
                has_ids = "id" in batch.column_names
                tables.append(_resolve(batch, rows, parent(url)))
                numbers.append(pa.array(rows, pa.int64()))
    except UnicodeDecodeError as error:
        raise UsageError(f"the manifest {url} is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, OSError, pa.ArrowException) as error:
        raise UsageError(f"cannot read the manifest {url}: {error}") from error
    if not tables:
        raise UsageError(f"the manifest {url} has no rows; list a photograph under `path`")
    table = pa.concat_tables(tables)
    _refuse_duplicates(table["id"], pa.chunked_array(numbers), url)
    unnamed = [name for name in table.column_names if re.fullmatch(r"unnamed_\d+", name)]
    return table.drop_columns([n for n in unnamed if table[n].null_count == len(table)]), has_ids


def repeated(values: pa.ChunkedArray) -> pa.Array:
    """The values that occur more than once. Sorting takes far less memory than hashing."""
    ordered = values.take(pc.sort_indices(values))
    return pc.unique(ordered[1:].filter(pc.equal(ordered[1:], ordered[:-1])))


def _parquet_batches(file: IO[bytes]) -> Iterator[tuple[pa.Table, Sequence[int]]]:
    import pyarrow.parquet

    done = 0
    for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_BATCH_ROWS):
        names = [name for name in batch.column_names if not name.startswith("__index_level_")]
        yield pa.table(batch.select(names)), range(done + 1, done + 1 + len(batch))
        done += len(batch)


def _csv_batches(file: IO[bytes]) -> Iterator[tuple[pa.Table, Sequence[int]]]:
    """Cells as text, and the number that a spreadsheet shows beside each row."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    header, delimiter, header_row = _find_header(text)
    rows = _data_rows(text, header, delimiter, header_row)
    while batch := list(islice(rows, _BATCH_ROWS)):
        numbers, cells = zip(*batch, strict=True)
        columns = [
            pa.array([cell or None for cell in column], pa.string())
            for column in zip(*cells, strict=True)
        ]
        yield pa.table(columns, names=header), numbers


def _find_header(text: IO[str]) -> tuple[list[str], str, int]:
    """The first line with a cell called `path`, the delimiter that shows it, and its number."""
    first = ""
    for number in range(1, _MAX_TITLE_LINES):
        line = text.readline(100_000)
        first = first or line.strip()
        readings = [
            (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), delimiter)
            for delimiter in _DELIMITERS
        ]
        found = [reading for reading in readings if "path" in map(_plain, reading[0])]
        if found:
            header, delimiter = max(found, key=lambda reading: len(reading[0]))
            # In a lone column, a comma is part of a file's name.
            return header, delimiter if len(header) > 1 else "\t", number
    raise ValueError(f"no column is called `path`; add one (the file starts {first[:80]!r})")


def _data_rows(
    text: IO[str], header: list[str], delimiter: str, number: int
) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    try:
        for cells in csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            if cells == header or not "".join(cells).strip():
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise ValueError(
                        f"row {number} has {len(cells)} cells under {width} headings; "
                        f"put quotes round any cell that holds {delimiter!r}"
                    )
                cells = (cells + [""] * width)[:width]
            yield number, cells
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} is not valid CSV ({error}); check its quotes"
        ) from error


def _plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def _column_names(headings: Sequence[str]) -> list[str]:
    """Known headings in their plain spelling; the others as typed, but made distinct."""
    names: list[str] = []
    for position, heading in enumerate(headings, 1):
        name = _plain(heading) if _plain(heading) in _UNDERSTOOD else heading.strip()
        if name in _UNDERSTOOD and name in names:
            raise ValueError(f"two columns are called `{name}`; remove one")
        if name in SCHEMA.names and name not in _KNOWN:
            name = f"manifest_{name}"
        names.append(f"{name or 'unnamed'}_{position}" if not name or name in names else name)
    if "path" not in names:
        raise ValueError(f"no column is called `path`; add one (it has {', '.join(names)})")
    return names


def _resolve(batch: pa.Table, rows: Sequence[int], folder: str) -> pa.Table:
    """One batch with its ids, absolute paths and the state of each file."""
    cells = {
        name: [(cell or "").strip() for cell in batch[name].cast(pa.string()).to_pylist()]
        for name in _KNOWN
        if name in batch.column_names
    }
    paths = [_locate(cell, folder) for cell in cells["path"]]
    below = folder.rstrip("/") + "/"
    ids = [
        given
        or (path.removeprefix(below) if path.startswith(below) else _slashed(cell))
        or f"row {row}"
        for given, path, cell, row in zip(
            cells.get("id", [""] * len(paths)), paths, cells["path"], rows, strict=True
        )
    ]
    companions = [
        [_locate(cell, folder) or None for cell in cells[name]]
        if name in cells
        else pa.nulls(len(ids), pa.string())
        for name in COMPANIONS
    ]
    table = pa.table([ids, paths, *companions, *zip(*_states(paths), strict=True)], schema=SCHEMA)
    for name in batch.column_names:
        if name not in _KNOWN:
            table = table.append_column(name, batch[name])
    return table


def _slashed(cell: str) -> str:
    return cell.replace("\\", "/")


def _locate(cell: str, folder: str) -> str:
    """Where a cell points. A backslash separates folders, unless a name really holds one."""
    if not cell or is_url(cell) or cell.startswith("~/"):
        return cell and absolute(cell)
    if "\\" in cell and not os.path.lexists(local_path(posixpath.join(folder, cell))):
        cell = _slashed(cell)
    return posixpath.normpath(cell) if cell.startswith("/") else join(folder, cell)


def _states(paths: Sequence[str]) -> list[State]:
    """The size and time of each file. Remote ones are looked up a folder at a time."""
    folders = defaultdict(list)
    for path in filter(is_url, paths):
        folders[parent(path)].append(path)
    remote: dict[str, State] = {}
    with ThreadPoolExecutor(16) as pool:
        for found in pool.map(_remote_states, folders.values()):
            remote |= found
    return [remote.get(path) or local_state(local_path(path)) for path in paths]


def _remote_states(urls: Sequence[str]) -> dict[str, State]:
    fs, folder = filesystem(parent(urls[0]))
    try:
        listed = fs.ls(folder, detail=True) if len(urls) > 2 else []
    except OSError:  # A store may let files be read and yet not be listed.
        listed = []
    infos = {info["name"]: info for info in listed}
    states = {}
    for url in urls:
        info = infos.get(f"{folder}/{url.rpartition('/')[2]}")
        try:
            states[url] = remote_state(info or fs.info(filesystem(url)[1]))
        except OSError:
            states[url] = (None, None)
    return states


def _refuse_duplicates(ids: pa.ChunkedArray, numbers: pa.ChunkedArray, url: str) -> None:
    twice = repeated(ids)
    if len(twice):
        shown = "; ".join(
            f"{name.as_py()!r} in rows "
            + ", ".join(map(str, numbers.filter(pc.equal(ids, name))[:10].to_pylist()))
            for name in twice[:5]
        )
        more = f" and {len(twice) - 5} more" if len(twice) > 5 else ""
        raise UsageError(f"duplicate ids in {url}: {shown}{more}; give each row its own `id`")
