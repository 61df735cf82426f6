"""Labelled images spread over workers, with dask-ml selecting and standardising samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from retina_dask.basics.arrays import Array, Floats
from retina_dask.basics.errors import ImageError, UsageError
from retina_dask.decoding.sources import Source, file_checksum
from retina_dask.imaging.grid import Field
from retina_dask.methods.protocol import Example, Samples
from retina_dask.parallel.clusters import connect
from retina_dask.parallel.resources import worker_count
from retina_dask.parallel.serial import one_thread_each
from retina_dask.parallel.workers import map_in_order, say
from retina_dask.runs.inputs import Inputs, as_list, labelled_sources
from retina_dask.stages.original import InCube, Original
from retina_dask.store.arrays import LABEL
from retina_dask.store.maps import Maps

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

# Examples keep this many times the working diameter, so that augmentation can enlarge them.
_HEADROOM = 2
# A feature that varies less than this share of its mean is constant, and is left unscaled.
_LEAST_SPREAD = 1e-6
# Fewer images than this are done before a cluster would have started.
_FEW_EXAMPLES = 8


@dataclass(frozen=True)
class _Member:
    index: int
    origin: int
    source: Source
    in_cube: InCube | None
    diameter: int

    def load(self) -> Example:
        example = self._read()
        fault = None
        if not (example.label & example.field.mask).any():
            fault = f"blank label: {self.source.label} marks no vessel in the field of view"
        elif self.source.artery_vein and not example.kinds:
            fault = f"no arteries and veins: {self.source.artery_vein} is not drawn in red and blue"
        if fault:
            raise self._refusal(fault)
        return example

    def _refusal(self, why: object) -> UsageError:
        return UsageError(f"cannot train on {self.source.path} ({why}); mend it or leave it out")

    def _read(self) -> Example:
        cube = None if self.source.artery_vein else self.in_cube  # A cube holds no kinds.
        if cube and cube.store.info.settings.diameter == self.diameter:
            image = Original(self.source, self.diameter, in_cube=self.in_cube).image()
            middle = (len(image.fov) - 1) / 2
            field = Field(image.fov, middle, middle, float(self.diameter))
            share = np.divide(Maps(*cube).array(LABEL.name), 255, dtype=np.float32)
            return Example(self.index, self.origin, image.rgb, field, share > 0.5, (image, share))
        try:
            original = Original(self.source, _HEADROOM * self.diameter, in_cube=cube)
            decoded, field = original.decode()
        except ImageError as error:
            raise self._refusal(error) from error
        assert decoded.label is not None
        rgb, kinds = decoded.photograph.rgb, decoded.kinds
        return Example(self.index, self.origin, rgb, field, decoded.label, kinds=kinds)

    def checksum(self) -> str:
        known = self.in_cube.record.checksum if self.in_cube else None
        return str(known or file_checksum(self.source.path))


@dataclass(frozen=True)
class DaskCorpus:
    """The `Corpus` that training hands to a method."""

    members: Sequence[_Member]
    client: "Client | None"
    workers: int | None
    progress: bool

    @property
    def sources(self) -> Mapping[int, int]:
        return {member.index: member.origin for member in self.members}

    @property
    def paths(self) -> Mapping[int, str]:
        """The photograph behind each example, by its index."""
        return {member.index: member.source.path for member in self.members}

    def checksums(self) -> tuple[str, ...]:
        """The content hash of each photograph."""
        return tuple(self._spread(_Member.checksum, self.members, "checksum"))

    def subset(self, indices: Iterable[int]) -> "DaskCorpus":
        chosen = set(indices)
        return replace(self, members=[m for m in self.members if m.index in chosen])

    def map(self, function: Callable[[Example], R]) -> list[R]:
        return self._spread(lambda member: function(member.load()), self.members, "features")

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return self._spread(function, items, "fit")

    def draw(
        self, extract: Callable[[Example], tuple[Floats, Array]], per_image: int | None, seed: int
    ) -> Samples:
        import dask
        import dask.array as da
        from dask_ml.preprocessing import StandardScaler

        drawn = self.map(partial(_select, extract, per_image, seed))
        counts = [len(labels) for _, labels in drawn]
        if not sum(counts):
            raise UsageError("the training images hold nothing to learn from; check their masks")
        # One chunk for each image and float64 sums: the fit then depends on the data alone.
        chunks = [da.from_array(rows, chunks=-1, name=False) for rows, _ in drawn if len(rows)]
        rows = da.concatenate(chunks).astype(np.float64)
        # The rows are here already; sending them back out would cost more than the sums do.
        with dask.config.set(scheduler="threads", num_workers=worker_count(self.workers)):
            scaler = StandardScaler().fit(rows)
            varies = scaler.scale_ > _LEAST_SPREAD * np.maximum(np.abs(scaler.mean_), _LEAST_SPREAD)
            scaler.scale_ = np.where(varies, scaler.scale_, 1.0)
            features = scaler.transform(rows).astype(np.float32).compute()
        return Samples(
            features,
            np.concatenate([labels for _, labels in drawn]),
            np.repeat([member.index for member in self.members], counts),
            scaler.mean_.astype(np.float32),
            scaler.scale_.astype(np.float32),
        )

    def _spread(self, function: Callable[[Any], R], items: Iterable[Any], stage: str) -> list[R]:
        return map_in_order(function, list(items), stage, self.progress, self.workers, self.client)


def _select(
    extract: Callable[[Example], tuple[Floats, Array]],
    per_image: int | None,
    seed: int,
    example: Example,
) -> tuple[Floats, Array]:
    """A uniform sample of one image's rows. One chunk makes it the same on any cluster."""
    import dask.array as da
    from dask_ml.model_selection import train_test_split

    features, labels = extract(example)
    if per_image is None or per_image >= len(labels):
        return features, labels
    state = int(np.random.SeedSequence([seed, example.index]).generate_state(1)[0])
    share = (per_image - 0.5) / len(labels)  # dask-ml takes a share and rounds it up.
    whole = (features, labels, np.arange(len(labels)))
    arrays = [da.from_array(array, chunks=-1, name=False) for array in whole]
    parts = train_test_split(*arrays, test_size=share, random_state=state, shuffle=True)
    features, labels, rows = da.compute(*parts[1::2], scheduler="synchronous")
    order = np.argsort(rows)  # Neighbouring pixels then search neighbouring cells.
    return features[order], labels[order]


@contextmanager
def open_corpus(
    datasets: Inputs, diameter: int, workers: int | None = None, progress: bool = False
) -> Iterator[DaskCorpus]:
    """The labelled images of data sets, manifests or cubes, on the active or a local cluster."""
    members: list[_Member] = []
    for origin, dataset in enumerate(as_list(datasets)):
        sources, unpaired = labelled_sources(dataset)
        for name in unpaired:
            say(f"Left out, with no pair: {name}", progress)
        members += [_Member(len(members) + n, origin, *s, diameter) for n, s in enumerate(sources)]
    local = worker_count(workers) > 1 and len(members) > (1 if workers else _FEW_EXAMPLES)
    with connect(workers, local, progress=progress) as client, one_thread_each():
        yield DaskCorpus(members, client, workers, progress)
