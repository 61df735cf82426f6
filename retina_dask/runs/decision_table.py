"""A table of people's decisions, as `correct --table` takes it."""

import pyarrow as pa
import pyarrow.compute as pc

from retina_dask.basics.errors import UsageError
from retina_dask.inputs.columns import BATCH_ROWS
from retina_dask.inputs.decisions import read_table
from retina_dask.inputs.sheets import Tabular
from retina_dask.store.columns import ACCEPT, REJECT
from retina_dask.store.reader import Store

_UNDO = "undo"
_WORDS = {
    **dict.fromkeys((ACCEPT, "accepted", "keep", "good", "usable"), ACCEPT),
    **dict.fromkeys((REJECT, "rejected", "exclude"), REJECT),
    _UNDO: _UNDO,
}
_HEADINGS = ("reviewed", "decision", "quality_grade")


def read_decisions(store: Store, source: "Tabular", unmatched: list[str]) -> dict[int, str | None]:
    """The decisions that differ from the store's, by row number. A blank cell decides nothing.

    They stand under `reviewed` or `decision`. An edited `quality_grade` counts as one too.
    """
    table = read_table(source)
    given = {name: table[name] for name in _HEADINGS if name in table.column_names}
    if not given:
        raise UsageError(
            "the table of decisions has no column `reviewed`; add one, of accept or reject"
        )
    names = ["id", "row_number", "checksum", "reviewed", "quality_grade"]
    rows = store.table.read(names)
    blocks = range(store.table.block_count)
    automatic = pa.chunked_array(
        [c for n in blocks for c in store.table.block(n, names[-1:], decided=False)[0].chunks],
        pa.string(),
    )
    rows = rows.append_column("automatic", automatic).take(pc.index_in(table["id"], rows["id"]))
    said = pa.table(
        {"given": table["id"], **{f"said_{name}": cells for name, cells in given.items()}}
    )
    choices: dict[int, str | None] = {}
    for start in range(0, said.num_rows, BATCH_ROWS):
        pairs = (part[start : start + BATCH_ROWS].to_pylist() for part in (said, rows))
        for cells, row in zip(*pairs, strict=True):
            choice = _choice(cells, row)
            if choice and not row["checksum"]:
                unmatched.append(cells["given"])
            elif choice and choice != (row["reviewed"] or _UNDO):
                choices[row["row_number"]] = None if choice == _UNDO else choice
    return choices


def _choice(cells: dict[str, str | None], row: dict[str, str | None]) -> str | None:
    reviewed, decision, grade = (_word(cells, name) for name in _HEADINGS)
    if decision or reviewed:
        return decision or reviewed
    # In an export, an unedited grade is the automatic one or the one that stands.
    unedited = [row["quality_grade"], *[row["automatic"]] * ("said_reviewed" in cells)]
    return None if grade in (_WORDS.get(one or "") for one in unedited) else grade


def _word(cells: dict[str, str | None], heading: str) -> str | None:
    cell = (cells.get(f"said_{heading}") or "").strip().lower()
    if cell and cell not in _WORDS:
        raise UsageError(
            f"the table gives {cells['given']!r} a {heading} of {cell!r}; "
            "give accept, reject or undo, or leave the cell empty"
        )
    return _WORDS.get(cell)
