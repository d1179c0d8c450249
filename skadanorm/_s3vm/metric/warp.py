"""Columns in any units, mapped one by one to coordinates in which distances count.

The warp is learned from a summary of the columns. What becomes of a column depends on
that column alone.
"""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.piecewise import Warp, owners_of, starts_of
from skadanorm._s3vm.metric.quantiles import Quantiles

SQUASH = 3.0  # z-scores saturate at this, so that no cell can outweigh a row
# As far apart as two typical values of any other column, however rare one of them is.
TWO_VALUED_RANGE = 1.5
# A value that more than this share of the rows have is its column's origin, so that a
# sparse table's coordinates have at most four times its nonzeros.
USUAL_SHARE = 0.75
# Coordinates are rounded to this grid. Equal distances, which discrete columns are full
# of, then stay equal to the bit in any unit.
GRID = 2.0**-16


def warp_of(columns: Quantiles) -> Warp:
    """Return the map from rows to coordinates."""
    return Warp(columns.starts, columns.values, _coordinates(columns))


def _coordinates(columns: Quantiles) -> Array:
    """Average each value's rank and its squashed z-score."""
    counts = np.diff(columns.starts)
    counts = counts[counts > 0]
    starts = starts_of(counts)
    owners, firsts = owners_of(starts), starts[:-1].repeat(counts)

    def sums(values: Array) -> Array:
        return np.bincount(owners, values)[owners]

    totals = sums(columns.weights)
    shares = columns.weights / np.where(totals > 0, totals, 1)

    def centred(values: Array) -> Array:
        return values - sums(shares * values)

    scores = centred(columns.values - columns.values[firsts])
    spreads = np.sqrt(sums(shares * scores**2))
    scores = scores / np.where(spreads > 0, spreads, 1)
    squashed = scores / np.hypot(1, scores / SQUASH)
    # Ranks are not standardised, or a rare category would be far from all else.
    below = shares.cumsum() - shares
    ranks = below - below[firsts] + shares / 2
    coordinates = (ranks * np.sqrt(12) + squashed) / 2
    two_valued = TWO_VALUED_RANGE * (np.arange(len(owners)) - firsts)
    coordinates = np.where(counts[owners] == 2, two_valued, coordinates)

    is_usual = columns.weights > USUAL_SHARE * columns.total
    from_usual = np.round((coordinates - sums(is_usual * coordinates)) / GRID)
    # Half a step off the grid, so that only a missing cell is exactly 0.
    from_mean = np.round(centred(coordinates) / GRID) + 0.5
    return GRID * np.where(sums(is_usual) > 0, from_usual, from_mean)
