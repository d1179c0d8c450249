"""Columns in any units, mapped one by one to coordinates in which distances count.

Each warp is learned from a summary of the columns, which merges across batches and
partitions. A missing cell goes to 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.interpolation import interpolate_columns

N_KNOTS = 64
SQUASH = 3.0  # z-scores saturate at this, so that no cell can outweigh a row
# As far apart as two typical values of any other column, however rare one of them is.
TWO_VALUED_RANGE = 1.5
# Coordinates are rounded to this grid. Equal distances, which discrete columns are full
# of, then stay equal to the bit in any unit.
GRID = 2.0**-16


@dataclass(frozen=True)
class Quantiles:
    """Each column as a few weighted values, in order. Its last value fills the row."""

    values: Array  # columns by knots
    weights: Array

    @classmethod
    def of(cls, X: Matrix, weights: Array) -> "Quantiles":
        """Summarise the cells that are not missing, in rows of positive weight."""
        is_even = weights.min(initial=np.inf) == weights.max(initial=0)
        X = X.tocsc() if sp.issparse(X) else X

        def columns() -> Iterator[tuple[Array, Array]]:
            for j in range(X.shape[1]):
                column = X[:, [j]].toarray()[:, 0] if sp.issparse(X) else X[:, j]
                if is_even:  # several times quicker than sorting positions
                    yield np.sort(column), weights
                else:
                    order = np.argsort(column)
                    yield column[order], weights[order]

        return cls._of_sorted(columns())

    def __add__(self, other: "Quantiles") -> "Quantiles":
        values = np.hstack([self.values, other.values])
        weights = np.hstack([self.weights, other.weights])
        order = np.argsort(values, axis=1, kind="stable")
        ordered = (np.take_along_axis(part, order, 1) for part in (values, weights))
        return self._of_sorted(zip(*ordered, strict=True))

    @classmethod
    def _of_sorted(cls, columns: Iterator[tuple[Array, Array]]) -> "Quantiles":
        values, weights = zip(*(_condense(*column) for column in columns), strict=True)
        return cls(np.array(values), np.array(weights))

    def warp(self) -> "QuantileWarp":
        """Average each value's rank and its squashed z-score."""
        totals = self.weights.sum(axis=1, keepdims=True)
        shares = self.weights / np.where(totals > 0, totals, 1)

        def centred(values: Array) -> Array:
            return values - (shares * values).sum(axis=1, keepdims=True)

        def standardized(values: Array) -> Array:
            values = centred(values - values[:, :1])
            spreads = np.sqrt((shares * values**2).sum(axis=1, keepdims=True))
            return values / np.where(spreads > 0, spreads, 1)

        n_values = np.count_nonzero(shares, axis=1, keepdims=True)
        places = np.minimum(np.arange(N_KNOTS), np.maximum(n_values - 1, 0))
        ranks = np.take_along_axis(shares.cumsum(axis=1) - shares / 2, places, 1)
        scores = standardized(self.values)
        squashed = scores / np.hypot(1, scores / SQUASH)
        # Ranks are not standardised, or a rare category would be far from all else.
        coordinates = (ranks * np.sqrt(12) + squashed) / 2
        coordinates = np.where(n_values == 2, TWO_VALUED_RANGE * places, coordinates)
        # Half a step off the grid, so that only a missing cell is exactly 0.
        steps = np.round(centred(coordinates) / GRID) + 0.5
        return QuantileWarp(self.values, steps * GRID)


@dataclass(frozen=True)
class QuantileWarp:
    """Linear between each column's knots, and constant beyond them."""

    knots: Array
    coordinates: Array

    def __call__(self, block: Matrix) -> Array:
        """Return the rows' coordinates, in their dtype."""
        warped = _interpolate(block, self.knots, self.coordinates)
        warped[np.isnan(warped)] = 0
        return warped

    def inverse(self, warped: Matrix) -> Array:
        """Return rows that have these coordinates, with missing cells missing again."""
        cells = _interpolate(warped, self.coordinates, self.knots)
        cells[(warped.toarray() if sp.issparse(warped) else warped) == 0] = np.nan
        return cells


@dataclass(frozen=True)
class Magnitudes:
    """Each column's largest magnitude: summary and warp of mostly zero data."""

    largest: Array

    @classmethod
    def of(cls, X: Matrix, weights: Array) -> "Magnitudes":
        """Summarise the cells that are not missing, in rows of positive weight."""
        cells = sp.coo_matrix(X)
        counted = weights[cells.row] > 0
        largest = np.zeros(X.shape[1])
        np.fmax.at(largest, cells.col[counted], np.abs(cells.data[counted]))
        return cls(largest)

    def warp(self) -> "Magnitudes":
        """Return the map from rows to coordinates, which is the summary itself."""
        return self

    def __call__(self, block: Matrix) -> Matrix:
        """Return the rows scaled to between -1 and 1, as CSR in their dtype."""
        warped = sp.csr_matrix(block, copy=True)
        largest = self.largest[warped.indices]
        cells = np.nan_to_num(warped.data).clip(-largest, largest)
        warped.data[:] = cells / np.where(largest > 0, largest, 1)
        return warped

    def inverse(self, warped: Matrix) -> Matrix:
        """Return rows that have these coordinates."""
        return sp.csr_matrix(warped).multiply(self.largest).tocsr()

    @property
    def knots(self) -> Array:
        """The same map in the terms of `QuantileWarp`."""
        return np.outer(self.largest, [-1, 1])

    @property
    def coordinates(self) -> Array:
        """The same map in the terms of `QuantileWarp`."""
        return np.sign(self.knots)


Columns = Quantiles | Magnitudes
Warp = QuantileWarp | Magnitudes


def merge_columns(first: Columns, second: Columns) -> Columns:
    """Return the summary of the rows of both; of magnitudes, if either is."""
    if isinstance(first, Quantiles) and isinstance(second, Quantiles):
        return first + second
    largest = [
        part.largest if isinstance(part, Magnitudes) else np.abs(part.values).max(1)
        for part in (first, second)
    ]
    return Magnitudes(np.maximum(*largest))


def columns_to_record(columns: Columns) -> Record:
    """Return the summary as plain arrays."""
    if isinstance(columns, Magnitudes):
        return {"largest": columns.largest}
    return {"values": columns.values, "weights": columns.weights}


def columns_from_record(record: Record) -> Columns:
    """Undo `columns_to_record`."""
    if "largest" in record:
        return Magnitudes(record["largest"])
    return Quantiles(record["values"], record["weights"])


def warp_to_record(warp: Warp) -> Record:
    """Return the warp as plain arrays."""
    if isinstance(warp, Magnitudes):
        return {"largest": warp.largest}
    return {"knots": warp.knots, "coordinates": warp.coordinates}


def warp_from_record(record: Record) -> Warp:
    """Undo `warp_to_record`."""
    if "largest" in record:
        return Magnitudes(record["largest"])
    return QuantileWarp(record["knots"], record["coordinates"])


def _condense(values: Array, weights: Array) -> tuple[Array, Array]:
    """Reduce a sorted column to N_KNOTS weighted means, finer towards its ends."""
    counted = (weights > 0) & ~np.isnan(values)
    if not counted.all():
        values, weights = values[counted], weights[counted]
    knots, totals = np.zeros(N_KNOTS), np.zeros(N_KNOTS)
    if len(values) == 0:
        return knots, totals
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    values, weights = values[starts].astype(float), np.add.reduceat(weights, starts)
    if len(values) > N_KNOTS:
        ranks = (weights.cumsum() - weights / 2) / weights.sum()
        edges = np.sin(np.arange(N_KNOTS) * (np.pi / 2 / N_KNOTS)) ** 2
        # Nudged, since a rank is often exactly 1/2 and rounding would pick its side.
        starts = np.unique(np.searchsorted(ranks, edges - 1e-12))
        starts = starts[starts < len(values)]
        # From each group's first value, so that a lone one is kept to the bit.
        offsets = values - values[starts].repeat(np.diff(starts, append=len(values)))
        sums = np.add.reduceat(weights * offsets, starts)
        weights = np.add.reduceat(weights, starts)
        values = values[starts] + sums / weights
    knots[: len(values)], knots[len(values) :] = values, values[-1]
    totals[: len(values)] = weights
    return knots, totals


def _interpolate(block: Matrix, inputs: Array, outputs: Array) -> Array:
    cells = block.toarray(order="C") if sp.issparse(block) else block.copy(order="C")
    interpolate_columns(cells, *map(np.ascontiguousarray, (inputs, outputs)))
    return cells
