"""Sixteen float32 values that a kernel treats as one number.

The compiler will not keep several running sums of a filter in vector registers by itself. With
`Lanes` a kernel says so outright, and LLVM maps them to whatever registers the processor has.
These functions work only inside kernels, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

LANES = 16

# Callers leave out an intrinsic's first argument, which type checkers cannot know.
intrinsic: Callable[..., Any] = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# Multiplications may fuse with additions; the order of a sum stays as written.
_FLAGS = ("contract",)


class _Lanes(types.Type):
    """The Numba type of the values that `load` and `spread` return."""


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    if (kind.dtype, kind.ndim, kind.layout) != (types.float32, 2, "C"):
        raise TypeError(f"lanes need a two-dimensional float32 array in C order, not {kind}")
    array = context.make_array(kind)(context, builder, args[0])
    row = builder.mul(args[1], builder.extract_value(array.shape, 1))
    first = builder.gep(array.data, [builder.add(row, args[2])])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=4)

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    """`array[row, column : column + LANES] = values`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, signature, args), align=4)

    return types.void(array, types.intp, types.intp, _lanes), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), emit


@intrinsic
def root(_: Any, values: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        sqrt = builder.module.declare_intrinsic(f"llvm.sqrt.v{LANES}f32", fnty=kind)
        return builder.call(sqrt, args)

    return _lanes(_lanes), emit


def _binary(result: Any, instructions: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return result(_lanes, _lanes), lambda _, builder, __, args: instructions(builder, *args)

    return apply


def _bits_at_most(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


# The larger of each pair of lanes.
larger = _binary(_lanes, lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))
# An integer whose bit i is set where lane i of the first is at most that of the second.
at_most = _binary(types.int64, _bits_at_most)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of an integer."""
    return bits(bits), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _binary(_lanes, lambda code, a, b: getattr(code, instruction)(a, b, flags=_FLAGS))

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
