"""Telling our own exported pictures from the photographs among which they lie."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from retina_dask.basics.urls import as_path, filesystem, is_url, local_path
from retina_dask.decoding.formats import HEAD_BYTES, image_stem
from retina_dask.decoding.png import exported_kind

# Opening a million files on a file server would take hours, each time that they are listed.
_SAMPLE = 1024
_NOT_VESSELS = ("overlays", "discs")


def exported(urls: Sequence[str], masks: bool) -> list[str]:
    """The files that `export` wrote; with `masks`, only those that are no maps of vessels.

    All PNG files are opened only if a sample of them holds an export. It takes in those named as
    exports mostly are, `eye.jpg.png`. One that slips through is refused when it is decoded.
    """
    pictures = [url for url in urls if as_path(url).endswith(".png")]
    likely = [url for url in pictures if image_stem(as_path(url)[:-4]) is not None]
    sample = [url for some in (likely, pictures) for url in some[:: len(some) // _SAMPLE + 1]]

    def unwanted(some: list[str]) -> list[str]:
        kinds = zip(some, _kinds(some), strict=True)
        return [url for url, kind in kinds if kind and (kind in _NOT_VESSELS or not masks)]

    return unwanted(pictures) if unwanted(list(dict.fromkeys(sample))) else []


def _kinds(urls: list[str]) -> list[str | None]:
    kinds: list[str | None] = []
    with ThreadPoolExecutor(16) as pool:
        for start in range(0, len(urls), _SAMPLE):
            some = urls[start : start + _SAMPLE]
            kinds += (pool.map if any(map(is_url, some)) else map)(_kind, some)
    return kinds


def _kind(url: str) -> str | None:
    try:
        if is_url(url):
            fs, path = filesystem(url)
            return exported_kind(fs.cat_file(path, 0, HEAD_BYTES))
        with open(local_path(url), "rb", buffering=0) as file:
            return exported_kind(file.read(HEAD_BYTES))
    except MemoryError:
        raise
    except Exception:  # Whatever keeps it from being read will be told in its row.
        return None
