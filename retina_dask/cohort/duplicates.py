"""Finding the same photograph under two names, by its bytes or by its fingerprint."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.cohort.scanning import scan
from retina_dask.imaging.fingerprint import FINGERPRINT_BYTES, matching_pairs
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.store.tables import differ, equal, known, with_columns

_KEPT = ("row_number", "id", "duplicate_of", "checksum", "fingerprint")


def duplicate_changes(store: Store) -> pa.Table:
    """The `row_number` and the true `duplicate_of` of each row that does not yet say it."""
    rows = pa.concat_tables(scan(store, _comparable, [*_KEPT, "status", "quality_flags"]))
    pairs = []
    for name, find in (("checksum", _same_bytes), ("fingerprint", _same_picture)):
        pa.default_memory_pool().release_unused()  # Or each step's peak adds to the last one's.
        pairs.append(find(rows[name]))
        rows = rows.drop_columns(name)
    first = _earliest(rows.num_rows, np.concatenate(pairs))
    original = rows["id"].take(pa.array(first, mask=first == np.arange(rows.num_rows)))
    found = pa.table({"row_number": rows["row_number"], "duplicate_of": original})
    return found.filter(differ(rows, found, ["duplicate_of"]))


def _comparable(rows: pa.Table) -> pa.Table:
    """Only rows with results take part. Pictures that are no retina, such as blank ones, would
    match by fingerprint when they are merely alike."""
    done = equal(rows["status"], OK)
    is_fundus = ~equal(pc.match_substring(rows["quality_flags"], "not_fundus"), True)
    signs = {
        "checksum": pc.if_else(done, rows["checksum"], None),
        "fingerprint": pc.if_else(done & is_fundus, rows["fingerprint"], None),
    }
    return with_columns(rows, signs).select(_KEPT)


def _same_bytes(checksums: pa.ChunkedArray) -> Array:
    # Only where their first digits recur are whole ones compared, which takes far less memory.
    starts = pc.utf8_slice_codeunits(checksums, 0, 8).dictionary_encode().combine_chunks()
    codes = np.asarray(starts.indices.fill_null(len(starts.dictionary)))
    recurs = known(checksums) & (np.bincount(codes)[codes] > 1)
    places, given = np.flatnonzero(recurs), checksums.filter(recurs)
    first = places[pc.index_in(given, given).to_numpy()]
    return np.column_stack([first, places])[first != places]


def _same_picture(fingerprints: pa.ChunkedArray) -> Array:
    places = np.flatnonzero(known(fingerprints))
    packed = fingerprints.drop_null().combine_chunks().buffers()[2] or b""
    pa.default_memory_pool().release_unused()
    values = np.frombuffer(packed, np.uint8, len(places) * FINGERPRINT_BYTES)
    return places[matching_pairs(values.reshape(-1, FINGERPRINT_BYTES))]


def _earliest(count: int, pairs: Array) -> Array:
    """For each row, the first of those to which `pairs` join it, itself included."""
    if not len(pairs):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    groups = connected_components(graph, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]
