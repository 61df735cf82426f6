"""A training run's progress bar, and the file from which it carries on after a stop."""

import hashlib
import io
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import read_whole, write_whole
from retina_dask.basics.urls import filesystem
from retina_dask.methods.protocol import Journal
from retina_dask.parallel.workers import progress_bar, say

SECONDS_BETWEEN = 60.0
_JOB = "retina-dask-job"


@dataclass(frozen=True)
class Checkpoint(Journal):
    """The state is kept at `url`, if there is one. `job` is all that decides the outcome."""

    url: str | None
    job: Any
    progress: bool

    def recall(self) -> Mapping[str, Array] | None:
        if self.url is None:
            return None
        try:
            with np.load(io.BytesIO(read_whole(self.url)), allow_pickle=False) as archive:
                state = dict(archive)
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
            state = {}
        if str(state.get(_JOB)) != self._digest():
            raise UsageError(
                f"{self.url} is not from a run with these images and settings; "
                "repeat that run, delete the file, or choose another output name"
            )
        say(f"Carrying on from {self.url}", self.progress)
        return state

    def steps(
        self, done: int, total: int, state: Callable[[], Mapping[str, Array]]
    ) -> Iterator[int]:
        saved = time.monotonic()
        with progress_bar(total, "learn", self.progress, unit="step", initial=done) as bar:
            for step in range(done, total):
                yield step
                bar.update()
                if self.url and (step + 1 == total or time.monotonic() - saved >= SECONDS_BETWEEN):
                    buffer = io.BytesIO()
                    arrays: dict[str, Any] = {**state(), _JOB: self._digest()}
                    np.savez(buffer, **arrays)
                    write_whole(self.url, buffer.getvalue())
                    saved = time.monotonic()

    def discard(self) -> None:
        """Delete the file, once the model is safe."""
        if self.url:
            fs, path = filesystem(self.url)
            if fs.exists(path):
                fs.rm_file(path)

    def _digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.job)).hexdigest()
