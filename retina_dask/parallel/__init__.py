"""Clusters, the window of futures, guarded children and the dashboard page."""
