"""The stamp at the end of an output, which tells that one store wrote it and nobody changed it."""

import re
import zlib
from pathlib import Path

import xxhash

_STAMP = re.compile(rb"retina-dask store \w+ xxh3 [0-9a-f]{32}")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_JSON_END = b"\n}"
_TAIL_BYTES = 256


def stamped(data: bytes, suffix: str, uid: str, role: str = "") -> bytes:
    """A file's content with its stamp. It holds only for a file that has the same `role`."""
    body = data.removesuffix({".png": _PNG_END, ".json": _JSON_END}.get(suffix.lower(), b""))
    return body + _ending(body, suffix, uid, role)


def is_untouched(path: Path, uid: str, role: str = "") -> bool:
    """Whether the file is as the store `uid` stamped it."""
    if f"store {uid} " not in stamp_of(path):
        return False
    data = path.read_bytes()
    length = len(data) - len(_ending(b"", path.suffix, uid, role))
    return data[length:] == _ending(memoryview(data)[:length], path.suffix, uid, role)


def stamp_of(path: Path) -> str:
    """A file's stamp, whether it holds or not; empty if it has none."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
        found = _STAMP.search(file.read())
    return found[0].decode() if found else ""


def _ending(body: bytes | memoryview, suffix: str, uid: str, role: str) -> bytes:
    """The stamp in the form that the file's format lets its readers pass over."""
    digest = xxhash.xxh3_128_hexdigest(body, xxhash.xxh3_64_intdigest(role.encode()))
    stamp = f"retina-dask store {uid} xxh3 {digest}".encode()
    match suffix.lower():
        case ".png":
            chunk = b"tEXtStamp\0" + stamp
            return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + _PNG_END
        case ".json":
            return b',\n  "stamp": "%b"%b\n' % (stamp, _JSON_END)
        case ".html" | ".htm" | ".svg":
            return b"\n<!-- %b -->\n" % stamp
        case _:  # A comment in PDF and PostScript, and past the end of any other picture.
            return b"\n%% %b\n" % stamp
