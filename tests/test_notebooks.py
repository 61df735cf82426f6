"""The notebooks run from top to bottom without the real data, and are committed clean."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
FIGURES = {
    "1-first-segmentation": 3,
    "2-the-papers-methods": 4,
    "3-an-archive-on-a-cluster": 1,
    "4-a-cohort": 1,
}


def test_every_notebook_is_run_here():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == set(FIGURES)


@pytest.mark.parametrize("name", FIGURES)
def test_notebook(name, tmp_path, monkeypatch):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for variable in ("RETINA_DATA", "MPLBACKEND"):
        monkeypatch.delenv(variable, raising=False)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == FIGURES[name]
