"""Blood vessel maps and measurements for archives of fundus photographs, on Dask."""

import lazy_loader

# Nothing is imported until it is used, so that start-up is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
