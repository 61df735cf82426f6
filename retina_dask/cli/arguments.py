"""The command line. Each option's `dest` is an argument of the Python function of the same name."""

import argparse
from typing import Any, NoReturn

from retina_dask.basics.errors import UsageError

# Options that describe batch jobs, and so go inside the `cluster` argument.
JOB_OPTIONS = {
    "jobs": (int, "N", "jobs to keep running (4)"),
    "cores": (int, "N", "cores, and so workers, in each job (4)"),
    "memory": (str, "SIZE", "memory for each job, such as 8GB (2 GB a core)"),
    "walltime": (str, "HH:MM:SS", "wall time of each job (01:00:00)"),
    "queue": (str, "NAME", "queue or partition"),
    "account": (str, "NAME", "account or project"),
    "interface": (str, "NAME", "network interface that the nodes share, such as ib0"),
    "scratch": (str, "DIR", "folder that the nodes share, for keys and logs (this one)"),
}
_INPUT = "a photograph, folder, glob, manifest or cube; a path or an fsspec URL"
_DATASET = "a manifest with a label column, or a DRIVE, STARE, CHASE_DB1 or HRF folder"
_EXIT = "Exit status: 0 all ok, 3 finished with failed images, 2 wrong call, 1 anything else."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")

    def flag(self, name: str, help: str, **options: Any) -> None:
        action = "store_false" if name.startswith("--no-") else "store_true"
        options["dest"] = name.removeprefix("--").removeprefix("no-").replace("-", "_")
        self.add_argument(name, action=action, help=help, **options)

    def value(self, name: str, metavar: str, help: str, **options: Any) -> None:
        self.add_argument(*name.split(), metavar=metavar, help=help, **options)


def parser() -> argparse.ArgumentParser:
    """Options that are not given are left out, so that each default stands once, in Python."""
    top = _Parser(
        prog="retina-dask",
        description="Find the blood vessels in fundus photographs, from one to a million.",
        epilog=_EXIT,
    )
    top.flag("--version", "print the version", default=argparse.SUPPRESS)
    verbs = top.add_subparsers(dest="verb", metavar="VERB")

    def add(name: str, help: str, parallel: bool = True, json: bool = False) -> _Parser:
        one = verbs.add_parser(
            name,
            help=help,
            description=help[0].upper() + help[1:] + ".",
            epilog=_EXIT,
            argument_default=argparse.SUPPRESS,
        )
        if parallel:
            one.value("--workers", "N", "local workers (one for each core)", type=int)
        if name != "status":
            one.add_argument(
                "-q", "--quiet", dest="progress", action="store_false", help="show no progress"
            )
        if json:
            one.flag("--json", "print the result as JSON")
        return one

    demo = add("demo", "segment a sample photograph and write its report", parallel=False)
    demo.value("-o --output", "DIR", "where to write (retina-demo)")
    _segment(add("segment", "find the vessels in photographs; run again to resume", json=True))
    _train(add("train", "fit a model to labelled photographs"))
    _evaluate(add("evaluate", "score a store against labels", json=True))

    cube = add("cube", "store the scale space of photographs", json=True)
    _run(cube, _INPUT, "CUBE")
    cube.value("--scales", "S", "Gaussian deviations in pixels (1.5 2 3 4)", type=float, nargs="+")
    measure = add("measure", "measure vessel masks made elsewhere", json=True)
    _run(measure, "a vessel mask, or a folder, glob or manifest of them", "STORE")
    for one in (cube, measure):
        one.value("--diameter", "PX", "the FOV's size on the grid (the default model's)", type=int)

    add("status", "count a store's images", parallel=False, json=True).add_argument(
        "store", metavar="STORE"
    )
    verify = add("verify", "look for damage in a store", json=True)
    verify.add_argument("store", metavar="STORE")
    verify.flag("--repair", "mark damaged images to be redone")
    _export(add("export", "write a store's table or pictures"))
    _report(add("report", "write a store's report as one HTML file"))
    add("run", "run the steps of a pipeline file").add_argument("pipeline", metavar="PIPELINE.toml")
    return top


def _config(verb: _Parser) -> None:
    verb.value("--config", "FILE", "a pipeline file whose table for this verb gives defaults")


def _run(verb: _Parser, inputs: str, output: str) -> None:
    verb.value("inputs", "INPUT", inputs, nargs="*")
    verb.value("-o --output", output, "the store to make or resume")
    _config(verb)
    verb.flag("--retry-failed", "try failed images again")
    group = verb.add_argument_group("clusters")
    group.add_argument("--scheduler", metavar="ADDRESS", help="use a running Dask scheduler")
    kinds = ("slurm", "pbs", "sge", "lsf", "htcondor")
    group.add_argument("--cluster", choices=kinds, help="submit workers as batch jobs")
    for name, (kind, metavar, help) in JOB_OPTIONS.items():
        group.add_argument(f"--{name}", type=kind, metavar=metavar, help=help)


def _segment(verb: _Parser) -> None:
    _run(verb, _INPUT, "STORE")
    verb.value("--model", "NAME|PATH", "cascade (the default), salem, or a file from `train`")
    verb.flag("--exact", "take the true kNN vote, not the fast one")
    verb.flag("--no-measures", "leave out the vessel measurements")
    verb.flag("--no-probabilities", "keep only masks and measurements")
    verb.flag("--dry-run", "estimate time, memory and disk from a sample; write nothing")
    verb.value(
        "--dicom-tag",
        "KEYWORD",
        "copy this DICOM attribute into the table; may be repeated",
        action="append",
        dest="dicom_tags",
    )
    verb.value("--batch-size", "N", "images in a task and a shard of a new store (16)", type=int)
    verb.value("--time-limit", "SECONDS", "for decoding one image (60)", type=float)
    verb.value("--memory-limit", "GB", "for decoding one image (2)", type=float)
    verb.value("--performance-report", "FILE.html", "save Dask's performance report")


def _train(verb: _Parser) -> None:
    verb.value("datasets", "DATASET", f"{_DATASET}, or a cube of one", nargs="*")
    verb.value("-o --output", "MODEL", "the model file to write")
    verb.value("--method", "NAME", "cascade (the default), salem, niemeijer or staal")
    verb.value("--from", "MODEL", "adapt this model to the images", dest="from_model")
    verb.value("--seed", "N", "seed of every random choice (0)", type=int)
    _config(verb)


def _evaluate(verb: _Parser) -> None:
    verb.add_argument("store", metavar="STORE")
    verb.value("dataset", "DATASET", _DATASET)
    verb.value("--roc", "FILE.png", "plot the ROC curve")
    verb.flag("--allow-training-images", "score images that the model was trained on")


def _export(verb: _Parser) -> None:
    verb.add_argument("store", metavar="STORE")
    verb.value("--table", "FILE", "a row for each image, as .parquet or .csv")
    verb.value("--segments", "FILE", "a row for each vessel segment, as .parquet or .csv")
    verb.value("--masks", "DIR", "vessel masks as DIR/<id>.png")
    verb.value("--probabilities", "DIR", "probability x 255 as DIR/<id>.png")
    verb.value("--overlays", "DIR", "vessels drawn on each photograph")


def _report(verb: _Parser) -> None:
    verb.add_argument("store", metavar="STORE")
    verb.value("-o --output", "FILE.html", "the file to write", required=True)
    verb.value("--by", "COLUMN", "split by this manifest column; may be repeated", action="append")
    verb.value("--labels", "DATASET", "add ROC and error maps against these labels")
