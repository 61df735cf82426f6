"""The `retina-dask` command: arguments in, messages and an exit status out."""

import errno
import json
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from retina_dask.basics.errors import RetinaError, UsageError
from retina_dask.basics.heap import keep_heap
from retina_dask.cli.arguments import JOB_OPTIONS, parser
from retina_dask.verbs.homes import verb

DONE, BROKEN, WRONG_CALL, SOME_FAILED = 0, 1, 2, 3

_RUNS = ("segment", "measure", "cube")
# The attribute of a verb's result that holds the images which it could not do.
_FAILURES = dict.fromkeys(_RUNS, "failed") | {"evaluate": "not_scored", "export": "no_overlay"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # Tasks are the one level of parallelism, and idle BLAS threads slow every import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_heap()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = None
    try:
        arguments = vars(parser().parse_args(argv))
        name = arguments.pop("verb")
        return _dispatch(name, arguments)
    except KeyboardInterrupt:
        resumes = name in (*_RUNS, "run")
        return _fail("stopped" + "; run the same command again to resume" * resumes, BROKEN)
    except RetinaError as error:
        return _fail(str(error), WRONG_CALL if isinstance(error, UsageError) else BROKEN)
    except BrokenPipeError:  # The reader of stdout, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail("the disk is full; make room and run the same command again", BROKEN)
        return _fail(f"{error}; mend that and run the same command again", BROKEN)
    finally:
        signal.signal(signal.SIGTERM, before)


def _dispatch(name: str | None, arguments: dict[str, Any]) -> int:
    if arguments.pop("version", False):
        import retina_dask

        print(retina_dask.__version__)
        return DONE
    if name is None:
        parser().print_help(sys.stderr)
        return WRONG_CALL
    if name == "run":
        from retina_dask.pipeline.steps import run_steps

        statuses = {_show(step, result, False) for step, result in run_steps(**arguments)}
        return BROKEN if BROKEN in statuses else max(statuses)
    as_json, roc = arguments.pop("json", False), arguments.pop("roc", None)
    if name in (*_RUNS, "train"):
        arguments = _with_config(name, arguments)
    if name in (*_RUNS, "demo"):
        from retina_dask.parallel.guard import start_child

        start_child()
    if roc is not None:
        from retina_dask.basics.files import check_writable

        if not roc.lower().endswith((".png", ".svg", ".pdf")):
            raise UsageError(f"cannot plot to {roc}; give a name that ends in .png, .svg or .pdf")
        check_writable(roc)
    result = verb(name)(**arguments)
    if roc is not None:
        verb("plot_roc")(result).figure.savefig(roc)
    return _show(name, result, as_json)


def _with_config(name: str, flags: dict[str, Any]) -> dict[str, Any]:
    """A verb's arguments: its flags, over its table in the file that `--config` names."""
    arguments: dict[str, Any] = {}
    if config := flags.pop("config", None):
        from retina_dask.inputs.config import read_defaults

        arguments = read_defaults(config, name)
    if "seed" in flags:
        flags["parameters"] = arguments.get("parameters", {}) | {"seed": flags.pop("seed")}
    jobs = {key: flags.pop(key) for key in JOB_OPTIONS if key in flags}
    if "cluster" in flags:
        jobs["kind"] = flags.pop("cluster")
        arguments.pop("scheduler", None)
    elif "scheduler" in flags:
        arguments.pop("cluster", None)
    if jobs:
        flags["cluster"] = arguments.get("cluster", {}) | jobs
        if "kind" not in flags["cluster"]:
            raise UsageError(f"--{next(iter(jobs))} describes batch jobs; give --cluster as well")
    arguments |= {key: value for key, value in flags.items() if value != []}
    first = ("datasets", "DATASET") if name == "train" else ("inputs", "INPUT")
    for key, shown in (first, ("output", "-o")):
        if not arguments.get(key):
            raise UsageError(f"{shown} is missing; see `retina-dask {name} --help`")
    return arguments


def _show(name: str, result: Any, as_json: bool) -> int:
    """Print a verb's result, and say how it went."""
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    elif name in ("demo", "report"):
        print(f"Report: {result}")
    elif name not in ("export", "experiment"):
        print(result)
    if name == "verify":
        return DONE if result.sound else BROKEN
    return SOME_FAILED if getattr(result, _FAILURES.get(name, ""), None) else DONE


def _fail(message: str, exit_status: int) -> int:
    print(f"retina-dask: {message}", file=sys.stderr)
    return exit_status
