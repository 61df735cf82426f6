"""Dask DataFrame jobs over the table."""
