"""An experiment's tables, as Markdown and CSV, and its plots."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its files. Cells are text already; an empty one has no figure."""

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str

    def markdown(self) -> str:
        """The title, the table and its note."""
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"## {self.title}\n\n{body}\n\n{self.note}\n"

    def write(self, folder: Path) -> None:
        """Write `name`.md and `name`.csv."""
        (folder / f"{self.name}.md").write_text(self.markdown(), encoding="utf-8")
        with (folder / f"{self.name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([self.header, *self.rows])


def cell(value: float | None, places: int = 4) -> str:
    """A figure as text."""
    return "" if value is None else f"{value:.{places}f}"


@contextmanager
def plot(path: Path, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    """Axes to draw labelled lines on, which are then saved with a legend."""
    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    yield axes
    axes.legend()
    figure.savefig(path, dpi=150)
