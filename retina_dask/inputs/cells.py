"""What a column of cells means: text, numbers or the side of an eye."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.inputs.sheets import Sheet

# How people, spreadsheets and statistics packages write that there is no value.
_MISSING = r"(?i)^(|#?n/?a|n\.a\.|nan|null|none|missing|unknown|<na>|[-\x{2013}\x{2014}.?]+)$"
_LEFT = r"(?i)^(l|le|lt|left|left[ _-]?eye|o\.?s\.?|21015)$"
_RIGHT = r"(?i)^(r|re|rt|right|right[ _-]?eye|o\.?d\.?|21016)$"
_NEITHER = r"(?i)^(u|b|both|o\.?u\.?)$"
# A leading zero, or more digits than a spreadsheet keeps, marks an identifier; so does 12E3.
_INTEGER = r"^-?(0|[1-9]\d{0,14})$"
_DECIMAL = r"^[+-]?((0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d+)?|\.\d+|[1-9]\.\d+[eE]\d+)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_ROUNDED_BY_EXCEL = r"^\d[.,]\d+E\+\d\d$"


def texts(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as trimmed text, and null where they are empty."""
    if pa.types.is_floating(values.type):  # pandas makes floats of integers that have gaps.
        values = pc.if_else(pc.is_nan(values), None, values)
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def present(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text with null in place of `n/a` and its like."""
    return pc.if_else(pc.match_substring_regex(text, _MISSING), None, text)


def identifiers(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """A column of names or numbers that identify something, as text."""
    text = texts(sheet.table[name])
    remedy = "a spreadsheet has rounded it; format the column as text and paste it in again"
    refuse(sheet, name, pc.match_substring_regex(text, _ROUNDED_BY_EXCEL), remedy)
    # Integers with gaps, as pandas writes them.
    if _every(text, r"^\d+\.0$"):
        return pc.utf8_slice_codeunits(text, 0, -2)
    return text


def numbers(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """A column that must hold numbers."""
    text = _with_points(present(texts(sheet.table[name])))
    remedy = "it could be thousands or a fraction; write it without a comma"
    refuse(sheet, name, pc.match_substring_regex(text, _MAYBE_THOUSANDS), remedy)
    is_number = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$")
    refuse(sheet, name, pc.invert(is_number), "give a plain number, or leave the cell empty")
    return text.cast(pa.float64())


def inferred(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of text as numbers, if that is plainly what they all are."""
    if not _every(present(text[:1000]), r"^[-+\d.,eE]+$", or_none=True):
        return text
    values = _with_points(present(text))
    if _every(values, _INTEGER):
        return values.cast(pa.int64())
    return values.cast(pa.float64()) if _every(values, _DECIMAL) else text


def sides(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """`L`, `R` or null for each cell, and which cells name a side in no known way."""
    left, right, neither, missing = (
        pc.match_substring_regex(text, words) for words in (_LEFT, _RIGHT, _NEITHER, _MISSING)
    )
    known = pc.or_(pc.or_(left, right), pc.or_(neither, missing))
    return pc.if_else(left, "L", pc.if_else(right, "R", None)), pc.invert(known)


def refuse(sheet: Sheet, name: str, wrong: pa.ChunkedArray, remedy: str) -> None:
    """Stop at the first cell of a column that is `wrong`."""
    if (at := pc.index(wrong, True).as_py()) >= 0:
        cell = sheet.table[name][at].as_py()
        raise UsageError(f"row {sheet.rows[at]} of {sheet.name} has {name} {cell!r}: {remedy}")


def _with_points(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimal commas as points, unless every comma in the column could mark thousands."""
    commas = text.filter(pc.match_substring(text, ","))
    is_decimal = not _every(commas, _MAYBE_THOUSANDS, or_none=True)
    if is_decimal and not pc.any(pc.match_substring_regex(text, r"^[+-]?\d+\.\d{3}$")).as_py():
        return pc.replace_substring(text, ",", ".")
    return text


def _every(text: pa.ChunkedArray, pattern: str, or_none: bool = False) -> bool:
    """Whether the cells that are not null all match, and there are some."""
    return bool(pc.all(pc.match_substring_regex(text, pattern), min_count=not or_none).as_py())
