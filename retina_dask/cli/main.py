"""The `retina-dask` command: arguments in, messages and an exit status out."""

import errno
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import retina_dask
from retina_dask.basics.errors import BROKEN, DONE, WRONG_CALL, RetinaError, passing_trouble
from retina_dask.basics.heap import fit_address_space, keep_heap
from retina_dask.cli.arguments import overview, parse
from retina_dask.pipeline.steps import run, run_steps
from retina_dask.verbs.catalogue import NAMES, verb_named
from retina_dask.verbs.declaring import Verb


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # Tasks are the one level of parallelism, and idle BLAS threads slow every import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_heap()
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may hold what the locale cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    words, verb = sys.argv[1:] if argv is None else argv, None
    try:
        if not words or words[0] not in NAMES:
            return _without_verb(words)
        fit_address_space()
        verb = verb_named(words[0])
        return _call(verb, *parse(verb, words[1:]))
    except KeyboardInterrupt:
        resumes = verb is not None and verb.resumes
        return _fail("stopped" + "; run the same command again to resume" * resumes)
    except RetinaError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:  # The reader of stdout, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail("the disk is full; make room and run the same command again")
        return _fail(
            str(passing_trouble(error) or f"{error}; mend that and run the same command again")
        )
    except Exception as error:
        if trouble := passing_trouble(error):
            return _fail(str(trouble))
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _without_verb(words: Sequence[str]) -> int:
    if overview().parse_args(words).version:
        print(retina_dask.__version__)
        return DONE
    overview().print_help(sys.stderr)
    return WRONG_CALL


def _call(verb: Verb, arguments: dict[str, Any], as_json: bool) -> int:
    if verb.function is run:
        steps = ((name, result) for name, result in run_steps(**arguments) if result is not None)
        statuses = {_show(verb_named(name), result) for name, result in steps}
        return BROKEN if BROKEN in statuses else max(statuses, default=DONE)
    if verb.resumes:
        from retina_dask.parallel.guard import start_child

        start_child()
    return _show(verb, verb.function(**arguments), as_json)


def _show(verb: Verb, result: Any, as_json: bool = False) -> int:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    elif verb.prints and result is not None:
        print(verb.prints.format(result))
    return getattr(result, "exit_status", DONE)


def _fail(message: str, exit_status: int = BROKEN) -> int:
    print(f"retina-dask: {message}", file=sys.stderr)
    return exit_status
