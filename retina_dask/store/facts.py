"""Columns that follow from others: each fact from the first source that gives it."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.columns import Row, Value
from retina_dask.store.columns import FACTS
from retina_dask.store.tables import with_columns

_SOURCE_NAMES = {"stated": "manifest"}


def sources_of(fact: str) -> list[str]:
    """The columns that may give a fact, the most trusted first."""
    return [f"{source}_{fact}" for source in FACTS[fact]]


def facts_of(row: Mapping[str, Value]) -> Row:
    """The facts of one row."""
    return {
        fact: next((row[name] for name in sources_of(fact) if row.get(name) is not None), None)
        for fact in FACTS
    }


def with_facts(block: pa.Table) -> pa.Table:
    """A block with its facts, and the source of each row's laterality, made true."""
    facts = {fact: pc.coalesce(*(block[name] for name in sources_of(fact))) for fact in FACTS}
    sides = (
        pc.if_else(
            block[f"{source}_laterality"].is_valid(), _SOURCE_NAMES.get(source, source), None
        )
        for source in FACTS["laterality"]
    )
    return with_columns(block, facts | {"laterality_source": pc.coalesce(*sides)})
