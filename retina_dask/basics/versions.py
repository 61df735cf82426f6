"""The version of the store and model formats, and of the software that wrote them."""

import platform
from importlib import metadata

from retina_dask.basics.errors import UsageError

__version__ = metadata.version("retina-dask")

_RECORDED = (
    "retina-dask",
    "numpy",
    "numba",
    "onnxruntime",
    "opencv-python-headless",
    "pillow",
    "imagecodecs",
    "zarr",
    "dask",
)


def check_format(version: int, newest: int, what: str) -> None:
    """Refuse a format that a later release wrote."""
    if version > newest:
        raise UsageError(
            f"{what} has format version {version}, newer than the {newest} that this "
            "release reads; upgrade retina-dask"
        )


def software_versions() -> dict[str, str]:
    """The versions of everything that can touch a result."""
    packages = {name: metadata.version(name) for name in _RECORDED}
    return packages | {"python": platform.python_version()}
