import os
from pathlib import Path

import pytest

import retina_dask
from tests.running import draw_labelled


@pytest.fixture(scope="session")
def data():
    """The folder that holds DRIVE, STARE, CHASE_DB1, HRF and wild."""
    folder = os.environ.get("RETINA_DATA")
    if not folder:
        pytest.skip("RETINA_DATA does not name the real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """A manifest of six small drawn photographs with labels, in `photos/` and `masks/`."""
    return draw_labelled(tmp_path_factory.mktemp("labelled"), 6)


@pytest.fixture(scope="session")
def small_model(labelled, tmp_path_factory):
    """A model on a small grid, so that tests of whole runs are quick."""
    path = tmp_path_factory.mktemp("model") / "small.npz"
    parameters = {"diameter": 128, "samples_per_image": 2000, "table_nodes": 16}
    retina_dask.train(labelled, path, method="salem", parameters=parameters, workers=1)
    return path
