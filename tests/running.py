"""Drawn archives, the command as a real process, and stores as plain values to compare."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

import retina_dask
from retina_dask.store.columns import OK
from retina_dask.store.reader import Store

COMMAND = [sys.executable, "-m", "retina_dask"]
_TESTS = Path(__file__).parent
PLANTED = {"PYTHONPATH": f"{_TESTS / 'planted'}{os.pathsep}{_TESTS.parent}"}


def draw_labelled(folder, count, size=160):
    for name in ("photos", "masks"):
        (folder / name).mkdir(parents=True)
    lines = ["path,label,site"]
    for n in range(count):
        rgb, label, _ = retina_dask.draw_fundus(n, size)
        Image.fromarray(rgb).save(folder / f"photos/{n}.png")
        Image.fromarray(label).save(folder / f"masks/{n}.png")
        lines.append(f"photos/{n}.png,masks/{n}.png,{'north' if n % 2 else 'south'}")
    (folder / "labelled.csv").write_text("\n".join(lines) + "\n")
    return folder / "labelled.csv"


def archive(labelled, folder, count):
    """`count` photographs, each different from the rest, named patient-0000.png and so on."""
    folder.mkdir(parents=True, exist_ok=True)
    drawn = [np.array(Image.open(path)) for path in sorted(labelled.parent.glob("photos/*"))]
    for n in range(count):
        rgb = np.roll(drawn[n % len(drawn)], 1, axis=n % 2)
        rgb[70:90, 70 + n % 16, 1] -= 1 + n // 16 % 40
        Image.fromarray(rgb).save(folder / f"patient-{n:04d}.png", compress_level=1)
    return folder


def contents(store):
    """Every row, with the bytes of each of its maps."""
    opened = Store.open(store)
    rows = opened.table.read().to_pylist()
    for row, record in zip(rows, opened.table.records(status=None), strict=True):
        if record.status == OK:
            row["maps"] = [
                opened.read_map(name, record).tobytes() for name in sorted(record.digests)
            ]
    return rows


def column(store, name):
    return {row["id"]: row[name] for row in Store.open(store).table.read(["id", name]).to_pylist()}


def command(*arguments, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=400,
    )


@contextmanager
def started(log, *arguments, **environment):
    """The command in a process group of its own, which is killed at the end."""
    with open(log, "w") as output:
        process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | environment,
            start_new_session=True,
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def done_so_far(store):
    try:
        return retina_dask.status(store).ok
    except retina_dask.UsageError:
        return 0
