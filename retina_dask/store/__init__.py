"""The Zarr store and its table: schema, reading, writing, the lock and migrations."""
