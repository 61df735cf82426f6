"""What a column of cells means: text, numbers or the side of an eye."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.inputs.sheets import Sheet

# How people, spreadsheets and statistics packages write that there is no value.
_MISSING = (
    r"(?i)^(|#?n/?a|n\.a\.|nan|null|none|missing|unknown|<na>"
    r"|#[a-z/0]+[!?]|[-\x{2013}\x{2014}.?]+)$"
)
_LEFT = r"(?i)^(l|le|lt|left|left[ _-]?eye|o\.?s\.?|21015)$"
_RIGHT = r"(?i)^(r|re|rt|right|right[ _-]?eye|o\.?d\.?|21016)$"
_NEITHER = r"(?i)^(u|b|both|o\.?u\.?)$"
# A leading zero, or more digits than a spreadsheet keeps, marks an identifier; so does 12E3.
_INTEGER = r"^-?(0|[1-9]\d{0,14})$"
_DECIMAL = r"^[+-]?((0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d+)?|\.\d+|[1-9]\.\d+[eE]\d+)$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_SCIENTIFIC = r"^[1-9]([.,]\d+)?[eE]\+\d\d$"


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
    """A column of ids as text. R writes 1000000 as 1e+06, and Excel drops digits in that form."""
    text = texts(sheet.table[name])
    short = pc.unique(text.filter(pc.match_substring_regex(text, _SCIENTIFIC)))
    if not len(short):
        return text
    whole = [_in_full(cell) for cell in short.to_pylist()]
    restored = pa.array(whole, pa.string()).take(pc.index_in(text, short))
    remedy = "a spreadsheet has rounded it; format the column as text and paste it in again"
    refuse(sheet, name, pc.and_(pc.is_in(text, short), restored.is_null()), remedy)
    return pc.coalesce(restored, text)


def participants(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """People or visits as text. A numbered one is the same however its number was formatted."""
    text = present(identifiers(sheet, name))
    bare = pc.utf8_normalize(text, "NFKC")
    bare = _without(bare, r"[ ,.']", r"^[1-9]\d{0,2}(([ ,']\d{3})+|(\.\d{3}){2,})$")
    if _every(bare, r"^\d+(\.0)?$"):  # Integers with gaps, as pandas writes them.
        bare = pc.replace_substring(bare, ".0", "")
    return pc.if_else(pc.utf8_is_decimal(bare), bare, text)


def numbers(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """A column that must hold numbers."""
    text = _plain_numbers(present(texts(sheet.table[name])))
    remedy = "it could be thousands or a fraction; write it without a comma"
    refuse(sheet, name, pc.match_substring_regex(text, _MAYBE_THOUSANDS), remedy)
    is_number = pc.match_substring_regex(text, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$")
    refuse(sheet, name, pc.invert(is_number), "give a plain number, or leave the cell empty")
    return text.cast(pa.float64())


def inferred(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of text as numbers, if that is plainly what they all are."""
    if not _every(present(text[:1000]), r"^[\pN\pP\pZ+\x{2212}eE]+$", or_none=True):
        return text
    values = _plain_numbers(present(text))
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


def _in_full(cell: str) -> str | None:
    number = Decimal(cell.replace(",", "."))
    is_exact = "e" in cell or number.as_tuple().exponent == 0
    return f"{number:f}" if is_exact else None


def _plain_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers without marks for thousands and with decimal points, as far as the column shows."""
    if _every(text, r"^-?\d+(\.\d+)?$"):
        return text
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    comma, point = _is_decimal_mark(text, ",", r"\."), _is_decimal_mark(text, r"\.", ",")
    marks = "[ '" + "," * (point and not comma) + "." * (comma and not point) + "]"
    text = _without(text, marks, rf"^[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+([.,]\d+)?$")
    in_doubt = pc.and_(pc.match_substring_regex(text, _MAYBE_THOUSANDS), point or not comma)
    return pc.if_else(in_doubt, text, pc.replace_substring(text, ",", "."))


def _is_decimal_mark(text: pa.ChunkedArray, mark: str, other: str) -> bool:
    """Whether some cell can be read only with `mark` before its fraction."""
    forms = (
        rf"\d*{mark}(\d\d?|\d{{4,}})",
        rf"(0|\d{{4,}}|\d+(({other}|[ '])\d{{3}})+){mark}\d+",
        rf"\d+({other}\d{{3}}){{2,}}",
    )
    return bool(pc.any(pc.match_substring_regex(text, f"^[+-]?({'|'.join(forms)})$")).as_py())


def _without(text: pa.ChunkedArray, marks: str, where: str) -> pa.ChunkedArray:
    stripped = pc.replace_substring_regex(text, marks, "")
    return pc.if_else(pc.match_substring_regex(text, where), stripped, text)


def _every(text: pa.ChunkedArray, pattern: str, or_none: bool = False) -> bool:
    """Whether the cells that are not null all match, and there are some."""
    return bool(pc.all(pc.match_substring_regex(text, pattern), min_count=not or_none).as_py())
