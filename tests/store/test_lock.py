"""The lock on an S3 server that ignores conditional writes, as many do."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.store import lock
from tests.runs.test_object_storage import s3  # noqa: F401

DEAD = msgspec.json.encode(lock.Lease("t", "elsewhere", 1, 0, 0))


@pytest.mark.parametrize("left", ["", lock.LEASE_FILE, f"{lock.CLAIM}t"])
def test_of_runs_that_start_together_one_holds_the_lock(s3, left, monkeypatch):  # noqa: F811
    write = type(s3)._pipe_file

    async def whatever_is_there(fs, path, data, mode=None, **options):
        await asyncio.sleep(0.1)  # By then every run has looked for a lease.
        await write(fs, path, data, **options)

    monkeypatch.setattr(type(s3), "_pipe_file", whatever_is_there)
    s3.clear_instance_cache()
    monkeypatch.setattr(lock, "HEARTBEAT", 3)
    monkeypatch.setattr(lock, "SILENCE", 0.5 if left else 30)
    folder, all_have_tried = f"s3://eyes/race-{left}", threading.Barrier(2)
    if left:
        s3.pipe(f"{folder}/{left}", DEAD)

    def run(_):
        try:
            with lock.locked(folder, list):
                all_have_tried.wait(60)
        except UsageError:
            all_have_tried.wait(60)
            return "refused"
        return "held"

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, range(2))) == ["held", "refused"]
    s3.invalidate_cache()
    assert not s3.find(folder)
