"""Neighbour search, vote tables, the learned metric and forward selection."""
