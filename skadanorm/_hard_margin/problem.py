"""The constraints of the problem, evaluated in float64 and in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix

# Values in a block of rows: its float64 copy should stay in the processor's cache.
DENSE_BLOCK = 2**16
# Slicing a sparse matrix has a fixed cost that calls for larger blocks.
SPARSE_BLOCK = 2**20
# Values that a factorisation, or a copy of some rows, may hold: 512 MB.
LARGEST_ARRAY = 2**26


@dataclass(frozen=True)
class Problem:
    """The rows to separate."""

    X: Matrix
    codes: Array  # one for each row of X
    n_classes: int
    fit_intercept: bool
    rows: Array  # the indices in use

    @property
    def n_scores(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    def margins(self, coef: Array, intercept: Array) -> Array:
        """Return the functional margin of each row in use."""
        return functional_margins(self.X, self.codes, coef, intercept, self.rows)

    def rivals(self, codes: Array, columns: Array) -> Array:
        """Return the classes that these columns of `leads` stand for."""
        return 1 - codes if self.n_classes == 2 else columns

    def contrasts(self, rows: Array, rivals: Array) -> Array:
        """Return the signs with which the scores enter each (row, rival) constraint."""
        if self.n_classes == 2:
            return np.where(rivals == 0, 1.0, -1.0)[:, np.newaxis]
        signs = np.zeros((len(rows), self.n_classes))
        signs[np.arange(len(rows)), self.codes[rows]] = 1
        signs[np.arange(len(rows)), rivals] = -1
        return signs

    @cached_property
    def used_columns(self) -> Array:
        """The columns in which a row in use may be nonzero."""
        if not sp.issparse(self.X):
            return np.arange(self.X.shape[1])
        used = np.zeros(self.X.shape[1], bool)
        for part in blocks(self.X, len(self.rows)):
            used[self.X[self.rows[part]].indices] = True
        return np.flatnonzero(used)


def geometric_margin(
    X: Matrix, codes: Array, coef: Array, intercept: Array, rows: Array | None = None
) -> float:
    """Return the smallest functional margin over the Frobenius norm of `coef`.

    For two classes this is the signed distance from the boundary to the worst row. A
    zero `coef` has no boundary: the result is 0 if all scores tie, and otherwise -inf.
    """
    largest = max(float(coef.max()), -float(coef.min()))
    # The margin does not depend on the unit, and this one cannot overflow.
    unit = max(largest, float(np.abs(intercept).max()))
    if unit == 0:
        return 0.0
    coef = np.divide(coef, unit, dtype=np.float64)
    intercept = np.divide(intercept, unit, dtype=np.float64)
    lowest = float(functional_margins(X, codes, coef, intercept, rows).min())
    norm = float(np.linalg.norm(coef))
    if norm == 0:
        return -np.inf if lowest < 0 else 0.0
    return lowest / norm


def functional_margins(
    X: Matrix, codes: Array, coef: Array, intercept: Array, rows: Array | None
) -> Array:
    """Return by how much each row's own score exceeds that of its best rival."""
    if rows is not None and 2 * len(rows) > len(codes):
        # Reading every row in place is cheaper than gathering most of them.
        return functional_margins(X, codes, coef, intercept, None)[rows]
    weights = np.ascontiguousarray(coef.T, dtype=np.float64)
    if rows is None and len(coef) == 1 and X.dtype == np.float64:
        # One number a row needs no blocks, and slices of sparse rows are copies.
        return leads(X @ weights + intercept, codes)[:, 0]
    margins = np.empty(len(codes if rows is None else rows))
    for part in blocks(X, len(margins), len(coef)):
        chosen = part if rows is None else rows[part]
        scores = X[chosen].astype(np.float64, copy=False) @ weights + intercept
        margins[part] = leads(scores, codes[chosen]).min(axis=1)
    return margins


def leads(scores: Array, codes: Array) -> Array:
    """Return each row's lead over each rival class; over its own class, infinity.

    With two classes there is one column, for the only rival.
    """
    if scores.shape[1] == 1:
        return scores * (2 * codes - 1)[:, np.newaxis]
    own = np.arange(len(codes)), codes
    lead = scores[own][:, np.newaxis] - scores
    lead[own] = np.inf
    return lead


def blocks(X: Matrix, n_rows: int, n_scores: int = 1) -> Iterator[slice]:
    """Cut `n_rows` rows like those of X into blocks of bounded size."""
    if sp.issparse(X):
        size = SPARSE_BLOCK // (X.nnz // X.shape[0] + 4 * n_scores)
    else:
        size = DENSE_BLOCK // (X.shape[1] + n_scores)
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def lowest(values: Array, count: int) -> Array:
    """Return the positions of the `count` lowest values, in no particular order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(values, count)[:count]
