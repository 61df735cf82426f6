"""Whose eye a photograph shows, from the name of its file."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.basics.urls import as_path
from retina_dask.inputs.cells import sides
from retina_dask.inputs.columns import BATCH_ROWS, WHO

_STUDIES = {
    "ukb": r"^(?P<person>\d+)_(?P<laterality>2101[56])_(?P<visit>\d+)_\d+",
    "eyepacs": r"(?i)^(?P<person>\d+)_(?P<laterality>left|right)",
}


def name_pattern(names: str) -> re.Pattern[str]:
    """The pattern of a known study, or a regular expression with some of the groups in `WHO`."""
    try:
        pattern = re.compile(_STUDIES.get(names.lower(), names))
    except re.error as error:
        raise UsageError(f"--names {names!r} is not a regular expression: {error}") from error
    if not pattern.groupindex or not set(pattern.groupindex) <= set(WHO):
        raise UsageError(
            f"--names is {names!r}; give {', '.join(_STUDIES)} or a regular expression whose "
            f"groups are named {', '.join(WHO)}, as in '(?P<person>\\d+)_(?P<laterality>OD|OS)'"
        )
    return pattern


def read_names(
    paths: pa.ChunkedArray, pattern: re.Pattern[str]
) -> tuple[dict[str, pa.ChunkedArray], int]:
    """The `name_` columns of some files, and how many names do not match.

    The pattern sees a file's name, and one folder above it for each `/` that it holds.
    """
    depth = 1 + re.sub(r"\[\^[^]]*\]", "", pattern.pattern).count("/")
    chunks: dict[str, list[pa.Array]] = {group: [] for group in pattern.groupindex}
    unmatched = 0
    for start in range(0, len(paths), BATCH_ROWS):
        batch = paths[start : start + BATCH_ROWS].to_pylist()
        matches = [pattern.search(_last_parts(path, depth)) for path in batch]
        unmatched += matches.count(None)
        for group, column in chunks.items():
            column.append(pa.array([(m and m[group]) or None for m in matches], pa.string()))
    if unmatched == len(paths):
        example = _last_parts(paths[0].as_py(), depth)
        raise UsageError(f"--names matches no file, such as {example!r}; check the pattern")
    found = {group: pa.chunked_array(column) for group, column in chunks.items()}
    if (words := found.get("laterality")) is not None:
        found["laterality"], unknown = sides(words)
        if (at := pc.index(unknown, True).as_py()) >= 0:
            raise UsageError(
                f"--names takes {words[at].as_py()!r} for the laterality of {paths[at]}; "
                "that group must match L, R, left, right, OS or OD"
            )
    return {f"name_{group}": values for group, values in found.items()}, unmatched


def _last_parts(path: str, count: int) -> str:
    return "/".join(as_path(path).rsplit("/", count)[-count:])
