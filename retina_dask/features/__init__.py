"""Gaussian scale space, ridges, convex sets and profiles."""
