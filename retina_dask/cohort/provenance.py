"""What an export says of where it came from."""

from typing import Any

from retina_dask.basics.versions import __version__
from retina_dask.store.reader import Store


def provenance(store: Store, **selection: object) -> dict[str, Any]:
    """The models, the versions that made the results, and which of them were taken.

    It holds no time and no path, so the same results give the same export.
    """
    info, model = store.info, store.info.model
    # A store that was given no landmarks model has the digest's start in that stage's version.
    bundled = "landmarks" in info.stages and info.stages["landmarks"].version.partition(".")[2]
    versions: dict[str, list[str]] = {}
    for run in info.runs:
        for name, version in run.versions.items():
            versions[name] = list(dict.fromkeys([*versions.get(name, ()), version]))
    return {
        "exported_by": f"retina-dask {__version__}",
        "store": info.uid,
        "made_by": info.kind,
        "model": model and {n: getattr(model, n) for n in ("method", "digest", "threshold")},
        "landmarks_model": info.settings.landmarks or bundled or None,
        "grid_diameter": info.settings.diameter,
        "exact": info.settings.exact,
        "stages": {name: stage.version for name, stage in info.stages.items()},
        "versions": {name: ", ".join(used) for name, used in versions.items()},
        "selection": selection,
    }
