"""From the INPUTs of a command to a table of files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from retina_dask.errors import UsageError

SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("id", "path", "fov", "label", "second_label")]
    + [("file_size", pa.int64()), ("file_modified", pa.int64())]
)
_ROLES = {
    "label": r"(_manual1|_1stHO|\.ah)\.|/manual1/",
    "second_label": r"(_manual2|_2ndHO|\.vk)\.",
    "fov": r"_mask\.",
}


@dataclass(frozen=True)
class Listing:
    """One row for each input, the count of files that are not images, and files left unpaired."""

    table: pa.Table
    skipped: int = 0
    unpaired: tuple[str, ...] = ()


def list_inputs(
    inputs: Sequence[str], *, exclude: Sequence[str] = (), masks: bool = False
) -> Listing:
    """List photographs."""
    rows: list[dict] = []
    for given in inputs:
        root = Path(os.path.abspath(given))
        if not root.exists():
            raise UsageError(f"{given} does not exist")
        if root.suffix == ".csv":
            for row in pyarrow.csv.read_csv(root).to_pylist():
                paths = {k: str(root.parent / row[k]) for k in ("path", *_ROLES) if row.get(k)}
                rows.append({"id": str(row.get("id", row["path"]))} | paths)
            continue
        files = sorted(p for p in root.rglob("*") if p.is_file()) if root.is_dir() else [root]
        groups: dict[str, dict] = {}
        for file in files:
            role = next((r for r, p in _ROLES.items() if re.search(p, str(file))), "path")
            key = re.sub(r"_(manual\d|test|training|mask|1stHO|2ndHO)", "", file.name.split(".")[0])
            if masks or role == "path":
                name = file.name if file == root else str(file.relative_to(root))
                groups.setdefault(key, {})
                rows.append({"id": name, "path": str(file), "group": groups[key]})
            else:
                groups.setdefault(key, {})[role] = str(file)
    for row in rows:
        row.update(row.pop("group", {}))
        if os.path.exists(row["path"]):
            found = os.stat(row["path"])
            row.update(file_size=found.st_size, file_modified=found.st_mtime_ns)
    return Listing(pa.Table.from_pylist(rows, SCHEMA))


def list_labelled(dataset: str) -> Listing:
    """The labelled photographs of a data set."""
    table = list_inputs([dataset]).table
    return Listing(table.filter(table["label"].is_valid()))
