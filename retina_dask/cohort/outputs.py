"""Writing an output without harm: only what this store wrote and nobody touched is replaced."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, check_writable, replacing
from retina_dask.basics.urls import absolute, is_url, local_path
from retina_dask.cohort import unstamped
from retina_dask.cohort.stamps import is_untouched, stamp_of, stamped
from retina_dask.inputs.columns import ROLES
from retina_dask.store.exports import note_export
from retina_dask.store.reader import Store

_INPUT_COLUMNS = ("path", "origin", *(f"{role}_path" for role in ROLES))


def check_output(store: Store, place: Location, overwrite: bool = False) -> Path:
    """Refuse a single file, such as a report, before the work for it is done."""
    path = output_path(store, place)
    check_writable(path)
    if holds_something(path) and not is_untouched(path, store.info.uid):
        if not overwrite and not unstamped.is_report(path):
            raise refusal(store, path)
        refuse_inputs(store, [str(path)])
    return path


def write_output(
    store: Store, place: Location, data: bytes, overwrite: bool = False, rows: Iterable[int] = ()
) -> Path:
    """Write a single file. `rows` are the numbers of the rows that it shows one by one."""
    path = check_output(store, place, overwrite)
    with replacing(path) as partial:
        partial.write_bytes(stamped(data, path.suffix, store.info.uid))
        if not overwrite and unstamped.is_report(path):
            unstamped.set_aside(store, path, "report")
    note_export(store, path, "report", rows)
    return path


def output_path(store: Store, place: Location) -> Path:
    """An output's real path, which must be local and outside the store."""
    url = absolute(place)
    if is_url(url):
        raise UsageError(f"cannot write to {url}; give a local path")
    path = Path(local_path(url)).resolve()
    if not is_url(store.url) and path.is_relative_to(Path(local_path(store.url)).resolve()):
        raise UsageError(f"{place} is inside the store; write to somewhere else")
    return path


def holds_something(path: Path) -> bool:
    """An empty file, as `mktemp` or `touch` makes, has nothing to lose."""
    return os.path.lexists(path) and (path.is_symlink() or path.is_dir() or path.stat().st_size > 0)


def refusal(store: Store, path: Path, stamp: str | None = None) -> UsageError:
    """Why a file is not replaced, by the `stamp` that speaks for it."""
    stamp = stamp_of(path) if stamp is None else stamp
    cause = "was written by another store" if stamp else "is not an untouched export of this store"
    cause = "is not as this store exported it" if store.info.uid in stamp else cause
    return UsageError(f"{path} exists and {cause}; choose another name, or pass --overwrite")


def inputs_among(store: Store, paths: Collection[str]) -> set[str]:
    """Those of some real paths that are the store's photographs, labels or manifests."""
    names, paths, found = {os.path.basename(path) for path in paths}, set(paths), set()
    for block in store.table.blocks(_INPUT_COLUMNS) if paths else ():
        urls = {url for column in block.columns for url in column.drop_null().unique().to_pylist()}
        for path in (local_path(url) for url in urls if "\0" not in url and not is_url(url)):
            if os.path.basename(path) in names or os.path.islink(path):
                found.add(os.path.realpath(path))
    return found & paths


def refuse_inputs(store: Store, paths: Collection[str]) -> None:
    """Not even `--overwrite` replaces what the store was made from."""
    for path in sorted(inputs_among(store, paths)):
        raise UsageError(f"{path} is an input of this store; choose another name")
