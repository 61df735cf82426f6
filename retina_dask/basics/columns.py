"""The declaration of a table column, read by the store, the export, the report and the docs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Value: TypeAlias = str | int | float | None
Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Column:
    """One column. Every column may be null, which is how a missing value is kept."""

    name: str
    dtype: Literal["string", "int64", "float64"]
    meaning: str
    unit: str = ""
    formula: str = ""
