"""Each published pipeline, pointed at drawn eyes and cut down to their size."""

import csv
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from matplotlib.figure import Figure

from retina_dask.basics.errors import UsageError
from retina_dask.experiments import comparison
from retina_dask.experiments.run import run_experiment
from retina_dask.experiments.salem_splits import halves
from retina_dask.features.invariants import INVARIANTS
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.inputs.experiment_config import Experiment
from retina_dask.methods.staal import Settings
from retina_dask.views import ridges
from tests.methods.drawn_set import DIAMETER, read_drawn, write_drawn_set

PIPELINES = Path(__file__).parents[2] / "pipelines"
SMALL = {"diameter": DIAMETER, "k": 15}
FEW = {"samples_per_image": 1000}
SALEM = FEW | {"table_nodes": 12}
SPLITS = {"normal": ["eye0", "eye1"], "diameter": DIAMETER, "splits": 2, "salem": SALEM}


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("eyes"), range(4))


@pytest.fixture
def run(eyes, tmp_path):
    """Run a pipeline's experiment with some keys changed, and read back its tables."""

    def run(pipeline, **changes):
        table = tomllib.loads((PIPELINES / f"{pipeline}.toml").read_text())["experiment"]
        for recipe in table.get("methods", {}).values():
            extra = {"salem": SALEM, "niemeijer": FEW}.get(recipe["method"], {})
            recipe["parameters"] = recipe.get("parameters", {}) | SMALL | extra
        table |= {key: str(eyes) for key in ("dataset", "training") if key in table}
        table |= {"output": str(tmp_path / "out")} | changes
        run_experiment(msgspec.convert(table, Experiment), workers=1, progress=False)
        files = (tmp_path / "out").glob("*.csv")
        return {file.stem: list(csv.DictReader(file.read_text().splitlines())) for file in files}

    return run


def column(rows, name):
    return [float(row[name]) for row in rows if row[name]]


def test_salem_table_1(run, tmp_path):
    tables = run("salem-table-1", **SPLITS, niemeijer=FEW)
    rows = tables["table-1"]
    assert len(rows) == 16
    assert [rows[12][key] for key in ("Features", "Images", "Paper")] == ["31", "abnormal", "77.91"]
    ours = np.reshape(column(rows, "Ours"), (4, 4))
    assert ours.min() > 60
    assert (np.diff(ours) >= 0).all()
    assert column(rows, "Post-processed") != column(rows, "Ours")
    assert column(tables["table-1-time"], "Paper, %") == [33, 100]
    assert "| 3 | normal | 95 | 86.60 |" in (tmp_path / "out/table-1.md").read_text()


def test_splits_are_seeded_balanced_and_disjoint():
    groups = {"normal": list(range(10)), "abnormal": list(range(10, 20))}
    training, tests = halves(groups, 0, 0)
    assert sorted(training + tests["normal"] + tests["abnormal"]) == list(range(20))
    assert [len(test) for test in tests.values()] == [5, 5]
    assert halves(groups, 0, 0) == (training, tests) != halves(groups, 0, 1)


def test_choice_of_k(run, tmp_path):
    rows = run("salem-choice-of-k", **SPLITS, k=[60, 1])["choice-of-k"]
    assert [(row["k"], row["Paper"]) for row in rows] == [("1", ""), ("60", "chosen")]
    assert float(rows[0]["Az"]) < 0.95 < float(rows[1]["Az"])
    assert (tmp_path / "out/choice-of-k.png").exists()


def test_time_against_features(run, tmp_path):
    rows = run("salem-figure-4", counts=[3, 31], niemeijer=SMALL)["figure-4"]
    three, all_of_them = column(rows, "Exact search, %")
    assert three < all_of_them == 100
    assert (tmp_path / "out/figure-4.png").exists()


@pytest.mark.parametrize(("name", "last"), [("drive", "0.9493"), ("stare", "0.9589")])
def test_staal_selection(run, name, last):
    tables = run(f"staal-selection-{name}", parameters=SMALL | {"select": {"steps": 1}})
    assert tables["table-1"][0]["Paper's feature"] == "lambda@2"
    assert tables["table-2"][-1]["Paper's Az"] == last
    assert all(min(column(rows, "Az")) > 0.8 for rows in tables.values())


@pytest.mark.parametrize(
    ("method", "parameters", "first"),
    [
        ("salem", SALEM, ["largest_eigenvalue"]),
        ("niemeijer", FEW | {"features": ["Lx@16", "g"]}, ["g"]),
        ("cascade", SALEM | {"stages": [{"hidden": [4, 4]}], "views": 1, "epochs": 1}, INVARIANTS),
    ],
)
def test_selection_for_the_other_methods(run, method, parameters, first):
    parameters = SMALL | parameters | {"select": {"steps": 1}}
    step, _ = run("staal-selection-drive", method=method, parameters=parameters)["selection"]
    assert step["Ours"] in first
    assert float(step["Az"]) > 0.7


def test_table_3_with_a_test_set(run, tmp_path):
    test = write_drawn_set(tmp_path / "test", [9])
    rows = {row["Method"]: row for row in run("staal-table-3-drive", test=str(test))["table-3"]}
    _, label, fov = read_drawn(test, 9)
    vessel, missed = label[fov].mean(), (label & fov)[: len(fov) // 2].sum() / fov.sum()
    assert float(rows["Most likely class"]["Accuracy"]) == pytest.approx(1 - vessel, abs=1e-4)
    assert float(rows["Second observer"]["Accuracy"]) == pytest.approx(1 - missed, abs=1e-4)
    assert float(rows["staal"]["Az, pooled"]) > 0.95
    assert float(rows["staal"]["Accuracy"]) > 1 - vessel
    assert rows["Jiang et al. (quoted, not run)"]["Accuracy"] == ""
    assert (tmp_path / "out/roc.png").exists()


def test_table_3_leaves_each_image_out(run, monkeypatch):
    trained_on, fit_model = [], comparison.fit_model

    def recording(corpus, *recipe):
        trained_on.append(list(corpus.sources))
        return fit_model(corpus, *recipe)

    monkeypatch.setattr(comparison, "fit_model", recording)
    rows = run("staal-table-3-stare")["table-3"]
    assert trained_on == [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]
    assert column(rows, "Paper's Az") == [0.9614, 0.7590, 0.9298]
    assert column(rows, "Az, pooled")[0] > 0.95


def test_each_alternative_changes_the_result(run):
    rows = run("staal-alternatives")["alternatives"]
    figures = [tuple(row.values())[1:] for row in rows]
    assert figures.count(figures[0]) == 1
    assert min(column(rows, "Az, pooled")) > 0.9


@pytest.mark.parametrize(
    ("pipeline", "changes", "message"),
    [
        ("salem-table-1", {}, "`normal` names 'im0077'"),
        ("salem-table-1", {"normal": ["eye0"]}, "at least two"),
        ("salem-table-1", {"niemeijer": {"kay": 3}}, "kay"),
        ("salem-figure-4", {"counts": [32]}, "`counts` holds 32"),
        ("staal-alternatives", {"methods": {"a": {"method": "salem"}}}, "comparison"),
        ("staal-table-3-stare", {"methods": {"a": {"method": "stall"}}}, "unknown method"),
    ],
)
def test_a_wrong_experiment_is_refused(run, pipeline, changes, message):
    with pytest.raises(UsageError, match=message):
        run(pipeline, **changes)


def test_ridges_sets_and_regions_are_drawn():
    rgb, settings = draw_fundus(0, 200)[0], Settings(diameter=188)
    primitives = ridges.primitives_of(rgb, settings)
    plain, sets, regions = (
        draw(rgb, Figure().add_subplot(), settings).images[0].get_array()
        for draw in (ridges.plot_ridges, ridges.plot_convex_sets, ridges.plot_regions)
    )
    assert np.count_nonzero(plain[..., 0] == 0) == len(primitives.sets.points)
    assert len(np.unique(primitives.sets.read(sets), axis=0)) == len(primitives.sets)
    assert not (regions[primitives.fov] == 1).all(axis=1).any()
