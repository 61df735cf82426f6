"""`python -m retina_dask`."""

from retina_dask.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
