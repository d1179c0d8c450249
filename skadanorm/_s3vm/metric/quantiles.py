"""Each column's distribution as a few weighted values, merging across batches."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.piecewise import owners_of, starts_of

N_KNOTS = 64

Cells = tuple[Array, ...]  # their columns, values and weights


@dataclass(frozen=True)
class Quantiles:
    """Column j's values, in order, are `values[starts[j]:starts[j + 1]]`.

    A column that was always zero has none, so that empty columns cost next to nothing.
    One that was always missing has a zero without weight.
    """

    starts: Array
    values: Array
    weights: Array
    total: float  # the weight of all rows, with or without a missing cell

    @classmethod
    def of(cls, X: Matrix, weights: Array) -> "Quantiles":
        """Summarise the rows of positive weight."""
        total = float(weights.sum())
        if sp.issparse(X) or total == 0:
            return cls._of_cells(_sparse_cells(X, weights), X.shape[1], total)
        is_even = weights.min() == weights.max()

        def condensed(column: Array) -> tuple[Array, Array]:
            if not column[slice(None) if is_even else weights > 0].any():
                return np.empty(0), np.empty(0)
            if is_even:  # several times quicker than sorting positions
                return _condense(np.sort(column), weights)
            order = np.argsort(column)
            return _condense(column[order], weights[order])

        values, totals = zip(*map(condensed, X.T), strict=True)
        starts = starts_of(np.array([len(part) for part in values]))
        return cls(starts, np.concatenate(values), np.concatenate(totals), total)

    def __add__(self, other: "Quantiles") -> "Quantiles":
        is_used = np.diff(self.starts + other.starts) > 0
        cells = _joined(part._cells(is_used) for part in (self, other))
        return self._of_cells(cells, len(is_used), self.total + other.total)

    def _cells(self, is_used: Array) -> Cells:
        """Return the values as cells, with the zeros of these columns."""
        zeros = np.flatnonzero(is_used & (np.diff(self.starts) == 0))
        filling = zeros, np.zeros(len(zeros)), np.full(len(zeros), self.total)
        return _joined([(owners_of(self.starts), self.values, self.weights), filling])

    @classmethod
    def _of_cells(cls, cells: Cells, width: int, total: float) -> "Quantiles":
        """Summarise cells in any order. Only columns of many values take a loop."""
        columns, values, weights = cells
        counted = (weights > 0) & ~np.isnan(values)
        blank = np.setdiff1d(columns[~counted], columns[counted])
        blanks = blank, np.zeros(len(blank)), np.zeros(len(blank))
        cells = columns[counted], values[counted], weights[counted]
        columns, values, weights = _joined([cells, blanks])
        order = np.lexsort((values, columns))
        columns, values, weights = columns[order], values[order], weights[order]

        is_new = np.ones(len(columns), bool)
        is_new[1:] = (columns[1:] != columns[:-1]) | (values[1:] != values[:-1])
        weights = np.add.reduceat(weights, np.flatnonzero(is_new))
        values, counts = values[is_new], np.bincount(columns[is_new], minlength=width)
        starts, is_kept = starts_of(counts), np.ones(len(values), bool)
        for j in np.flatnonzero(counts > N_KNOTS):
            run = slice(starts[j], starts[j + 1])
            knots, totals = _condense(values[run], weights[run])
            counts[j] = size = len(knots)
            values[run][:size], weights[run][:size] = knots, totals
            is_kept[run][size:] = False
        return cls(starts_of(counts), values[is_kept], weights[is_kept], total)


def _sparse_cells(X: Matrix, weights: Array) -> Cells:
    """Return the nonzero cells, and one for all the zeros of each of their columns."""
    cells = sp.coo_matrix(X)
    kept = (cells.data != 0) & (weights[cells.row] > 0)
    columns, stored = cells.col[kept], weights[cells.row[kept]]
    counts = np.bincount(columns)
    gapped = np.flatnonzero((counts > 0) & (counts < np.count_nonzero(weights)))
    rests = weights.sum() - np.bincount(columns, stored)[gapped]
    zeros = gapped, np.zeros(len(gapped)), rests
    return _joined([(columns, cells.data[kept], stored), zeros])


def _joined(parts: Iterable[Cells]) -> Cells:
    return tuple(np.concatenate(field) for field in zip(*parts, strict=True))


def _condense(values: Array, weights: Array) -> tuple[Array, Array]:
    """Reduce a sorted column to at most N_KNOTS weighted means, finer at its ends."""
    counted = (weights > 0) & ~np.isnan(values)
    if not counted.all():
        values, weights = values[counted], weights[counted]
    if len(values) == 0:
        return np.zeros(1), np.zeros(1)
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    values, weights = values[starts].astype(float), np.add.reduceat(weights, starts)
    if len(values) <= N_KNOTS:
        return values, weights
    ranks = (weights.cumsum() - weights / 2) / weights.sum()
    edges = np.sin(np.arange(N_KNOTS) * (np.pi / 2 / N_KNOTS)) ** 2
    # Nudged, since a rank is often exactly 1/2 and rounding would pick its side.
    starts = np.unique(np.searchsorted(ranks, edges - 1e-12))
    starts = starts[starts < len(values)]
    # From each group's first value, so that a lone one is kept to the bit.
    offsets = values - values[starts].repeat(np.diff(starts, append=len(values)))
    sums = np.add.reduceat(weights * offsets, starts)
    weights = np.add.reduceat(weights, starts)
    return values[starts] + sums / weights, weights
