"""Measurements that lie far from those of the other photographs of their site."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Array
from retina_dask.basics.columns import Column
from retina_dask.basics.text import plain
from retina_dask.cohort.rule import RULE_COLUMNS, usable
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store
from retina_dask.store.tables import as_text, equal

# A few that differ in kind: among all the columns, most photographs would be far out in one.
OUTLIER_MEASURES = (
    *("crae", "crve", "avr"),
    *("vessel_density", "fractal_dimension", "calibre_mean", "tortuosity_distance"),
)
DEVIATIONS, FEWEST = 4, 10
_MAD_TO_SD = 1.4826

OUTLIERS = Column(
    "outliers",
    "string",
    "The measures that are outliers within the photograph's site, or the store if it has no "
    f"`site`, joined by `;`; null where under {FEWEST} usable photographs give a measure",
    formula=f"over {DEVIATIONS} x {_MAD_TO_SD} x MAD from the median of the usable photographs, in "
    f"any of {', '.join(OUTLIER_MEASURES)} (the last as the logarithm of its excess over 1)",
)


def site_column(store: Store) -> str | None:
    """The manifests' column that names the site, however it is capitalised."""
    return next((name for name in store.info.own_schema.names if plain(name) == "site"), None)


def outlier_columns(store: Store) -> list[str]:
    """What `Fences` reads."""
    present = (name for name in OUTLIER_MEASURES if name in store.table.schema.names)
    return [*RULE_COLUMNS, *present, *filter(None, [site_column(store)])]


@dataclass(frozen=True)
class Fences:
    """The centre and spread of each measure at each of `sites`; NaN where they cannot be told.

    The arrays have a row for each site, and a last one for any other.
    """

    site: str | None
    sites: pa.Array
    measures: tuple[str, ...]
    centre: Array
    spread: Array

    @staticmethod
    def of_table(rows: pa.Table, site: str | None) -> "Fences":
        """From all of a store's rows, in its `outlier_columns`."""
        measures = tuple(name for name in OUTLIER_MEASURES if name in rows.column_names)
        coded = pc.dictionary_encode(_sites(rows, site).combine_chunks())
        good = np.flatnonzero(usable(rows))
        numbers = coded.indices.to_numpy()[good]
        members = np.split(good[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum())
        centre, spread = np.full((2, len(coded.dictionary) + 1, len(measures)), np.nan)
        large = [(number, some) for number, some in enumerate(members) if len(some) >= FEWEST]
        for place, name in enumerate(measures):
            values = _symmetric(rows, name)
            for number, some in large:
                sample = values[some[np.isfinite(values[some])]]
                if len(sample) >= FEWEST:
                    centre[number, place] = middle = np.median(sample)
                    spread[number, place] = _MAD_TO_SD * np.median(abs(sample - middle)) or np.nan
        return Fences(site, coded.dictionary, measures, centre, spread)

    def deviations(self, rows: pa.Table) -> Array:
        """How many robust SDs above its site's median each row lies, for each of `measures`."""
        site = pc.index_in(_sites(rows, self.site), self.sites).fill_null(-1).to_numpy()
        values = np.column_stack([_symmetric(rows, name) for name in self.measures])
        values[~equal(rows["status"], OK)] = np.nan
        return (values - self.centre[site]) / self.spread[site]

    def outliers(self, rows: pa.Table) -> pa.Array:
        """The column `OUTLIERS` for some rows."""
        deviations, count = self.deviations(rows), len(self.measures)
        spelled = [
            ";".join(name for bit, name in enumerate(self.measures) if code >> bit & 1)
            for code in range(1 << count)
        ]
        codes = (abs(deviations) > DEVIATIONS) @ (1 << np.arange(count))
        return pa.array(spelled).take(pa.array(codes, mask=np.isnan(deviations).all(axis=1)))


def _sites(rows: pa.Table, site: str | None) -> pa.ChunkedArray:
    """Photographs with no site are a site of their own."""
    named = as_text(rows[site]) if site else pa.chunked_array([pa.nulls(len(rows), pa.string())])
    return named.fill_null("")


def _symmetric(rows: pa.Table, name: str) -> Array:
    """Tortuosity has a long tail in healthy eyes, which its logarithm has not."""
    values = rows[name].to_numpy()
    return np.log(np.maximum(values - 1, 1e-6)) if name == "tortuosity_distance" else values
