"""The declaration of an option, read by the command line, pipeline files and `help`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """What a parameter's type does not say. It goes in the type's `Annotated`.

    `flags` stand in for the flag that is made from the parameter's name. A `path` in a pipeline
    file is relative to that file, unless it `may_be_name`, is one word and no file is called so.
    `form` is the type that a command line or a file can give, where Python takes more. A list
    takes several values after its flag or, if `repeated`, one each time.
    """

    help: str
    metavar: str | None = None
    flags: str = ""
    path: bool = False
    may_be_name: bool = False
    form: Any = None
    repeated: bool = False
    # For the command line and files, although Python has a default.
    required: bool = False
    # The key of `--config` that this flag overrules, besides its own.
    instead_of: str = ""
