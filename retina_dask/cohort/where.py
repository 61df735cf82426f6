"""`--where`: a condition on a table's rows, written as for pandas' `query` or in SQL's words.

The text is parsed and its tree is read; nothing in it is ever run. As in pandas, a missing value
equals nothing and is neither above nor below anything, so only `!=` and `not in` select it.
"""

import ast
import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.arrays import Mask
from retina_dask.basics.errors import UsageError
from retina_dask.store.tables import as_text

_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*"|[\u2018\u201c][^\u2019\u201d]*[\u2019\u201d])|`(?P<name>[^`]*)`"""
    r"|(?P<word>[^\W\d]\w*|[<>=!]=|<>|&&?|\|\|?|[=~!\n])|[\d.]\w*"
)
_SYNONYMS = {"=": "==", "<>": "!=", "~": "not", "!": "not", "\n": " "}
_SYNONYMS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_SYNONYMS |= {"null": "None", "none": "None", "true": "True", "false": "False"}
_SYNONYMS |= {word: word for word in ("and", "or", "not", "in", "is")}
_ORDER = {ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_NEGATIVE = (ast.NotEq, ast.IsNot, ast.NotIn)
_MISSING = {"isna": "is_null", "isnull": "is_null", "notna": "is_valid", "notnull": "is_valid"}
_TEXT = {"contains": "match_substring_regex", "startswith": "starts_with", "endswith": "ends_with"}
_EXAMPLE = "\"age >= 50 and site in ('Leeds', 'York')\""


class Condition:
    """A condition that has been checked against a table's `schema`. It reads `columns`."""

    def __init__(self, text: str, schema: pa.Schema) -> None:
        self.text, self.columns, self._names = text, list[str](), schema.names
        with self._understanding():
            spelled = _TOKEN.sub(self._in_python, text).strip()
            self._tree = ast.parse(spelled, mode="eval").body
        self(schema.empty_table())

    def __call__(self, rows: pa.Table) -> Mask:
        with self._understanding():
            chosen = _truth(self._value(self._tree, rows))
        return (
            np.full(len(rows), chosen.as_py())
            if isinstance(chosen, pa.Scalar)
            else np.array(chosen)
        )

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (SyntaxError, TypeError, ValueError, OverflowError, RecursionError) as error:
            cause = error.msg if isinstance(error, SyntaxError) else str(error)
            raise self._fault(f"{cause.partition(';')[0]}; write it like {_EXAMPLE}") from error
        except NotImplementedError as error:
            raise self._fault("it mixes text, numbers or dates; compare like with like") from error

    def _fault(self, cause: str) -> UsageError:
        return UsageError(f"cannot select --where {self.text[:200]!r}: {cause}")

    def _in_python(self, token: re.Match[str]) -> str:
        """A column becomes `_` and its place in `columns`, so that it may have any name."""
        word, name = token["word"], token["name"]
        if token["text"]:
            return repr(token[0][1:-1])
        if word and word not in self._names and word.lower() in _SYNONYMS:
            return f" {_SYNONYMS[word.lower()]} "
        is_called = token.string[: token.start()].endswith(".") or re.match(
            r"\s*\(", token.string[token.end() :]
        )
        if name is None and (not word or not word.isidentifier() or is_called):
            return token[0]
        name = word if name is None else name
        if name not in self._names:
            by_lower = {one.lower(): one for one in self._names}
            close = difflib.get_close_matches(name.lower(), by_lower, 1, 0.75)
            hint = f"did you mean `{by_lower[close[0]]}`?" if close else "put text in quotes"
            raise self._fault(f"there is no column {name!r}; {hint}")
        self.columns.append(name)
        return f"_{len(self.columns) - 1}"

    def _value(self, node: ast.expr, rows: pa.Table) -> Any:
        def value(part: ast.expr) -> Any:
            return self._value(part, rows)

        match node:
            case ast.Name(id=name):
                return _plain(rows[self.columns[int(name[1:])]])
            case ast.Constant(value=str() | int() | float() | None as constant):
                return pa.scalar(constant)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return [value(item) for item in items]
            case ast.BoolOp(op=op, values=parts):
                join = pc.and_ if isinstance(op, ast.And) else pc.or_
                return reduce(join, (_truth(value(part)) for part in parts))
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return pc.invert(_truth(value(part)))
            case ast.UnaryOp(op=ast.USub(), operand=part):
                return pc.negate(value(part))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                sides = [pc.cast(value(side), pa.float64()) for side in (left, right)]
                return pc.call_function(_ARITHMETIC[type(op)], sides)
            case ast.Compare(left=left, ops=ops, comparators=others):
                sides = [value(side) for side in (left, *others)]
                return reduce(pc.and_, map(_compare, sides, ops, sides[1:]))
            case ast.Call(func=ast.Attribute(value=part, attr=name), args=[], keywords=[]) if (
                name in _MISSING
            ):
                return pc.call_function(_MISSING[name], [value(part)])
            case ast.Call(
                func=ast.Attribute(value=ast.Attribute(value=part, attr="str"), attr=name),
                args=[ast.Constant(value=str() as pattern)],
                keywords=[],
            ) if name in _TEXT:
                return getattr(pc, _TEXT[name])(value(part), pattern)
        raise ValueError("only columns, values, comparisons and arithmetic are understood")


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return as_text(values) if pa.types.is_dictionary(values.type) else values


def _truth(value: Any) -> Any:
    if isinstance(value, list) or value.type != pa.bool_():
        raise TypeError("a part of it is neither true nor false")
    return pc.fill_null(value, False)


def _compare(left: Any, op: ast.cmpop, right: Any) -> Any:
    if type(op) in _ORDER:
        return _truth(pc.call_function(_ORDER[type(op)], _alike(left, right, ordered=True)))
    if isinstance(right, list):
        found = reduce(pc.or_, (_equal(left, item) for item in right), pa.scalar(False))
    elif isinstance(op, ast.In | ast.NotIn) and isinstance(right, pa.ChunkedArray):
        if not isinstance(left, pa.StringScalar):
            raise TypeError("`in` takes a list, or looks for quoted text in a column")
        found = _truth(pc.match_substring(right, left.as_py()))
    else:
        found = _equal(left, right)
    return pc.invert(found) if isinstance(op, _NEGATIVE) else found


def _equal(left: Any, right: Any) -> Any:
    if isinstance(right, pa.NullScalar):
        return pc.is_null(left)
    return _truth(pc.equal(*_alike(left, right, ordered=False)))


def _alike(left: Any, right: Any, ordered: bool) -> list[Any]:
    """Text meets a number or a date: `visit == 0`, `visit > 0` and `taken < '2020-01-31'`."""
    if isinstance(left, list) or isinstance(right, list):
        raise TypeError("a list can only follow `in`")
    is_text = [side.type in (pa.string(), pa.large_string()) for side in (left, right)]
    if is_text[0] == is_text[1]:
        return [left, right]
    text, other = (left, right) if is_text[0] else (right, left)
    if isinstance(other, pa.Scalar) and isinstance(text, pa.ChunkedArray) and not ordered:
        other = other.cast(text.type)
    else:
        text = text.cast(pa.float64() if pa.types.is_integer(other.type) else other.type)
    return [text, other] if is_text[0] else [other, text]
