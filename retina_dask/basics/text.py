"""Text as people save it and type it."""

import re


def decode(data: bytes) -> str:
    """The text of a file saved as Unicode, or as Windows saves it in the West."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def plain(heading: str) -> str:
    """A heading or a key in lower case, with `_` between its words."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())
