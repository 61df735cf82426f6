"""The layouts of DRIVE, STARE, CHASE_DB1 and HRF: which files are whose labels and masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from retina_dask.decoding.formats import image_stem

_BY_ENDING = {
    "_manual1": "label",
    "_1stho": "label",
    ".ah": "label",
    "_manual2": "second_label",
    "_2ndho": "second_label",
    ".vk": "second_label",
}
_BY_FOLDER = {
    "1st_manual": "label",
    "manual1": "label",
    "labels-ah": "label",
    "2nd_manual": "second_label",
    "labels-vk": "second_label",
    "mask": "fov",
}
_HINT = re.compile("|".join(map(re.escape, [*_BY_ENDING, *_BY_FOLDER])), re.IGNORECASE)
_STEM = re.compile(
    rf"(.*?)(?:_test|_training)?(_mask|{'|'.join(map(re.escape, _BY_ENDING))})?", re.DOTALL
)
# Elsewhere a folder called `mask` often holds vessel masks, which must not pass for the FOV.
_DRIVE_OR_HRF_MASK = re.compile(r"(.*/)?\d+_(test|training|h|g|dr)_mask\..*", re.IGNORECASE)


@dataclass(frozen=True)
class Pairing:
    """The photographs; for some, their companions by role; and companions without a photograph."""

    photographs: list[str]
    companions: dict[str, dict[str, str]]
    unpaired: list[str]


@dataclass(frozen=True)
class _Place:
    """What a path says: the data set's folder, the photograph's key, and the file's role."""

    home: str
    key: str
    role: str | None


def pair_files(names: Sequence[str]) -> Pairing:
    """Pair files by name, never by order. A file that belongs to no layout is a photograph."""
    places = {name: _place(name) for name in names if _HINT.search(name)}
    labels = {name: place for name, place in places.items() if place.role}
    keys = {(place.home, place.key) for place in labels.values()}
    homes = {home for home, _ in keys}
    owners: dict[tuple[str, str], list[str]] = defaultdict(list)
    with_images = set()
    for name in names if labels else ():
        place = _place(name)
        if place.role is None and place.home in homes:
            owners[place.home, place.key].append(name)
            if name.rpartition("/")[0] != place.home:
                with_images.add(place.home)
    labelled = {place.home for place in labels.values() if place.role != "fov"}
    data_sets = with_images | {home for home, _ in keys & owners.keys()}

    companions: dict[str, dict[str, str]] = defaultdict(dict)
    taken, unpaired = set(), []
    for name, place in labels.items():
        doubtful = place.home not in labelled and not _DRIVE_OR_HRF_MASK.fullmatch(name)
        if place.role is None or place.home not in data_sets or doubtful:
            continue
        taken.add(name)
        free = [own for own in owners[place.home, place.key] if place.role not in companions[own]]
        for owner in free:
            companions[owner][place.role] = name
        if not free:
            unpaired.append(name)
    return Pairing([name for name in names if name not in taken], dict(companions), unpaired)


def _place(name: str) -> _Place:
    folder, _, file = name.rpartition("/")
    parent, _, last = folder.rpartition("/")
    last = last.lower()
    parsed = _STEM.fullmatch((image_stem(file) or file).lower())
    assert parsed
    key, ending = parsed.groups("")
    role = _BY_ENDING.get(ending) or _BY_FOLDER.get(last)
    if (role == "fov") != (ending == "_mask"):
        return _Place(folder, key + ending, None)
    in_subfolder = last in _BY_FOLDER or "image" in last or "label" in last
    return _Place(parent if in_subfolder else folder, key, role)
