"""Real processes, killed, starved and fed bad files."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest

import retina_dask as rd
from tests.running import (
    PLANTED,
    archive,
    column,
    command,
    contents,
    done_so_far,
    started,
    wait_for,
)

SLOW = PLANTED | {"PLANTED_DELAY": "0.03"}


@pytest.fixture(scope="module")
def photos(labelled, tmp_path_factory):
    return archive(labelled, tmp_path_factory.mktemp("photos"), 240)


@pytest.fixture(scope="module")
def unbroken(photos, small_model):
    store = photos.parent / "unbroken.zarr"
    assert command("segment", photos, "-o", store, "--model", small_model).returncode == 0
    return contents(store)


def test_twenty_kills_at_random_moments_change_nothing(photos, small_model, unbroken, tmp_path):
    chance, store, kills, partial = random.Random(5), tmp_path / "store", 0, 0
    call = ("segment", photos, "-o", store, "--model", small_model, "--workers", 2)
    lease = store / "table/lease.json"

    def stamp():
        return lease.stat().st_mtime_ns if lease.exists() else None

    while kills < 20:
        left = stamp()
        with started(tmp_path / "log", *call, "--batch-size", 4, **SLOW) as run:
            wait_for(lambda left=left, run=run: stamp() != left or run.poll() is not None)
            if chance.random() < 0.5:  # Half the moments fall among the writes of results.
                shards = set(store.glob("*/c.*"))
                wait_for(lambda s=shards, r=run: set(store.glob("*/c.*")) != s or r.poll() == 0)
                time.sleep(chance.uniform(0, 2))
            else:
                time.sleep(chance.expovariate(3))
            finished = run.poll() is not None
        if finished:
            assert run.returncode == 0, (tmp_path / "log").read_text()
            assert contents(store) == unbroken
            shutil.rmtree(store)
        else:
            kills += 1
            partial += 0 < done_so_far(store) < len(unbroken)
    assert partial
    assert command(*call).returncode == 0
    assert contents(store) == unbroken
    assert not list(store.rglob("*.partial"))


@pytest.mark.parametrize(("workers", "batch"), [(1, 7), (3, 1)])
def test_workers_and_batches_change_nothing(
    photos, small_model, unbroken, tmp_path, workers, batch
):
    rd.segment(photos, tmp_path / "s", model=small_model, workers=workers, batch_size=batch)
    assert contents(tmp_path / "s") == unbroken


@pytest.mark.parametrize("count", [5, 40], ids=["in-process", "cluster"])
def test_a_crash_a_hang_and_a_hog_fail_exactly_those(labelled, small_model, tmp_path, count):
    photos = archive(labelled, tmp_path / "photos", count)
    for name in ("a-crash", "patient-0002-hang", "z-hog", "flaky"):
        shutil.copy(photos / "patient-0000.png", photos / f"{name}.png")
    limits = ("--time-limit", 4, "--memory-limit", 0.3)
    call = ("segment", photos, "-o", tmp_path / "s", "--model", small_model, *limits)
    done = command(*call, **PLANTED, PLANTED_MARKS=str(tmp_path))
    assert done.returncode == 3, done.stderr
    assert (tmp_path / "flaky.png").exists()
    reasons = {id: why.split(":")[0] for id, why in column(tmp_path / "s", "reason").items() if why}
    assert reasons == {
        "a-crash.png": "decoder crashed",
        "patient-0002-hang.png": "decoder timed out",
        "z-hog.png": "decoder ran out of memory",
    }
    assert rd.status(tmp_path / "s").ok == count + 1


def test_a_lost_worker_fails_no_image(labelled, small_model, tmp_path):
    photos = archive(labelled, tmp_path / "photos", 40)
    shutil.copy(photos / "patient-0000.png", photos / "patient-0020-unlucky.png")
    call = ("segment", photos, "--model", small_model, "--workers", 2, "-o")
    done = command(*call, tmp_path / "s", **PLANTED, PLANTED_MARKS=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "patient-0020-unlucky.png").exists()
    rd.segment(photos, tmp_path / "calm", model=small_model)
    assert contents(tmp_path / "s") == contents(tmp_path / "calm")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly(photos, small_model, unbroken, tmp_path, stop):
    store, log = tmp_path / "s", tmp_path / "log"
    call = ("segment", photos, "-o", store, "--model", small_model)
    with started(log, *call, "--batch-size", 4, **PLANTED, PLANTED_DELAY="0.2") as run:
        wait_for(lambda: done_so_far(store))
        assert rd.status(store).running
        second = command(*call)
        assert (second.returncode, "in use" in second.stderr) == (2, True)
        os.killpg(run.pid, stop)
        assert run.wait(60) == 1
    assert "Traceback" not in log.read_text()
    assert log.read_text().endswith("run the same command again to resume\n")
    state = rd.status(store)
    assert (state.failed, state.running, state.pending > 0) == (0, False, True)
    assert command(*call).returncode == 0
    assert contents(store) == unbroken


def test_a_full_disk_stops_cleanly(photos, small_model, unbroken, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", disk]).returncode:
        pytest.skip("this user cannot mount a small file system")
    try:
        call = ("segment", photos, "-o", disk / "s", "--model", small_model)
        full = command(*call)
        assert full.returncode == 1
        assert "disk is full" in full.stderr and "Traceback" not in full.stderr
        assert rd.status(disk / "s").failed == 0
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        assert command(*call).returncode == 0
        assert contents(disk / "s") == unbroken
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
