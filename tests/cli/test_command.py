import inspect
import json
import os
import subprocess
import sys

import pytest

import retina_dask as rd
from retina_dask.cli.arguments import parse
from retina_dask.cli.main import main
from retina_dask.pipeline.reading import read_pipeline
from retina_dask.verbs.catalogue import NAMES, verb_named
from tests.running import column


@pytest.fixture
def call(capsys, labelled, small_model, tmp_path, monkeypatch):
    """Run the command in a folder that holds `photos`, `small.npz` and a `file`."""
    monkeypatch.chdir(tmp_path)
    for name in ("photos", "masks", "labelled.csv"):
        (tmp_path / name).symlink_to(labelled.parent / name)
    (tmp_path / "small.npz").symlink_to(small_model)
    (tmp_path / "file").write_text("keep")
    (tmp_path / "empty").mkdir()

    def call(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return call


def test_exit_statuses_and_json(call, tmp_path):
    assert call("segment photos -o s --model small.npz")[0] == 0
    (tmp_path / "junk.jpg").write_text("junk")
    status, out, _ = call("segment photos junk.jpg -o s --model small.npz")
    assert (status, out.splitlines()[0]) == (3, "7 images: 6 ok, 1 failed, 0 pending")
    status, out, _ = call("status s --json")
    counts = json.loads(out)
    assert (status, counts["total"], counts["ok"], counts["pending"]) == (0, 7, 6, 0)
    assert list(counts["failures"].values()) == [1]
    status, out, _ = call("evaluate s labelled.csv --json --allow-training-images --roc roc.png")
    assert status == 0 and 0.8 < json.loads(out)["auc"] < 1
    assert (tmp_path / "roc.png").stat().st_size > 1000
    assert call("verify s")[0] == 0
    (tmp_path / "s/mask/c.0.0.0").unlink()
    assert call("verify s")[0] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("segmnet photos", "invalid choice"),
        ("segment photos", "-o is missing"),
        ("segment -o s", "INPUT is missing"),
        ("segment absent -o s", "absent"),
        ("segment empty -o s", "empty"),
        ("segment photos -o file", "not a retina-dask store"),
        ("segment photos -o photos", "not a retina-dask store"),
        ("segment photos -o file/s", "cannot write"),
        ("segment photos -o s --model lwnet", "unknown model 'lwnet'"),
        ("segment photos -o s --model file", "not a model"),
        ("segment photos -o s --workers 0", "workers is 0"),
        ("segment photos -o s --batch-size 0", "batch size"),
        ("segment photos -o s --time-limit 0", "above zero"),
        ("segment photos -o s --dicom-tag Nonsense", "not a DICOM keyword"),
        ("segment photos -o s --jobs 2", "give --cluster"),
        ("segment photos -o s --cluster slurm --scheduler x", "give one"),
        ("segment photos -o s --cluster htcondor", "condor_submit was not found"),
        ("segment photos -o s --config absent.toml", "absent.toml"),
        ("segment photos -o nonsense://s", "nonsense"),
        ("segment store -o s", "made by `segment`"),
        ("measure masks -o store", "by `segment`, not `measure`"),
        ("cube photos -o s --scales 0", "scales"),
        ("cube photos -o s --diameter 9", "diameter"),
        ("train photos -o m", "label"),
        ("train labelled.csv -o file --method salem", "is not a model"),
        ("train labelled.csv -o empty --method salem", "is a folder"),
        ("train labelled.csv -o m --method unet", "unknown method"),
        ("train labelled.csv -o m --from salem", "cannot be adapted"),
        ("status absent", "does not exist"),
        ("status photos", "not a retina-dask store"),
        ("verify file", "not a retina-dask store"),
        ("evaluate store labelled.csv", "train"),
        ("evaluate store labelled.csv --roc roc.doc", ".png"),
        ("export store", "table"),
        ("export store --table t.xls", ".csv"),
        ("export store --masks file", "cannot write"),
        ("report store -o file/r.html", "cannot write"),
        ("run file", "file:"),
        ("demo -o file", "cannot write"),
    ],
)
def test_a_wrong_call_is_one_line_with_cause_and_remedy(call, tmp_path, line, cause):
    if "store" in line.split():
        call("segment labelled.csv -o store --model small.npz")
    status, out, err = call(line)
    assert (status, out, err.count("\n")) == (2, "", 1), err
    assert cause in err and ";" in err
    assert not (tmp_path / "s").exists()
    assert (tmp_path / "file").read_text() == "keep"


def test_a_missing_extra_names_the_command_that_installs_it(call, monkeypatch):
    monkeypatch.setattr("retina_dask.basics.errors.find_spec", lambda name: None)
    assert "retina-dask[cluster]" in call("segment photos -o s --cluster slurm")[2]
    assert "retina-dask[s3]" in call("status s3://bucket/store")[2]


def test_flags_override_the_config_file(call, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/c.toml").write_text(
        '[segment]\ninputs = "../photos"\noutput = "s"\nmodel = "../small.npz"\nmeasures = false\n'
    )
    assert call("segment --config in/c.toml -o here")[0] == 0
    assert not (tmp_path / "in/s").exists()
    assert set(column(tmp_path / "here", "vessel_density").values()) == {None}


def test_a_pipeline_hands_its_model_and_store_on(call, tmp_path):
    (tmp_path / "p.toml").write_text(
        '\ufeff[export]\r\ntable = "t.csv"\r\n[segment]\r\ninputs = ["photos"]\r\noutput = "s"\r\n'
        '[train]\ndatasets = "labelled.csv"\noutput = "m"\nmethod = "salem"\n'
        "[train.parameters]\ndiameter = 96\ntable_nodes = 8\n"
    )
    assert call("run p.toml")[0] == 0
    assert rd.open_results("s").attrs["model"]["digest"] == rd.load_model("m").digest
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 7


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[segmnt]", "segmnt"),
        ("[segment]\nworkers = 'two'", "segment.workers"),
        ("[segment]\nimputs = 'photos'", "imputs"),
        ("[segment]\ninputs = 'photos'", "segment.output"),
        ("[segment]\ninputs = '$NOT_SET/x'", "$NOT_SET"),
        ('[segment]\ninputs = "D:\\tests"', "inputs"),
        ("[segment.cluster]\nkind = 'slurm'\ncores = 0", "segment.cluster.cores"),
        ("[train]\ndatasets = 'photos'\noutput = 'm'\nparameters.kk = 1", "kk"),
        ("[segment]\ninputs = 'photos'\noutput = 's'\n[report]", "report.output"),
    ],
)
def test_a_pipelines_error_names_the_key(call, tmp_path, text, named):
    (tmp_path / "p.toml").write_text(text)
    status, _, err = call("run p.toml")
    assert status == 2 and named in err
    assert not (tmp_path / "s").exists()


def test_a_pipeline_as_people_type_it(tmp_path):
    text = (
        "[Segment]\rinputs\xa0= 'é\\a'\rRetry-Failed = 'true'\r"
        "cluster = {kind = 'SLURM', jobs = '2', scratch = '.'}"
    )
    (tmp_path / "p.toml").write_bytes(text.encode("cp1252"))
    cluster = {"kind": "slurm", "jobs": 2, "scratch": str(tmp_path)}
    expected = {"inputs": [f"{tmp_path}/é/a"], "retry_failed": True, "cluster": cluster}
    assert read_pipeline(tmp_path / "p.toml") == {"segment": expected}


def test_every_shipped_pipeline_is_valid(pytestconfig, monkeypatch):
    for name in ("RETINA_DATA", "ARCHIVE", "RESULTS", "BUCKET"):
        monkeypatch.setenv(name, "somewhere")
    files = sorted(pytestconfig.rootpath.glob("pipelines/*.toml"))
    assert len(files) > 5
    assert all(read_pipeline(file) for file in files)


@pytest.mark.parametrize("name", NAMES)
def test_each_argument_of_a_verb_is_declared_and_explained(name, capsys):
    function, verb = getattr(rd, name), verb_named(name)
    in_python_only = {"stages", "wait"}
    assert set(inspect.signature(function).parameters) - in_python_only == set(verb.parameters)
    with pytest.raises(SystemExit):
        main([name, "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    for key, parameter in verb.parameters.items():
        assert f"\n{key}" in function.__doc__
        assert key == "parameters" or parameter.option.help[:12] in shown


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "segment --dicom-tag A a -o s b --dicom-tag B --no-measures -q --time-limit 2",
            {"inputs": ["a", "b"], "output": "s", "dicom_tags": ["A", "B"]}
            | {"measures": False, "progress": False, "time_limit": 2.0},
        ),
        (
            "cube a -o s --scales 1 2 --cores 8 --cluster pbs",
            {"inputs": ["a"], "output": "s", "scales": [1.0, 2.0]}
            | {"cluster": {"kind": "pbs", "cores": 8}},
        ),
        ("evaluate s --workers 1 d", {"store": "s", "dataset": "d", "workers": 1}),
        (
            "measure --config /c.toml --jobs 2",
            {"inputs": ["/a"], "output": "/s"}
            | {"cluster": {"kind": "sge", "scratch": "/", "jobs": 2}},
        ),
        (
            "measure --config /c.toml --scheduler x",
            {"inputs": ["/a"], "output": "/s", "scheduler": "x"},
        ),
    ],
)
def test_flags_become_arguments(line, expected, tmp_path):
    text = "[measure]\ninputs = '/a'\noutput = '/s'\ncluster = {kind = 'sge', scratch = '/'}"
    (tmp_path / "c.toml").write_text(text)
    name, *words = line.replace("/c.toml", str(tmp_path / "c.toml")).split()
    assert parse(verb_named(name), words) == (expected, False)


def test_a_type_checker_sees_the_public_functions(tmp_path, pytestconfig):
    lines = [
        "import retina_dask",
        "retina_dask.segment(['photos'], 'out.zarr', workers=2, names='ukb')",
        "retina_dask.segment('photos', 'out.zarr', workers='two')",
        "retina_dask.segment('photos', 'out.zarr', wrokers=2)",
        "retina_dask.status('out.zarr').finished",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    # Other libraries' types take half a minute to read, and have no part in this.
    options = ["--no-site-packages", "--follow-imports=silent", "--cache-dir", os.devnull]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(pytestconfig.rootpath), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    faults = [line.split(":")[1] for line in done.stdout.splitlines() if ": error:" in line]
    assert faults == ["3", "4", "5"], done.stdout


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", ["numpy", "numba", "zarr", "pyarrow"]),  # This imports every verb.
        ("status store", ["numba", "zarr", "onnxruntime", "dask"]),
        ("segment photos/0.png -o s", ["dask", "distributed", "sklearn", "matplotlib", "xarray"]),
    ],
)
def test_light_commands_import_nothing_heavy(call, line, unwanted):
    if "store" in line:
        call("segment photos/0.png -o store --model small.npz --no-measures")
    timed = [sys.executable, "-X", "importtime", "-m", "retina_dask", *line.split()]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & set(unwanted)


def test_the_demo_ends_with_a_report_and_replaces_only_its_own_files(call, tmp_path):
    for _ in range(2):
        status, out, _ = call("demo -o d")
        assert (status, out) == (0, f"Report: {tmp_path}/d/report.html\n")
    assert 0.04 < rd.open_table("d/results.zarr")["vessel_density"][0] < 0.2
    page = (tmp_path / "d/report.html").read_text("utf-8")
    assert all(shown in page for shown in ("Overlay of retina.jpg", "CRAE</span>", "badge good"))
    (tmp_path / "d/table.csv").write_text("mine")
    assert (call("demo -o d")[0], (tmp_path / "d/table.csv").read_text()) == (2, "mine")
    (tmp_path / "empty/report.html").write_text("mine")
    assert call("demo -o empty")[0] == 2
    assert (tmp_path / "empty/report.html").read_text() == "mine"
