"""Learned filters in front of the kNN vote: vessels, arteries and veins."""
