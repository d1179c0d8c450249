"""Weighted prototypes that stand for many rows, and merge."""
