"""Blood vessel maps and measurements for archives of fundus photographs, on Dask."""

from typing import Any

from retina_dask.verbs.homes import HOMES, verb

__all__ = list(HOMES)


def __getattr__(name: str) -> Any:
    if name in HOMES:
        return verb(name)
    if name == "__version__":
        from importlib.metadata import version

        return version("retina-dask")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*HOMES, "__version__"]
