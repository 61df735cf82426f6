"""The `cite` verb."""

from typing import TYPE_CHECKING

from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Where

if TYPE_CHECKING:
    from retina_dask.cohort.paragraph import Paragraph


@verb("print a methods paragraph, with counts and citations", json=True)
def cite(store: InputStore, *, where: Where = None) -> "Paragraph":
    """A paper's methods paragraph, with the counts from photographs found to people analysed.

    The counts are those of `export --per person` with the same `where`.
    """
    from retina_dask.cohort.paragraph import paragraph_of
    from retina_dask.cohort.selection import Selection
    from retina_dask.store.reader import Store

    return paragraph_of(Selection.of(Store.open(store, "segment", "measure"), where))
