"""Tables and reports as release 0.1.0 wrote them, with no stamp.

Nothing can prove that such a file is untouched, yet the script that wrote it must still run. So
one that has the right form is neither refused nor replaced: it is moved to a name beside it.
"""

from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

from retina_dask.cohort.stamps import stamp_of
from retina_dask.store.exports import note_export
from retina_dask.store.reader import Store

_DICTIONARY_HEADING = b'"column","type","unit","meaning","formula"\n'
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


def is_table(store: Store, path: Path, dictionary: Path) -> bool:
    """Whether a table has the columns of its dictionary, as Arrow writes them, and our ids."""
    with suppress(OSError, ValueError, KeyError), path.open("rb") as file:
        if not dictionary.read_bytes().startswith(_DICTIONARY_HEADING):
            return False
        as_text = pcsv.ConvertOptions(column_types={"id": pa.string(), "column": pa.string()})
        names = pcsv.read_csv(dictionary, convert_options=as_text)["column"].to_pylist()
        if path.suffix.lower() == ".csv":
            heading = ",".join('"{}"'.format(name.replace('"', '""')) for name in names)
            start = f'{heading}\n"'.encode()
            if file.read(len(start)) != start:
                return False
            file.seek(0)
            as_text.include_columns = ["id"]
            lines = pcsv.ParseOptions(newlines_in_values=True)
            ids = pcsv.read_csv(file, parse_options=lines, convert_options=as_text)["id"]
        else:
            table = pq.ParquetFile(file)
            if table.schema_arrow.names != names or table.schema_arrow.metadata:
                return False
            ids = table.read(["id"])["id"]
        ours = store.table.read(["id"])["id"].combine_chunks()
        return pc.is_in(ids.unique(), ours).to_numpy(False).mean() > 0.5
    return False


def set_aside(store: Store, path: Path, kind: str) -> Path:
    """Move `cohort.csv` to `cohort.0.1.0.csv`, and tell the ledger that it may hold anyone."""
    marks = (".0.1.0" + f"-{number}" * (number > 1) for number in count(1))
    names = (path.with_name(f"{path.stem}{mark}{path.suffix}") for mark in marks)
    kept = next(name for name in names if not name.exists())
    path.rename(kept)
    path.touch(kept.stat().st_mode)  # Its successor takes its permissions from this.
    note_export(store, kept, kind, np.arange(store.info.images if kind != "dictionary" else 0))
    return kept
