"""Folders, manifests, data sets and name patterns, to a table of files."""
