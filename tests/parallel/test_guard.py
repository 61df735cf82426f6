"""What the machine refuses is never held against an image."""

import importlib
import os
import resource
import signal
import subprocess
import sys
import threading
from types import ModuleType

import pytest

from retina_dask.basics.errors import ImageError, Unavailable, passing_trouble
from retina_dask.parallel.guard import Guard, stop_children
from tests.running import COMMAND


@pytest.fixture(autouse=True, scope="module")
def _no_children_left():
    yield
    stop_children()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ((importlib.import_module, "no_such_decoder"), "missing import"),
        ((bytearray, 2**60), "no memory"),
        (
            (exec, "import cv2; cv2.resize(cv2.getGaussianKernel(3, 1), (2**24, 2**24))"),
            "no memory",
        ),
        ((exec, "import threading as t; t.stack_size(2**60); t.Thread().start()"), "no memory"),
        ((signal.raise_signal, signal.SIGKILL), "no memory"),
    ],
)
def test_trouble_in_the_child_is_unavailable(call, cause):
    with pytest.raises(Unavailable, match=f"^{cause}:"):
        Guard()(*call)


def test_a_function_that_the_child_cannot_import_is_unavailable(monkeypatch):
    stop_children()
    monkeypatch.setitem(sys.modules, "only_here", module := ModuleType("only_here"))
    exec("def decode(): pass", vars(module))
    with pytest.raises(Unavailable, match="missing import"):
        Guard()(module.decode)


def test_a_crash_is_the_images_fault_only_with_all_the_memory_due():
    stop_children()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (2**40, before[1]))
    try:
        with pytest.raises(ImageError, match="crashed"):
            Guard()(os.abort)
        with pytest.raises(Unavailable, match="address space"):
            Guard(gigabytes=1024)(os.abort)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_child_or_a_thread_that_cannot_start_is_unavailable(monkeypatch, capfd):
    stop_children()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="No module named"):
        patch.setattr("retina_dask.parallel.guard._START", "import no_such_package")
        Guard()(abs, 1)
    assert not capfd.readouterr().err
    before = threading.stack_size(2**60)
    try:
        with pytest.raises(Unavailable, match="thread"):
            Guard()(abs, 1)
    finally:
        threading.stack_size(before)


def test_an_error_is_judged_by_its_cause_and_not_by_a_files_name():
    blamed = ImageError("damaged file: out of memory.jpg")
    assert passing_trouble(blamed) is None
    assert passing_trouble(FileNotFoundError(2, "No such file", "out of memory.jpg")) is None
    blamed.__cause__ = MemoryError()
    assert isinstance(passing_trouble(blamed), Unavailable)


@pytest.mark.parametrize(("kilobytes", "status"), [(600_000, 1), (1_500_000, 0)])
def test_a_run_under_ulimit_works_or_says_why_not(
    labelled, small_model, tmp_path, kilobytes, status
):
    limited = ["sh", "-c", f'ulimit -v {kilobytes}; exec "$@"', "sh", *COMMAND]
    call = ["segment", labelled, "-o", tmp_path / "s", "--model", small_model, "--quiet"]
    done = subprocess.run([*limited, *call], capture_output=True, text=True, timeout=200)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, status), done.stderr
    assert "no memory" in done.stderr if status else "6 ok" in done.stdout
