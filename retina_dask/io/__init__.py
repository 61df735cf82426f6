"""Decoding, manifests, data sets, the store, model files and export."""
