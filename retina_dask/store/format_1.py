"""Stores of format 1, restated in today's terms. A writer saves the result; readers do not."""

from collections.abc import Mapping
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from retina_dask.basics.errors import DamageError
from retina_dask.store import arrays
from retina_dask.store.columns import DECLARED, OK, dicom_columns
from retina_dask.store.copies import read_either
from retina_dask.store.facts import with_facts
from retina_dask.store.info import StageInfo, StoreInfo, packed
from retina_dask.store.own_columns import free_names
from retina_dask.store.records import parse_marks, spell_marks
from retina_dask.store.tables import as_text, conform, from_parquet

# Each block has its declared columns first, and this one last among them.
_LAST_DECLARED = "digests"
_STATED = {"person": "stated_person", "visit": "stated_visit"}
_LABEL = msgspec.structs.replace(arrays.LABEL, dtype="uint8", fill=0)
_VARIABLES = {
    variable.name: msgspec.structs.replace(variable, bits=False)
    for variable in (arrays.PROBABILITY, arrays.MASK, arrays.FOV, arrays.RGB, _LABEL)
}


def upgrade_info(stated: Mapping[str, Any], table_url: str) -> StoreInfo:
    """The root's attributes. The manifests' columns are those of the first block."""
    variables = {
        name: _VARIABLES.get(name) or arrays.scale_variable(name, name) for name in stated["arrays"]
    }
    first_run = msgspec.json.encode([stated["runs"][:1], stated["model"]])
    fields = {**stated, "uid": xxhash.xxh3_128_hexdigest(first_run), "arrays": {}}
    info = msgspec.convert(fields, StoreInfo)
    columns = dicom_columns(info.settings.dicom_tags)
    maps = tuple(name for name in variables if name != arrays.FOV.name)
    stages = {"grid": StageInfo("1", (), (arrays.FOV.name,)), "maps": StageInfo("1", (), maps)}
    changes = {"arrays": variables, "columns": columns, "stages": stages, "blocks_format": 1}
    info = msgspec.structs.replace(info, **changes)
    if not info.images:
        return info
    url = f"{table_url}/rows-000000.parquet"
    try:
        data = read_either(url)
    except DamageError:
        data = None  # Reading the block will say so, and `verify` must be able to open the store.
    old = from_parquet(data).schema_arrow if data else pa.schema([(_LAST_DECLARED, "string")])
    own = [old.field(name).with_name(new) for name, new in _own_names(old.names, info).items()]
    return msgspec.structs.replace(info, own=packed(pa.schema(own)))


def upgrade_block(old: pa.Table, info: StoreInfo) -> pa.Table:
    """A block with today's columns. Each finished row has version 1 of the stages of its day."""
    declared = old.column_names[: old.column_names.index(_LAST_DECLARED) + 1]
    declared += [column.name for column in info.columns if column.name in old.column_names]
    new = {name: old[name] for name in declared}
    new |= {name: old[was] for was, name in _own_names(old.column_names, info).items()}
    new |= {name: as_text(old[was]) for was, name in _STATED.items() if was in old.column_names}

    stages = ["grid", "maps"]
    stages += ["quality"] * (info.kind != "measure") + ["measures"] * info.settings.measures
    done = spell_marks(dict.fromkeys(stages, "1"))
    new["stages"] = pc.if_else(pc.equal(old["status"], OK), done, None)
    new["picture_flags"] = old["quality_flags"]
    if info.kind == "cube":  # It kept zeros for an image without a label.
        digests = zip(old["digests"].to_pylist(), old["label_path"].to_pylist(), strict=True)
        new["digests"] = pa.array(
            (
                spell_marks({k: v for k, v in parse_marks(text).items() if label or k != "label"})
                for text, label in digests
            ),
            pa.string(),
        )
    new |= _facts(old, has_own_columns=len(old.column_names) > len(declared))
    return with_facts(conform(pa.table(new), info.schema))


def _own_names(names: list[str], info: StoreInfo) -> dict[str, str]:
    """Today's name for each of the manifests' columns. Some headings have since been taken."""
    own = names[names.index(_LAST_DECLARED) + 1 :]
    own = [name for name in own if name not in (*_STATED, *(c.name for c in info.columns))]
    return dict(zip(own, free_names(own, {column.name for column in DECLARED}), strict=True))


def _facts(old: pa.Table, has_own_columns: bool) -> dict[str, pa.ChunkedArray]:
    """Format 1 did not say whether a manifest or a header gave a fact, so tell by the signs."""
    rows = zip(old["id"].to_pylist(), old["path"].to_pylist(), strict=True)
    in_manifest = pa.array([has_own_columns or not path.endswith(id_) for id_, path in rows])
    no_header = pc.not_equal(old["file_format"], "DICOM").fill_null(True)
    stated = {"camera": in_manifest, "laterality": pc.or_(in_manifest, no_header)}
    facts = {f"stated_{name}": pc.if_else(given, old[name], None) for name, given in stated.items()}
    facts |= {
        f"header_{name}": pc.if_else(given, None, old[name]) for name, given in stated.items()
    }
    companions = (msgspec.json.decode(text or "{}") for text in old["companions"].to_pylist())
    sizes = pa.array((one.get("pixel_spacing_um") for one in companions), pa.float64())
    facts["stated_pixel_spacing_um"] = sizes
    facts["header_pixel_spacing_um"] = pc.if_else(sizes.is_null(), old["pixel_spacing_um"], None)
    return facts
