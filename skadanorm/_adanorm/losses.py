"""Scores and losses of a fixed model, in double precision and bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.rule import EXPONENT_CLIP, StepRule
from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._base.typing import Array, Matrix

# Values of X and scores in a block: small enough for the cache, large enough for BLAS.
BLOCK_VALUES = 2**17

# The share that a class without any weight is given among the priors.
SMALLEST_PRIOR = 1e-12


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


@dataclass(frozen=True)
class WeightedLoss:
    """The loss of rows as the steps weigh them."""

    rule: StepRule
    scaling: Scaling

    def by_block(
        self,
        X: Matrix,
        codes: Array,
        weights: Array,
        model: tuple[Array, Array],
        rows: Array | None = None,
    ) -> Iterator[tuple[Matrix, float, Array]]:
        """Yield each block, its summed loss, and the slopes of that in its scores."""
        columns, intercept = np.ascontiguousarray(model[0].T), model[1]
        clipped, wild = self.rule.damped_norms(self.scaling.row_norm)
        for index, block in blocks(X, len(intercept), rows):
            block = filled_in(block, self.scaling.center)
            scores = block @ columns + intercept
            losses, slopes = losses_and_slopes(scores, codes[index], self.rule.loss)
            weight = weights[index] * self.scaling.class_factors[codes[index]]
            if clipped < np.inf:
                norms = np.maximum(self._norms(block), clipped)
                weight *= clipped / norms * np.minimum(wild / norms, 1)
            yield block, float(losses @ weight), slopes * weight[:, np.newaxis]

    def _norms(self, block: Matrix) -> Array:
        center, scale = self.scaling.center, self.scaling.scale
        if not sp.issparse(block):
            scaled = block if center is None else (block - center) * scale
            return np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
        squares, of_zeros = block.data**2, 0.0
        if center is not None and scale is not None:
            # Filled columns on their own, since a difference would lose their digits.
            filled, at = self.scaling.filled, block.indices
            means = center[at] * scale[at]
            squares = (block.data * scale[at] - means) ** 2 - means**2
            squares[np.abs(means) > self.scaling.largest_lazy_mean] = 0
            scaled = (block[:, filled].toarray() - center[filled]) * scale[filled]
            of_zeros = self.scaling.lazy_square + np.square(scaled).sum(axis=1)
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        squares = np.bincount(rows, squares, block.shape[0]) + of_zeros
        return np.sqrt(np.maximum(squares, 0))


def prior_scores(class_totals: Array, loss: str) -> Array:
    """Return the scores of the best model that ignores the features."""
    scores = np.log(np.maximum(class_totals / class_totals.sum(), SMALLEST_PRIOR))
    scores = np.diff(scores) if len(scores) == 2 else scores - scores.mean()
    return scores / 2 if loss == "exponential" else scores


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
