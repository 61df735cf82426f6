"""Hand-made filters and kNN votes in learned metrics, stage after stage."""
