"""Recipes over features and kNN, behind one small protocol."""
