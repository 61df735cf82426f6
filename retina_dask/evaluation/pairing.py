"""Which result belongs to which labelled photograph."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

_EXTENSIONS = re.compile(r"(\.(jpe?g|png|tiff?|gif|bmp|p[pgb]m|webp|jp2|dcm|gz))+$", re.IGNORECASE)


class Named(NamedTuple):
    """What an image is known by."""

    id: str
    path: str

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]


# From the surest to the least sure. The last pairs a converted copy or a mask with its photograph.
_KEYS: tuple[Callable[[Named], str], ...] = (
    lambda image: image.path,
    lambda image: image.id,
    lambda image: image.file_name,
    lambda image: _EXTENSIONS.sub("", image.file_name),
)


def pair(results: Sequence[Named], labelled: Sequence[Named]) -> dict[int, int]:
    """The index in `labelled` of each result that has a pair, by the result's index.

    Images pair by path, then id, then file name, then file name without its extension. A key that
    two images on either side share pairs nothing: a wrong label is worse than none.
    """
    pairs: dict[int, int] = {}
    for key in _KEYS:
        if len(pairs) == min(len(results), len(labelled)):
            break
        free = set(range(len(labelled))) - set(pairs.values())
        theirs = _unique([key(image) for image in labelled])
        for name, index in _unique([key(image) for image in results]).items():
            if index not in pairs and theirs.get(name) in free:
                pairs[index] = theirs[name]
    return dict(sorted(pairs.items()))


def _unique(names: list[str]) -> dict[str, int]:
    seen = Counter(names)
    return {name: index for index, name in enumerate(names) if seen[name] == 1}
