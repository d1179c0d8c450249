"""A few real rows for each labeled prototype: a sample stratified by prototype.

A loss needs them because means lie further from the boundary than their rows do.
"""

import zlib

import numpy as np

from skadanorm._base.typing import Array

# With four, a long stream came within a point of `fit` on every set tried; two did not.
N_EXEMPLARS = 4


def draw_exemplars(groups: Array, weights: Array) -> Array:
    """Return the positions of N_EXEMPLARS rows of each group, which count from 0.

    Systematic sampling: a row with a share s of its group's weight is drawn
    N_EXEMPLARS * s times, rounded up or down at random.
    """
    counts = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    weights = weights / weights.max()
    ends = np.cumsum((weights / np.bincount(groups, weights)[groups])[order])
    # A merge has no seed of its own, and a fixed one would favour the same rows always.
    seed = [zlib.crc32(part.astype("<f4").tobytes()) for part in (groups, weights)]
    offsets = np.random.default_rng(seed).random((len(counts), 1))
    points = (offsets + np.arange(N_EXEMPLARS)) / N_EXEMPLARS
    points += np.arange(len(counts))[:, np.newaxis]
    stops = np.cumsum(counts)[:, np.newaxis]
    drawn = np.searchsorted(ends, points).clip(stops - counts[:, np.newaxis], stops - 1)
    return order[drawn.ravel()]
