"""The `repeatability` verb."""

from typing import TYPE_CHECKING

from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, Where

if TYPE_CHECKING:
    from retina_dask.cohort.repeats import Repeats


@verb("say how well each measure repeats", json=True)
def repeatability(store: InputStore, *, where: Where = None) -> "Repeats":
    """Each measure's ICC, its 95% interval and the within-eye SD, from repeat photographs.

    Repeats are photographs of one `person`, `visit` and `laterality`, without duplicates. Each
    figure is given for the usable ones, and with the rejected ones too.
    """
    from retina_dask.cohort.repeats import repeatability_of
    from retina_dask.store.reader import Store

    return repeatability_of(Store.open(store, "segment", "measure"), where)
