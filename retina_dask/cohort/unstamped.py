"""Outputs as release 0.1.0 wrote them, with no stamp. The scripts that wrote them must still run.

A picture can be drawn again and compared. Nothing can prove a table or a report untouched, so one
that has the right form is neither refused nor replaced: it is kept under a name beside it.
"""

import csv
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

from retina_dask.basics.arrays import Bytes, Mask
from retina_dask.cohort.stamps import stamp_of
from retina_dask.measures.columns import SEGMENT_COLUMNS
from retina_dask.store.exports import note_export
from retina_dask.store.reader import Store

_DICTIONARY_START = b'"column","type","unit","meaning","formula"\n"id",'
_REPORT_START = (
    b'<!doctype html> <html lang="en"> <head> <meta charset="utf-8"> <meta http-equiv="Content-'
    b"Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"> "
    b'<meta name="viewport" content="width=device-width, initial-scale=1"> <title>Retinal vessel '
    b"report: "
)


def is_report(path: Path) -> bool:
    if not path.is_file() or stamp_of(path):
        return False
    with path.open("rb") as file:
        if not b" ".join(file.read(1024).split()).startswith(_REPORT_START):
            return False
        return file.read().rstrip().endswith(b"</html>")


def is_table(store: Store, path: Path) -> bool:
    """Whether a file is a dictionary, or a table of the store's columns and ids as Arrow writes
    one. Any other program that saves a table leaves its own form."""
    known = {*store.table.stored_schema.names, *(column.name for column in SEGMENT_COLUMNS)}
    with suppress(OSError, ValueError), path.open("rb") as file:
        start = file.read(len(_DICTIONARY_START))
        if start == _DICTIONARY_START:
            return True
        file.seek(0)
        if start.startswith((b'"id","path","status","reason",', b'"id","segment","start_node",')):
            names = next(csv.reader([file.readline().decode()]))
            if file.read(1) != b'"':
                return False
            file.seek(0)
            only_ids = pcsv.ConvertOptions(column_types={"id": pa.string()}, include_columns=["id"])
            lines = pcsv.ParseOptions(newlines_in_values=True)
            ids = pcsv.read_csv(file, parse_options=lines, convert_options=only_ids)["id"]
        else:
            table = pq.ParquetFile(file)
            names = table.schema_arrow.names
            if names[:2] not in (["id", "path"], ["id", "segment"]) or table.schema_arrow.metadata:
                return False
            ids = table.read(["id"])["id"]
        ours = pc.is_in(ids.unique(), store.table.read(["id"])["id"].combine_chunks())
        return known.issuperset(names) and 2 * ours.true_count > len(ours)
    return False


def overlay(rgb: Bytes, mask: Mask) -> Bytes:
    """An overlay as that release drew it."""
    import cv2

    blend = np.column_stack([(1 - 0.7) * np.eye(3), 0.7 * np.array([0, 255, 255])])
    return np.where(mask[..., None], cv2.transform(np.ascontiguousarray(rgb), blend), rgb)


def set_aside(store: Store, path: Path, kind: str) -> Path:
    """Copy `cohort.csv` to `cohort.0.1.0.csv`, and tell the ledger that it may hold anyone."""
    marks = (".0.1.0" + f"-{number}" * (number > 1) for number in count(1))
    names = (path.with_name(f"{path.stem}{mark}{path.suffix}") for mark in marks)
    kept = next(name for name in names if not name.exists())
    shutil.copy2(path, kept)
    if ".dictionary" not in path.suffixes:
        note_export(store, kept, kind, np.arange(store.info.images))
    return kept
