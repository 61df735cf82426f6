"""Set up `.venv` in this checkout, then run the demo or every check. It needs only Python.

python3 bootstrap.py demo [-o DIR]
python3 bootstrap.py test [PYTEST OPTIONS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *arguments: str, folder: Path | None = None) -> None:
    status = subprocess.run([PROGRAMS / program, *arguments], cwd=folder).returncode
    if status:
        sys.exit(status)


def install(extras: str) -> None:
    if not PROGRAMS.exists():
        venv.create(PROGRAMS.parent, with_pip=True, symlinks=os.name != "nt")
    print("Installing into .venv, which takes a few minutes the first time", flush=True)
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}", folder=ROOT)


def main(task: str = "", *options: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("retina-dask needs Python 3.11 or later")
    if task == "demo":
        install("")
        run("retina-dask", "demo", *options)
    elif task == "test":
        install("[dev]")
        for check in ("ruff check", "ruff format --check", "mypy", "lint-imports"):
            run(*check.split(), folder=ROOT)
        run("pytest", "--numprocesses=2", "--dist=loadfile", *options, folder=ROOT)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
