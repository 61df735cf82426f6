import os

import pytest

import retina_dask as rd
from retina_dask.parallel.guard import Guard
from retina_dask.runs.batches import BatchTask
from tests.running import archive


@pytest.fixture
def photos(labelled, tmp_path):
    return archive(labelled, tmp_path / "photos", 7)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.zarr"


@pytest.fixture
def run(small_model, photos, store, monkeypatch):
    """Segment into `store`, and return the names of the files that were worked on.

    Shards hold two images and blocks four rows. Nothing waits for a decoding process to start.
    """
    worked, work = [], BatchTask.__call__

    def spy(self, batch):
        worked.extend(os.path.basename(record.path) for record in batch.records)
        return work(self, batch)

    monkeypatch.setattr(BatchTask, "__call__", spy)
    monkeypatch.setattr(Guard, "__call__", lambda _, function, *arguments: function(*arguments))
    monkeypatch.setattr("retina_dask.runs.settings._BLOCK_ROWS", 4)
    monkeypatch.setattr(os, "fsync", lambda _: None)

    def run(inputs=photos, output=store, **options):
        worked.clear()
        usual = {"model": small_model, "batch_size": 2, "workers": 1, "progress": False}
        rd.segment(inputs, output, **usual | options)
        return sorted(worked)

    return run
