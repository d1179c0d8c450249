"""Scores and losses of a fixed model, in double precision and bounded memory."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._base.typing import Array, Matrix

# Values of X and scores in a block: small enough for the cache, large enough for BLAS.
BLOCK_VALUES = 2**17


def blocks(
    X: Matrix, n_scores: int, rows: Array | None = None
) -> Iterator[tuple[slice | Array, Matrix]]:
    """Yield the index and the float64 features of each block of `rows`, or of X."""
    width = X.nnz // max(X.shape[0], 1) if sp.issparse(X) else X.shape[1]
    size = max(BLOCK_VALUES // (width + n_scores), 1)
    if rows is None and 0 < X.shape[0] <= size:
        yield slice(None), X.astype(np.float64, copy=False)
        return
    for start in range(0, X.shape[0] if rows is None else len(rows), size):
        part = slice(start, start + size)
        index = part if rows is None else rows[part]
        yield index, X[index].astype(np.float64, copy=False)


def filled_in(X: Matrix, centers: Array | None) -> Matrix:
    """Return X, or if it has NaN a copy with the centres of those columns instead."""
    values = X.data if sp.issparse(X) else X
    if centers is None or not np.isnan(np.vdot(values, values)):
        return X
    values = values.copy()
    at_cells = centers[X.indices] if sp.issparse(X) else centers
    np.copyto(values, at_cells, where=np.isnan(values))
    if sp.issparse(X):
        return sp.csr_matrix((values, X.indices, X.indptr), X.shape)
    return values


def scaled_rows(X: Matrix, scaling: Scaling) -> tuple[Matrix, Array]:
    """Return rows and an offset whose difference is X as the steps see it."""
    if scaling.scale is None:
        return X, np.zeros(X.shape[1])
    X = filled_in(X, scaling.center)
    if sp.issparse(X):
        scaled = X.data * scaling.scale[X.indices], X.indices, X.indptr
        return sp.csr_matrix(scaled, X.shape), scaling.center * scaling.scale
    centered = X - scaling.center
    centered *= scaling.scale
    return centered, np.zeros(X.shape[1])


def decision_scores(
    X: Matrix, weights: Array, intercept: Array, centers: Array | None
) -> Array:
    """Return a column of scores for each one of `weights`; `centers` replace NaN."""
    scores = np.empty((X.shape[0], weights.shape[1]))
    weights = np.ascontiguousarray(weights, np.float64)
    if sp.issparse(X) and X.dtype == np.float64:  # slices of sparse rows are copies
        return np.add(filled_in(X, centers) @ weights, intercept, out=scores)
    for index, block in blocks(X, weights.shape[1]):
        scores[index] = filled_in(block, centers) @ weights + intercept
    return scores


def log_probabilities(scores: Array, loss: str) -> Array:
    """Return the log of each class's probability under the loss that was minimised."""
    if scores.shape[1] == 1:  # with two classes, the first has a score of zero
        scores = np.column_stack([np.zeros(len(scores)), scores])
    # Unlike SciPy's log_softmax, this keeps the tiny losses of well separated rows.
    top = np.arange(len(scores)), scores.argmax(axis=1)
    shifted = scores - scores[top][:, np.newaxis]
    shifted *= 2 if loss == "exponential" else 1
    others = np.exp(shifted)
    others[top] = 0
    return shifted - np.log1p(others.sum(axis=1, keepdims=True))


def prior_scores(class_totals: Array, loss: str) -> Array:
    """Return the scores of the best model that ignores the features."""
    shares = class_totals / class_totals.sum()
    scores = np.log(np.maximum(shares, np.finfo(float).eps))  # a class may lack weight
    scores = np.diff(scores) if len(scores) == 2 else scores - scores.mean()
    return scores / 2 if loss == "exponential" else scores
