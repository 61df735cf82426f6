"""The published experiments, run again and set beside the papers' figures."""
