"""Inputs and stores on S3, served by moto on loopback."""

import errno
import json

import pytest

import retina_dask as rd
from retina_dask.store import lock
from tests.running import PLANTED, archive, command, contents, done_so_far, started, wait_for
from tests.runs.crashes import every_byte
from tests.slurm import free_port


@pytest.fixture(scope="module")
def s3():
    servers = pytest.importorskip("moto.server")
    s3fs = pytest.importorskip("s3fs")
    port = free_port()
    server = servers.ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        fs = s3fs.S3FileSystem(use_listings_cache=False)
        fs.mkdir("eyes")
        yield fs
        # The server's buckets outlive it, and other test files use this fixture.
        fs.rm("eyes", recursive=True)
    server.stop()


def maps(store):
    return {row["id"]: (row["maps"], row["vessel_density"]) for row in contents(store)}


def test_a_killed_run_on_s3_resumes(s3, labelled, small_model, tmp_path):
    photos, store = archive(labelled, tmp_path / "in", 12), "s3://eyes/store.zarr"
    s3.put(str(photos), "eyes/in", recursive=True)
    call = ("segment", "s3://eyes/in", "-o", store, "--model", small_model, "--batch-size", 2)
    with started(tmp_path / "log", *call, **PLANTED, PLANTED_DELAY="2"):
        wait_for(lambda: done_so_far(store))
        with pytest.raises(rd.UsageError, match="in use"):
            rd.segment("s3://eyes/in", store, model=small_model)
    assert rd.status(store).pending
    done = command(*call)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    rd.segment(photos, tmp_path / "local", model=small_model)
    assert maps(store) == maps(tmp_path / "local")
    assert rd.open_results(store)["mask"][3].sum() > 0
    s3.rm("eyes/store.zarr/mask/c.1.0.0")
    assert rd.verify(store, repair=True).damaged_images == 2
    assert rd.segment("s3://eyes/in", store, model=small_model).ok == 12


def test_a_prefix_that_holds_other_objects_is_refused(s3, labelled):
    s3.pipe("eyes/taken/notes.txt", b"keep")
    with pytest.raises(rd.UsageError, match="not a retina-dask store"):
        rd.segment(labelled, "s3://eyes/taken")


def test_another_machines_lease_holds_only_while_it_is_renewed(s3, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT", 0.2)
    monkeypatch.setattr(lock, "SILENCE", 2)
    folder, crashes = "s3://eyes/locked", []
    monkeypatch.setattr(lock.Lease, "is_here", lambda self: False)
    with lock.locked(folder, list) as check:
        with pytest.raises(rd.UsageError, match="in use"), lock.locked(folder, list):
            pass
        check()
    dead = {"token": "t", "host": "elsewhere", "pid": 1, "process_started": 0, "renewed": 0}
    s3.pipe("eyes/locked/lease.json", json.dumps(dead).encode())
    monkeypatch.setattr(lock, "HEARTBEAT", 5)
    with lock.locked(folder, lambda: crashes.append(1)) as check:
        s3.pipe("eyes/locked/lease.json", json.dumps(dead).encode())
        with pytest.raises(rd.RetinaError, match="taken over"):
            check()
    assert crashes == [1]


def test_a_busy_server_is_not_damage(s3, labelled, small_model, monkeypatch):
    store = "s3://eyes/busy.zarr"
    rd.segment(labelled, store, model=small_model)
    read = type(s3)._cat_file

    async def busy(self, path, *arguments, **options):
        if "/mask/c." in path:
            raise OSError(errno.EBUSY, "Please reduce your request rate.")
        return await read(self, path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(type(s3), "_cat_file", busy)
        type(s3).clear_instance_cache()
        with pytest.raises(rd.Unavailable, match="request rate"):
            rd.verify(store, repair=True)
    type(s3).clear_instance_cache()
    assert rd.status(store).ok == 6


def test_a_removal_on_s3_leaves_no_trace(s3, labelled, small_model, tmp_path):
    store, photos = "s3://eyes/withdrawn.zarr", archive(labelled, tmp_path / "in", 3)
    rd.segment(photos, store, model=small_model)
    assert rd.remove(store, "patient-0001.png").photographs == 1
    assert rd.segment(photos, store).total == 2
    s3.get("eyes/withdrawn.zarr", str(tmp_path / "copy"), recursive=True)
    kept = every_byte(tmp_path / "copy")
    assert b"patient-0002" in kept and b"patient-0001" not in kept
