"""Who and what was removed from a store, kept as keyed hashes so that no run brings them back."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from retina_dask.store.copies import SEAL, read_either, write_both
from retina_dask.store.facts import sources_of

# What `signs_of` looks at.
SIGN_COLUMNS = ("id", "named", "path", "file_size", "checksum", *sources_of("person"))


class Removed(msgspec.Struct):
    """Under each key, the hash of each sign with the rows that it took. Merging adds keys."""

    hashes: dict[str, dict[str, list[int]]] = {}
    checksum: str = SEAL.decode()

    @staticmethod
    def read(folder: str) -> "Removed":
        data = read_either(removed_url(folder))
        return Removed() if data is None else msgspec.json.decode(data, type=Removed)

    def write(self, folder: str) -> None:
        write_both(removed_url(folder), msgspec.json.encode(Removed(self.hashes)))

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def rows_of(self, sign: str) -> list[int] | None:
        """The rows that went with a sign, which may be none; None if it was never removed."""
        found = [hashes.get(_hashed(key, sign)) for key, hashes in self.hashes.items()]
        lists = [rows for rows in found if rows is not None]
        return [row for rows in lists for row in rows] if lists else None

    def holds(self, signs: Iterable[str]) -> bool:
        return any(self.rows_of(sign) is not None for sign in signs)

    def add(self, sign: str, rows: Iterable[int]) -> None:
        key = next(iter(self.hashes), None) or secrets.token_hex(16)
        known = self.hashes.setdefault(key, {}).setdefault(_hashed(key, sign), [])
        known += [row for row in rows if row not in known]

    def join(self, other: "Removed") -> None:
        """Take in another store's signs, but not its row numbers."""
        for key, hashes in other.hashes.items():
            self.hashes[key] = {hashed: [] for hashed in hashes} | self.hashes.get(key, {})

    def without(self, other: "Removed") -> "Removed":
        """The signs that another store lacks."""
        return Removed(
            {
                key: {h: rows for h, rows in hashes.items() if h not in other.hashes.get(key, {})}
                for key, hashes in self.hashes.items()
            }
        )


def removed_url(folder: str) -> str:
    return f"{folder}/removed.json"


def person_sign(person: str) -> str:
    return f"person {person}"


def id_sign(id_: str) -> str:
    """Only to tell that an id was removed before. Another folder may use it for someone else."""
    return f"id {id_}"


def person_signs(row: Mapping[str, Any]) -> Iterator[str]:
    return (person_sign(row[name]) for name in sources_of("person") if row.get(name))


def file_signs(row: Mapping[str, Any]) -> Iterator[str]:
    """A photograph is known where it lay, under its id after a move, and anywhere once read."""
    if row.get("path"):
        yield f"path {row['path']}"
    if row.get("named"):
        yield f"named {row['id']}"
    elif row.get("file_size"):
        yield f"file {row['file_size']} {row['id']}"
    if row.get("checksum"):
        yield f"content {row['checksum']}"


def signs_of(row: Mapping[str, Any]) -> list[str]:
    return [*person_signs(row), *file_signs(row)]


def _hashed(key: str, sign: str) -> str:
    return hashlib.blake2b(sign.encode(), key=key.encode(), digest_size=16).hexdigest()
