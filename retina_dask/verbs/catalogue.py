"""Which verbs there are."""

import retina_dask
from retina_dask.verbs.declaring import Verb

# In the order in which a pipeline runs them, and `--help` lists them.
NAMES = (
    "demo",
    "cube",
    "train",
    "segment",
    "measure",
    "merge",
    "remove",
    "correct",
    "update",
    "status",
    "verify",
    "evaluate",
    "repeatability",
    "export",
    "cite",
    "report",
    "review",
    "run",
)


def verb_named(name: str) -> Verb:
    """The declaration of a public function. No verb's module imports anything heavy."""
    found: Verb = getattr(retina_dask, name).verb
    return found
