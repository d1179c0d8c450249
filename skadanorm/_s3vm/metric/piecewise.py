"""A piecewise linear map for each column, at the cost of the nonzeros."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import with_stored_zeros
from skadanorm._s3vm.metric.interpolation import interpolate_entries, interpolate_rows


@dataclass(frozen=True)
class Warp:
    """Linear between each column's knots, and constant beyond them.

    Column j's knots are `inputs[starts[j]:starts[j + 1]]`. A missing cell goes to 0,
    and so does any cell of a column without knots. Results keep the layout and the
    dtype of the rows.
    """

    starts: Array
    inputs: Array
    outputs: Array

    def __call__(self, block: Matrix) -> Matrix:
        """Return the rows' coordinates."""
        tables = self.starts, self.inputs, self.outputs
        if not sp.issparse(block):
            cells = block.copy(order="C")
            interpolate_rows(cells, *tables)
            return cells
        cells = with_stored_zeros(block, self._moving_zero)
        interpolate_entries(cells.data, cells.indices.astype(np.int64), *tables)
        cells.eliminate_zeros()
        return cells

    def inverse(self, warped: Matrix) -> Matrix:
        """Return rows that have these coordinates, with missing cells missing again.

        Where a knot has the coordinate 0, missing cells get that knot's value.
        """
        is_centred = np.diff(self.starts) > 0
        is_centred[self.owners[self.outputs == 0]] = False
        backwards = Warp(self.starts, self.outputs, self.inputs)
        if not sp.issparse(warped):
            return np.where((warped == 0) & is_centred, np.nan, backwards(warped))
        gaps = with_stored_zeros(warped, np.flatnonzero(is_centred))
        gaps.data = np.where((gaps.data == 0) & is_centred[gaps.indices], np.nan, 0)
        return backwards(warped) + gaps

    def overshoot(self, block: Matrix) -> Matrix:
        """Return what the coordinates lose by being constant beyond the knots.

        That is each cell's distance from its column's range, at the mean slope there.
        """
        lows, highs, slopes = self._ranges

        def of(cells: Array, columns: Array | slice) -> Array:
            excess = np.maximum(lows[columns] - cells, cells - highs[columns])
            return np.fmax(excess, 0) * slopes[columns]

        if not sp.issparse(block):
            return of(block, slice(None))
        cells = with_stored_zeros(block, np.flatnonzero((lows > 0) | (highs < 0)))
        cells.data = of(cells.data, cells.indices)
        return cells

    @property
    def knots(self) -> Array:
        """A row of knots for each column, whose last one fills the row."""
        return self._padded(self.inputs)

    @property
    def coordinates(self) -> Array:
        """What `knots` are mapped to."""
        return self._padded(self.outputs)

    @cached_property
    def owners(self) -> Array:
        """The column of each knot."""
        return owners_of(self.starts)

    @cached_property
    def _moving_zero(self) -> Array:
        """The columns in which a zero does not stay one."""
        zeros = np.zeros((1, len(self.starts) - 1))
        return np.flatnonzero(self(zeros))

    @cached_property
    def _ranges(self) -> Array:
        """Each column's first knot, its last, and the mean slope between them."""
        used = np.flatnonzero(np.diff(self.starts))
        first, last = self.starts[used], self.starts[used + 1] - 1
        runs = self.inputs[last] - self.inputs[first]
        rises = self.outputs[last] - self.outputs[first]
        slopes = np.divide(rises, runs, out=np.zeros(len(used)), where=runs > 0)
        ranges = np.zeros((3, len(self.starts) - 1))
        ranges[:, used] = self.inputs[first], self.inputs[last], slopes
        return ranges

    def _padded(self, values: Array) -> Array:
        counts = np.diff(self.starts)
        used, steps = np.flatnonzero(counts), np.arange(max(counts.max(), 1))
        places = np.minimum(steps, counts[used, np.newaxis] - 1)
        table = np.zeros((len(counts), len(steps)))
        table[used] = values[self.starts[used, np.newaxis] + places]
        return table


def starts_of(counts: Array) -> Array:
    """Return where each run of these lengths starts, and where the last one ends."""
    return np.append(0, np.cumsum(counts)).astype(np.int64, copy=False)


def owners_of(starts: Array) -> Array:
    """Return the number of each item's run."""
    return np.arange(len(starts) - 1).repeat(np.diff(starts))
