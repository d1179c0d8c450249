"""Scores and losses of a fixed model, in double precision and bounded memory."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.settings import EXPONENT_CLIP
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


def decision_scores(X: Matrix, coef: Array, intercept: Array) -> Array:
    """Return one column of scores for each row of `coef`."""
    scores = np.empty((X.shape[0], len(coef)))
    columns = np.ascontiguousarray(coef.T)
    for index, block in blocks(X, len(coef)):
        scores[index] = block @ columns + intercept
    return scores


def log_probabilities(scores: Array, loss: str) -> Array:
    """Return the log of each class's probability under the loss that was minimised."""
    scores = _by_class(scores) * (2 if loss == "exponential" else 1)
    return _log_softmax(scores)


def losses_and_slopes(scores: Array, codes: Array, loss: str) -> tuple[Array, Array]:
    """Return each row's loss, and its derivative in each of the row's scores."""
    own = np.arange(len(codes)), codes
    by_class = _by_class(scores)
    if loss == "exponential":
        exponents = by_class - by_class[own][:, np.newaxis]
        slopes = np.exp(np.minimum(exponents, EXPONENT_CLIP))
        slopes[own] = 0
        losses = (slopes * (1 + np.maximum(exponents - EXPONENT_CLIP, 0))).sum(axis=1)
    else:
        logs = _log_softmax(by_class)
        losses, slopes = -logs[own], np.exp(logs)
        slopes[own] = 0
    slopes[own] = -slopes.sum(axis=1)
    return losses, slopes[:, -scores.shape[1] :]


def mean_loss(
    X: Matrix,
    codes: Array,
    weights: Array,
    rows: Array,
    model: tuple[Array, Array],
    loss: str,
    class_factors: Array,
) -> float:
    """Return the weighted mean loss of `model` on `rows`, without the penalty."""
    columns, intercept = np.ascontiguousarray(model[0].T), model[1]
    total = 0.0
    for index, block in blocks(X, len(intercept), rows):
        losses, _ = losses_and_slopes(block @ columns + intercept, codes[index], loss)
        total += losses @ (weights[index] * class_factors[codes[index]])
    return float(total / weights[rows].sum())


def prior_loss(class_totals: Array, loss: str) -> float:
    """Return the summed loss of the best model that ignores the features."""
    totals = class_totals[class_totals > 0]
    if loss == "exponential":
        return float(np.sqrt(totals).sum() ** 2 - totals.sum())
    return float(totals @ np.log(totals.sum() / totals))


def _by_class(scores: Array) -> Array:
    """With two classes, the first has a score of zero."""
    if scores.shape[1] > 1:
        return scores
    return np.column_stack([np.zeros(len(scores)), scores])


def _log_softmax(scores: Array) -> Array:
    """Unlike SciPy's, this keeps the tiny losses of well separated rows."""
    top = np.arange(len(scores)), scores.argmax(axis=1)
    shifted = scores - scores[top][:, np.newaxis]
    others = np.exp(shifted)
    others[top] = 0
    return shifted - np.log1p(others.sum(axis=1, keepdims=True))
