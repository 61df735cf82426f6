"""The declaration of a table column, read by the store, the export, the report and the docs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Value: TypeAlias = str | int | float | bytes | None
Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Column:
    """One column. Every column may be null, which is how a missing value is kept.

    An `internal` one is kept in the store, and left out of what users see. `icc` is how well it
    repeats between two photographs of one eye, by `python -m benchmarks repeatability`.
    """

    name: str
    dtype: Literal["string", "int64", "float64", "bool", "binary"]
    meaning: str
    unit: str = ""
    formula: str = ""
    internal: bool = False
    icc: float | None = None
