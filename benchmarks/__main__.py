"""Run benchmarks by name and print their Markdown tables. `RETINA_DATA` names the data sets."""

import argparse
import importlib
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks import harness

DEFAULT = ("per_core", "start_and_workers", "verbs")


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [path.stem for path in modules if re.search(r"^def main\(", path.read_text(), re.M)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names_help = f"any of {', '.join(known)} (default: {' '.join(DEFAULT)})"
    parser.add_argument("names", nargs="*", default=DEFAULT, metavar="NAME", help=names_help)
    parser.add_argument("--quick", action="store_true", help="small runs, as a check")
    parser.add_argument("--only", default="", metavar="A,B", help="such as segment,cli,small-png")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    os.environ.update({harness.QUICK: "1" * options.quick, harness.ONLY: options.only})

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "dask", "zarr"))
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}; Python {platform.python_version()}, {libraries}")
    for name in options.names:
        importlib.import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
