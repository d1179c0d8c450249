"""Correlated columns: what a sample of the rows says of them, and the cure.

One step size serves all directions, so one in which the rows hardly vary, such as the
difference of two dates, is learned slowly or never. Steps on whitened rows reach it.
They are taken by multiplying each gradient by the inverse of the rows' second moments,
so X is not copied, and the penalty and the optimum stay as they are.
"""

from dataclasses import dataclass
from warnings import warn

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr
from sklearn.exceptions import ConvergenceWarning

from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.losses import log_probabilities, scaled_rows
from skadanorm._adanorm.sampling import SAMPLE_ROWS, Visits
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array

# The matrix costs a step the square of the width. Here that is four times its block.
WIDEST_WHITENED = 256
# Plain steps do as well up to this ratio of the largest curvature to the smallest.
HARMLESS_CONDITION = 30
# A model is at chance if it gains less than this share on one without features.
CHANCE_GAIN = 0.03


@dataclass(frozen=True)
class Curvature:
    """The eigenvalues and vectors of the loss's Hessian in the weights of one score."""

    values: Array  # none where the steps cannot be whitened
    vectors: Array

    @classmethod
    def of(cls, sample: Visits, state: State, rule: StepRule) -> "Curvature":
        """Return it at a folded model."""
        at, scaling = sample.rows[: SAMPLE_ROWS // 2], state.scaling
        # Unpenalised, the thin directions of a short table would only fit noise, and
        # unscaled rows are to head for their largest margin.
        is_wanted = rule.alpha or (rule.standardize and len(at) > 10 * state.n_features)
        can_be = rule.allows_whitening and not rule.l1
        if state.n_features > WIDEST_WHITENED or not (is_wanted and can_be):
            return cls(np.empty(0), np.empty((0, 0)))
        X = sample.X[at]
        rows, _ = scaled_rows(X.toarray() if sp.issparse(X) else X, scaling)
        coef, intercept = state.scaled_model(rule.average)
        logs = log_probabilities(rows @ coef.T + intercept, rule.loss)
        # A score's curvature is on average the chance of a miss. By the miss itself,
        # a row that the model gets wrong can never take too long a step.
        doubts = -np.expm1(logs[np.arange(len(at)), sample.codes[at]]) / logs.shape[1]
        # Rows that the model is sure of may yet come near the boundary.
        weights = sample.weights[at] * (doubts + doubts.mean() / HARMLESS_CONDITION)
        clipped, wild = rule.damped_norms(scaling.row_norm)
        norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), clipped)
        weights *= clipped / norms * np.minimum(wild / norms, 1) / len(at)
        rows = np.column_stack([rows, np.full(len(at), scaling.constant)])
        rows *= np.sqrt(weights)[:, np.newaxis]
        values, vectors = np.linalg.eigh(rows.T @ rows)
        # A direction that only rounding fills is none.
        eps = max(float(np.finfo(X.dtype).eps) ** 2, np.finfo(float).eps)
        values[values <= eps * len(values) * values[-1]] = 0
        return cls(values, vectors)

    def whitening(self, l2: float, power: float = 1.0) -> Array | None:
        """Return a power of `Scaling.whitening`, unless plain steps will do."""
        values = self.values
        if not values.any():
            return None
        curvatures = np.where(values > 0, values, values[values > 0].mean()) + l2
        if curvatures.max() < HARMLESS_CONDITION * curvatures.min():
            return None
        curvatures *= (values / curvatures).sum() / values.sum()  # keeps the rows' norm
        halves = np.array([self.vectors * curvatures**p for p in (-power, power)])
        return halves @ self.vectors.T

    def held_back(self, coef: Array, l2: float, n_rows: int) -> float:
        """Return the loss that the penalty keeps the thin directions from gaining.

        It is Newton's estimate at the optimum, less thrice what chance would give.
        """
        is_thin = (self.values > 0) & (self.values < l2)
        if not is_thin.any():
            return 0.0
        gradient = l2 * coef @ self.vectors[:-1, is_thin]
        return float((gradient**2 / self.values[is_thin] - 3 / n_rows).sum() / 2)


def warn_if_stuck(sample: Visits, state: State, rule: StepRule, loss: float) -> None:
    """Warn of a fit at chance if least squares on half the rows predicts the rest."""
    prior, n_weights = state.prior_loss(rule), state.iterate.table.size / 2
    noise = min(n_weights / state.statistics.n_rows / 2, prior / 4)  # a fit gains this
    # A penalty that tells on a typical column may be meant to hold the model back.
    variance = state.scaling.row_square / state.n_features
    is_strong = max(rule.l2 / CHANCE_GAIN, (rule.l1 / CHANCE_GAIN) ** 2) > variance
    is_meant = is_strong and not rule.chooses_alpha
    if loss < (1 - CHANCE_GAIN) * prior - noise or is_meant:
        return
    at = sample.rows[:SAMPLE_ROWS]
    at = at[np.sort(np.unique(at, return_index=True)[1])]
    rows, _ = scaled_rows(sample.X[at], state.scaling)
    roots, half = np.sqrt(sample.weights[at]), len(at) // 2
    target = sample.codes[at] == state.statistics.class_totals.argmax()
    target = roots * (target - np.average(target, weights=roots**2))
    constant = np.full((len(at), 1), state.scaling.constant)
    stack = sp.hstack if sp.issparse(rows) else np.hstack
    rows = sp.diags(roots) @ stack([rows, constant])
    coef = lsqr(rows[:half], target[:half], iter_lim=100)[0]
    gains = target[half:] ** 2 - (target[half:] - rows[half:] @ coef) ** 2
    least = gains.mean() - 3 * gains.std() / np.sqrt(len(gains))
    if least > 3 * CHANCE_GAIN * np.mean(target**2):
        warn(
            "Training stalled at a model that is no better than chance, although the "
            "features do tell the classes apart. Some are probably too strongly "
            "correlated, or too uneven in scale, for these settings or this penalty. "
            "Decorrelate them, for example with PCA(whiten=True).",
            ConvergenceWarning,
        )
