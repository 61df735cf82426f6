import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder that holds DRIVE, STARE, CHASE_DB1, HRF and wild."""
    folder = os.environ.get("RETINA_DATA")
    if not folder:
        pytest.skip("RETINA_DATA does not name the real data")
    return Path(folder).resolve()
