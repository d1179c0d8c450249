"""Probabilities from scores, in a form that cannot disagree with the prediction.

A class's logit is minus its sharpness times its gap to the best score. Rare classes
may be sharper, which lets weak scores still express the class proportions.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from skadanorm._s3vm.expansion import class_scores
from skadanorm._typing import Array

# With no labels to go by, a gap of one margin's width (2) gives odds of 20 to 1.
DEFAULT_SHARPNESS = 1.5
# Prior standard deviations of the log sharpness and of the exponent on rarity.
PRIOR_WIDTHS = np.array([1.0, 0.3])
MOST_ROWS = 5000  # plenty for two parameters


def log_probabilities(scores: Array, sharpness: Array) -> Array:
    """Return the logarithm of each class's probability."""
    return log_softmax(-sharpness * _gaps(scores), axis=1)


def fit_sharpness(
    scores: Array, codes: Array, weights: Array, totals: Array, n_labels: float = np.inf
) -> Array:
    """Maximise the posterior, given out-of-sample scores of labeled rows.

    `totals` is each class's weight among all labeled rows. If rows recur, `n_labels`
    says how much evidence the scores really hold.
    """
    shares = np.maximum(totals / (totals.sum() or 1), 1e-6)
    rarity = -np.log(shares * len(shares))
    basis = np.column_stack([np.ones(len(shares)), rarity])
    kept = np.flatnonzero(weights)
    kept = kept[:: len(kept) // MOST_ROWS + 1]
    if len(kept) == 0:
        return np.full(len(shares), DEFAULT_SHARPNESS)
    gaps = _gaps(scores[kept])
    n_labels = min(n_labels, len(kept))
    weights = weights[kept, np.newaxis] * (n_labels / weights[kept].sum())
    # As in Platt's scaling: a run without errors does not prove certainty.
    doubt = 1 / (n_labels + 2)
    targets = (1 - doubt) * np.eye(len(shares))[codes[kept]] + doubt * shares

    def objective(parameters: Array) -> tuple[float, Array]:
        logits = -DEFAULT_SHARPNESS * np.exp(basis @ parameters) * gaps
        logs = log_softmax(logits, axis=1)
        slopes = (weights * (np.exp(logs) - targets) * logits).sum(axis=0)
        pull = parameters / PRIOR_WIDTHS**2
        value = parameters @ pull / 2 - (weights * targets * logs).sum()
        return value, pull + slopes @ basis

    best = minimize(objective, np.zeros(2), jac=True, bounds=[(-8, 8), (0, 1)]).x
    return DEFAULT_SHARPNESS * np.exp(basis @ best)


def _gaps(scores: Array) -> Array:
    scores = class_scores(scores)
    return scores.max(axis=1, keepdims=True) - scores
