"""Text as people save it and type it."""

import re

# How a cell starts that a spreadsheet would run, for RE2. They also take the full-width signs, and
# skip leading space.
FORMULA = r"(?:[\t\r\n]|[\s\pZ]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"


def decode(data: bytes) -> str:
    """A file saved as Unicode or as Windows does in the West, without a pasted Markdown fence."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    return re.sub(r"```\w*", "", text) if text.startswith("```") else text


def plain(heading: str) -> str:
    """A heading or a key in lower case, with `_` between its words."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())
