"""A store of any length that has a table and no maps, for work on the table alone.

Each person has four photographs in turn: of the left eye twice and of the right eye twice, the
last at a second visit for every fifth person. `python -m benchmarks.synthetic STORE ROWS`.
"""

import sys

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.urls import absolute
from retina_dask.cohort.rule import measures_of
from retina_dask.imaging.fingerprint import FINGERPRINT_BYTES
from retina_dask.runs.settings import describe_store
from retina_dask.store.info import StoreSettings, packed
from retina_dask.store.reader import Store
from retina_dask.store.writer import open_writer

SITES = 12
# The share of each measure's variance that lies between eyes.
ICC = 0.9
# Every so many rows one fails, one is rejected, and one is a copy of the row before it.
FAILS, REJECTS, COPIES = 97, 23, 101

_OWN = pa.schema([("site", pa.string()), ("age", pa.int64()), ("sex", pa.string())])
_TYPICAL = {"crae": 0.014, "crve": 0.021, "avr": 0.67, "vessel_density": 0.11}
_TYPICAL |= {"fractal_dimension": 1.45, "calibre_mean": 0.006, "tortuosity_distance": 0.05}
_TYPICAL |= {"crae_um": 150, "crve_um": 220}


def synthetic_store(place, rows, seed=0, shuffled=False, block_rows=8192, marked=True):
    """`shuffled` scatters each person's rows. Unless `marked`, duplicates are still to be found."""
    info = describe_store("segment", StoreSettings(640, measures=True), 16)
    info = msgspec.structs.replace(info, own=packed(_OWN), block_rows=block_rows)
    order = np.random.default_rng(seed).permutation(rows) if shuffled else np.arange(rows)
    with open_writer(absolute(place), info) as writer:
        parts = np.split(order, range(block_rows, rows, block_rows))
        writer.append(_rows(writer.store, part, seed, marked) for part in parts if len(part))
        writer.commit(duplicates_due=not marked)
    return Store.open(place)


def _rows(store, n, seed, marked):
    person, failed, copy = n // 4, n % FAILS == FAILS - 1, n % COPIES == COPIES - 1
    copy &= ~failed & (n % FAILS != 0)
    shown = n - copy
    ids = _ids(n)
    facts = {
        "id": ids,
        "path": _joined("/archive/", ids),
        "status": np.where(failed, "failed", "ok"),
        "reason": pa.array(np.repeat("cannot be decoded: it is cut short", len(n)), mask=~failed),
        "name_person": pa.array(1_000_000 + person).cast(pa.string()),
        "name_visit": pa.array(_visit(n)).cast(pa.string()),
        "name_laterality": np.where(n % 4 < 2, "L", "R"),
        "site": _joined("site ", pa.array(1 + person % SITES).cast(pa.string())),
        "age": 40 + person * 7 % 31,
        "sex": np.where(person % 7 < 4, "F", "M"),
    }
    rejected = shown % REJECTS == REJECTS - 1
    prints = _bits(shown, seed, FINGERPRINT_BYTES // 8)
    results = {
        "quality_grade": np.where(rejected, "reject", np.where(shown % 5, "good", "usable")),
        "quality_flags": np.where(rejected, "blurred", np.where(shown % 5, "", "uneven_light")),
        "fingerprint": pa.array([row.tobytes() for row in prints]),
        "checksum": pa.array([row.tobytes().hex() for row in _bits(n, seed + 1, 4)]),
        "field": np.repeat("macula", len(n)),
        "sharpness": np.where(rejected, 0.2, 0.6) + 0.03 * _normal(shown, seed + 2),
    }
    if marked:
        results["duplicate_of"] = pc.if_else(copy, _ids(shown), None)
    for salt, column in enumerate(measures_of(store), seed + 2):
        eye, error = _normal(shown // 2, 2 * salt), _normal(shown, 2 * salt + 1)
        spread = ICC**0.5 * eye + (1 - ICC) ** 0.5 * error * np.where(rejected, 4, 1)
        values = _TYPICAL.get(column.name, 100) * (1 + 0.08 * spread)
        values += "tortuosity_distance" in column.name
        results[column.name] = values.astype(column.dtype)
    return pa.table(facts | {name: pc.if_else(failed, None, v) for name, v in results.items()})


def _visit(n):
    return ((n % 4 == 3) & (n // 4 % 5 == 0)).astype(int)


def _ids(n):
    parts = 1_000_000 + n // 4, 21015 + n % 4 // 2, _visit(n), n % 2
    name = pc.binary_join_element_wise(*(pa.array(part).cast(pa.string()) for part in parts), "_")
    return _joined(name, ".png")


def _joined(*parts):
    return pc.binary_join_element_wise(*parts, "")


def _bits(n, salt, words):
    """Random words that depend on `n` and `salt` alone, by SplitMix64's mixing."""
    x = (n[:, None] * words + np.arange(words) + (salt << 40)).astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)) * 2:
        x = (x ^ (x >> shift)) * np.uint64(factor)
    return x ^ (x >> 31)


def _normal(n, salt):
    u, v = ((_bits(n, 1000 + salt, 2) >> 11) + 0.5).T / 2**53
    return np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v)


if __name__ == "__main__":
    synthetic_store(sys.argv[1], int(sys.argv[2]))
