"""The root group's attributes, which are kept a second time in the table's group."""

from collections.abc import Mapping
from typing import Any

import msgspec
import xxhash

from retina_dask.basics.errors import DamageError
from retina_dask.basics.files import read_if_there, write_whole
from retina_dask.basics.versions import check_format
from retina_dask.store.format_1 import upgrade_info
from retina_dask.store.info import STORE_FORMAT, StoreInfo

ATTRIBUTE, _DIGEST = "retina_dask", "retina_dask_xxh3"
METADATA = "zarr.json"
# A Zarr group with no arrays, so that Zarr readers pass over the files in it.
TABLE_GROUP = "table"
_GROUP = {"zarr_format": 3, "node_type": "group"}


def read_info(url: str) -> StoreInfo | None:
    """What the store at `url` says of itself, or None if there is none."""
    stated = stated_in(url) or stated_in(f"{url}/{TABLE_GROUP}")
    if stated is None:
        if read_if_there(f"{url}/{TABLE_GROUP}/rows-000000.parquet") is not None:
            raise DamageError(f"{url}/{METADATA}")
        return None
    if stated["format_version"] == 1:
        return upgrade_info(stated, f"{url}/{TABLE_GROUP}")
    return msgspec.convert(stated, StoreInfo)


def stated_in(group: str) -> dict[str, Any] | None:
    """The attributes in one group, if they are there and sound."""
    try:
        attributes = msgspec.json.decode(read_if_there(f"{group}/{METADATA}") or b"")["attributes"]
        stated = attributes[ATTRIBUTE]
        check_format(stated["format_version"], STORE_FORMAT, f"the store {group}")
    except (KeyError, TypeError, UnicodeDecodeError, msgspec.DecodeError):
        return None
    unsealed = stated["format_version"] == 1 and "uid" not in stated
    return stated if unsealed or attributes.get(_DIGEST) == _digest(stated) else None


def write_info(url: str, info: StoreInfo, arrays: Mapping[str, Any]) -> None:
    """Commit `info`. The arrays' metadata goes in the same write, so it is never stale."""
    stated = msgspec.json.decode(msgspec.json.encode(info))
    group = _GROUP | {"attributes": {ATTRIBUTE: stated, _DIGEST: _digest(stated)}}
    table = _GROUP | {"attributes": {}} | _consolidated({})
    write_whole(f"{url}/{TABLE_GROUP}/{METADATA}", spelled(group))
    write_whole(f"{url}/{METADATA}", spelled(group | _consolidated({**arrays, TABLE_GROUP: table})))


def spelled(metadata: Mapping[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(metadata))


def _consolidated(members: Mapping[str, Any]) -> dict[str, Any]:
    inline = {"kind": "inline", "must_understand": False, "metadata": members}
    return {"consolidated_metadata": inline}


def _digest(stated: Mapping[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(stated, order="sorted"))
