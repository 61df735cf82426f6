"""The page itself, with the choices that its store offers."""

from retina_dask.views.review.desk import Desk
from retina_dask.views.review.index import ANY_FLAG, STATES
from retina_dask.views.wording import template


def render_page(desk: Desk, token: str) -> str:
    """Loading the page is what takes in a run's new rows."""
    desk.catch_up()
    index = desk.index
    keys = [*index.measures, *index.qualities]
    return template("review.html").render(
        token=token,
        name=index.store.url.rpartition("/")[2],
        index=index,
        states=STATES,
        any_flag=ANY_FLAG,
        flags=index.flag_counts(),
        sites=list(zip(index.sites.words, index.sites.counts(), strict=True)),
        outliers=sum(index.outlying.counts()),
        others=sorted(index.numeric.difference(keys)),
    )
