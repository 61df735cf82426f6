"""A copy of the package, so that its cache starts empty and its source can be edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import retina_dask

CALLEE = """from retina_dask.compiled.kernel import kernel
ONE = 1
@kernel
def step(x): return x + ONE
@kernel
def apart(x): return x - 5
"""
CALLER = """from retina_dask.features.callee import kernel, step
@kernel
def twice(x): return 2 * step(x)
"""
USE = """import sys, numpy
from retina_dask.features.caller import twice
for name in sys.argv[1].split():
    print(twice(numpy.dtype(name).type(1)), sum(twice.stats.cache_hits.values()))
"""
REACHES = """import importlib, pathlib, retina_dask
from retina_dask.compiled.reach import reach_of
root = pathlib.Path(retina_dask.__file__).parents[1]
for file in sorted(root.glob("retina_dask/**/*.py")):
    if b"\\n@kernel" in file.read_bytes():
        module = importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
        for name, value in vars(module).items():
            if hasattr(value, "py_func"):
                print(name, reach_of(value))
"""


@pytest.fixture
def package(tmp_path):
    left_out = shutil.ignore_patterns("__pycache__", "models")
    copy = shutil.copytree(
        Path(retina_dask.__file__).parent, tmp_path / "retina_dask", ignore=left_out
    )
    (copy / "features/callee.py").write_text(CALLEE)
    (copy / "features/caller.py").write_text(CALLER)
    return copy


def use(package, *types, **environment):
    """Each type's result and cache hits, from processes that run at once."""
    clean = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    options = {"cwd": package.parent, "env": clean | environment, "stdout": subprocess.PIPE}
    runs = [subprocess.Popen([sys.executable, "-c", USE, name], **options) for name in types]
    return [run.communicate()[0].decode().strip() for run in runs]


def test_workers_that_compile_at_once_each_find_their_kernel_again(package):
    types = ("int64", "float64", "complex128")
    assert use(package, *types) == ["4 0", "4.0 0", "(4+0j) 0"]
    assert use(package, " ".join(types)) == ["4 1\n4.0 2\n(4+0j) 3"]
    assert use(package, "int64", NUMBA_CPU_NAME="generic") == ["4 0"]
    # With an index each, no two of them can have been given the same file.
    assert len(list(package.rglob("*twice*.nbi"))) == 4


def test_an_edit_in_another_file_recompiles_what_it_reaches_and_no_more(package):
    source = CALLEE
    assert use(package, "int64") == ["4 0"]
    for old, new, result in [
        ("- 5", "- 50", "4 1"),
        ("= 1", "= 10", "22 0"),
        ("+ ", "* 2*", "40 0"),
    ]:
        (package / "features/callee.py").write_text(source := source.replace(old, new))
        assert use(package, "int64") == [result]
    (compiled,) = package.rglob("*twice*.nbc")
    compiled.write_bytes(compiled.read_bytes()[:100])
    assert use(package, "int64") == ["40 0"]


def test_kernels_are_cached_with_no_writable_install_or_home(package, tmp_path):
    # Files where the folders should be stop root too, which permissions would not.
    for blocked in (package / "features/__pycache__", tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    places = {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": str(tmp_path)}
    assert use(package, "int64", **places) + use(package, "int64", **places) == ["4 0", "4 1"]
    (private,) = tmp_path.glob("retina-dask-kernels-*")
    assert private.stat().st_mode & 0o777 == 0o700


def test_every_kernel_has_the_same_name_in_every_process():
    runs = [
        subprocess.run([sys.executable, "-c", REACHES], capture_output=True, check=True).stdout
        for _ in range(2)
    ]
    assert runs[0] == runs[1] and len(runs[0].splitlines()) > 40
