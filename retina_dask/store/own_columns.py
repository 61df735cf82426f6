"""The manifests' own columns: their names in the table, and their types from run to run."""

from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa

from retina_dask.store.tables import as_text, cast


def free_names(names: list[str], taken: Collection[str]) -> list[str]:
    """`manifest_` goes before a heading that is already taken."""
    found = []
    for name in names:
        new = name
        while new in taken or (new != name and new in names):
            new = f"manifest_{new}"
        found.append(new)
    return found


def common_type(parts: Iterable[pa.ChunkedArray]) -> pa.DataType:
    """The first of these columns' types that holds all their values unchanged, or else text."""
    parts = list(parts)
    filled = [part for part in parts if part.null_count < len(part)]
    kinds = dict.fromkeys(part.type for part in filled or parts[:1])
    return next((kind for kind in kinds if all(_fits(p, kind) for p in filled)), pa.string())


def retyped(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """A column in its `common_type`."""
    return values if values.type == kind else cast(cast(values, pa.string()), kind)


def _fits(values: pa.ChunkedArray, kind: pa.DataType) -> bool:
    if values.type == kind:
        return True
    if kind in (pa.string(), pa.large_string()):  # The last resort, not a choice.
        return False
    try:
        return as_text(retyped(values, kind)).equals(as_text(values))
    except pa.ArrowException:
        return False


def joined(tables: Sequence[pa.Table], lengths: Sequence[int]) -> pa.Table:
    """Tables of these lengths end to end, with every column that any of them has."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [
            table[name] if name in table.column_names else pa.chunked_array([pa.nulls(length)])
            for table, length in zip(tables, lengths, strict=True)
        ]
        kind = common_type(part for part in parts if part.type != pa.null())
        columns[name] = pa.chunked_array([c for p in parts for c in retyped(p, kind).chunks], kind)
    return pa.table(columns)
