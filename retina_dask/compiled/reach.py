"""A digest of all that a kernel's machine code depends on, which Numba does not follow."""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PACKAGE = __name__.partition(".")[0]
# The operators on lanes are found by type, so no kernel names them.
_LANES = Path(__file__).with_name("lanes.py").read_bytes()


def short_digest(value: object) -> str:
    """A few characters that stand for `value` in a file's name."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def reach_of(kernel: Any) -> str:
    """Covers the kernels, constants and options that `kernel` uses, in whatever file.

    It reads what was imported, since the files may have been edited after that.
    """
    return short_digest([_LANES, *_parts(kernel, set())])


def _parts(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    if hasattr(value, "py_func"):
        yield from _parts((value.targetoptions, value.py_func), seen)
    elif isinstance(value, FunctionType) and value.__module__.startswith(_PACKAGE):
        yield value.__module__, value.__name__
        if value not in seen:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _parts((value.__code__, value.__defaults__, cells, _named(value)), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, tuple | list | dict):
        yield len(value), getattr(value, "_fields", None)
        for item in value.items() if isinstance(value, dict) else value:
            yield from _parts(item, seen)
    elif hasattr(value, "__wrapped__"):
        yield from _parts(inspect.unwrap(value), seen)
    elif isinstance(value, ModuleType) or callable(value):
        yield getattr(value, "__name__", None), getattr(value, "_fields", None)
    else:
        yield value


def _named(function: FunctionType) -> list[object]:
    """The globals that a function names, and what it may name in modules of this package."""
    names, codes = set[str](), [function.__code__]
    for code in codes:
        names.update(code.co_names)
        codes.extend(inner for inner in code.co_consts if isinstance(inner, CodeType))
    found: list[object] = []
    spaces = [function.__globals__]
    for space in spaces:
        for value in (space[name] for name in sorted(names & space.keys())):
            found.append(value)
            ours = isinstance(value, ModuleType) and value.__name__.startswith(_PACKAGE)
            if ours and not any(vars(value) is known for known in spaces):
                spaces.append(vars(value))
    return found
