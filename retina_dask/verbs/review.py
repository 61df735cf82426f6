"""The `review` verb."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore

if TYPE_CHECKING:
    from retina_dask.views.review.server import Review


@verb("look at a store's photographs in a browser, and accept or reject", step=False, prints="")
def review(
    store: InputStore,
    *,
    port: Annotated[int | None, Option("the port to listen on (any that is free)", "N")] = None,
    wait: bool = True,
) -> "Review":
    """Serve the review page to this machine alone, and print its link.

    It serves until it is interrupted. With `wait=False`, as in a notebook, it returns at once:
    the result has the link as `url`, and serves until its `close()` or the end of a `with`.
    """
    from retina_dask.views.review.server import Review

    served = Review(store, port or 0)
    print(f"Review: {served.url}", flush=True)
    if wait:
        tunnel = f"ssh -L {served.port}:127.0.0.1:{served.port} HOST"
        print(f"From another computer, first run `{tunnel}`. Ctrl-C ends.", file=sys.stderr)
        with served, suppress(KeyboardInterrupt):
            served.wait()
    return served
