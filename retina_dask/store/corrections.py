"""Pictures that people corrected, kept at the photograph's own size beside the model's result."""

from collections.abc import Callable

import cv2
import numpy as np
import xxhash

from retina_dask.basics.arrays import Array, Bytes
from retina_dask.basics.errors import DamageError
from retina_dask.basics.files import list_files, remove_file
from retina_dask.store.copies import SEAL, read_either, write_both
from retina_dask.store.records import Record

KINDS = ("mask", "artery_vein", "disc")


def picture_digest(picture: Bytes) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(picture).data)


def correction_url(folder: str, number: int, kind: str, digest: str) -> str:
    """Named for its content, so that writing one replaces nothing that a row still points to."""
    return f"{folder}/corrections/{number}-{kind}-{digest}.png"


def correction_urls(folder: str, record: Record) -> list[str]:
    return [correction_url(folder, record.number, *one) for one in record.corrections.items()]


def write_correction(folder: str, number: int, kind: str, picture: Bytes) -> str:
    """Keep a grey or RGB picture, and return the digest by which its row is to name it."""
    digest = picture_digest(picture)
    encoded = cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1]
    write_both(correction_url(folder, number, kind, digest), encoded.tobytes() + SEAL)
    return digest


def read_correction(folder: str, record: Record, kind: str) -> Bytes | None:
    """The picture of one kind, if the row has one."""
    if kind not in record.corrections:
        return None
    url = correction_url(folder, record.number, kind, record.corrections[kind])
    data = read_either(url)
    if data is None:
        raise DamageError(url)
    picture: Array = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))
    return np.ascontiguousarray(picture[..., ::-1]) if picture.ndim == 3 else picture


def remove_corrections(folder: str, unwanted: Callable[[int, str, str], bool]) -> None:
    """Delete the pictures whose row number, kind and digest are `unwanted`."""
    for name in list_files(f"{folder}/corrections"):
        parts = name.partition(".")[0].split("-")
        if len(parts) != 3 or unwanted(int(parts[0]), parts[1], parts[2]):
            remove_file(f"{folder}/corrections/{name}")
