"""The kernel decorator, its cache, and vector lanes."""
