"""Columns in any units, mapped one by one to coordinates in which distances count.

The warp is learned from a summary of the columns. What becomes of a column depends on
that column alone.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array, Matrix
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


@dataclass(frozen=True)
class Magnitudes:
    """Each column's largest magnitude: all that format 2 kept of mostly zero data.

    Only a stream or a pool that was stored in that format has this summary.
    """

    largest: Array

    def including(self, X: Matrix, weights: Array) -> "Magnitudes":
        """Add the cells that are not missing, in rows of positive weight."""
        cells, largest = sp.coo_matrix(X), self.largest.copy()
        counted = weights[cells.row] > 0
        np.fmax.at(largest, cells.col[counted], np.abs(cells.data[counted]))
        return Magnitudes(largest)


Columns = Quantiles | Magnitudes


def warp_of(columns: Columns) -> Warp:
    """Return the map from rows to coordinates."""
    if isinstance(columns, Magnitudes):
        is_used = columns.largest > 0
        knots = np.outer(columns.largest[is_used], [-1, 0, 1]).ravel()
        return Warp(starts_of(3 * is_used), knots, np.sign(knots))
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


def columns_to_record(columns: Columns) -> Record:
    """Return the summary as plain arrays."""
    return dict(vars(columns))


def columns_from_record(record: Record) -> Columns:
    """Undo `columns_to_record`, of format 2 or later."""
    if "largest" in record:
        return Magnitudes(**record)
    return Quantiles(**record) if "starts" in record else _quantiles_of_format_2(record)


def warp_to_record(warp: Warp) -> Record:
    """Return the warp as plain arrays."""
    return {"starts": warp.starts, "inputs": warp.inputs, "outputs": warp.outputs}


def warp_from_record(record: Record) -> Warp:
    """Undo `warp_to_record`, of format 2 or later."""
    return Warp(**record) if "starts" in record else _warp_of_format_2(record)


def _quantiles_of_format_2(record: Record) -> Quantiles:
    """Its sketch has every column centred. With an endless total they all stay so."""
    values, weights = record["values"], record["weights"]
    kept = weights > 0
    kept[:, 0] = True
    return Quantiles(starts_of(kept.sum(axis=1)), values[kept], weights[kept], np.inf)


def _warp_of_format_2(record: Record) -> Warp:
    if "largest" in record:
        return warp_of(Magnitudes(**record))
    knots, coordinates = record["knots"], record["coordinates"]
    return Warp(starts_of(np.full(*knots.shape)), knots.ravel(), coordinates.ravel())
