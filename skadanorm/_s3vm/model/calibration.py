"""Probabilities from scores, in a form that cannot disagree with the prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, logit

from skadanorm._base.typing import Array

# Prior standard deviations of the log sharpness, of the exponent on a class's rarity,
# and of the log-odds of the floor.
PRIOR_WIDTHS = np.array([1.0, 0.3, 1.0])
MOST_ROWS = 5000  # plenty for three parameters


@dataclass(frozen=True)
class Prior:
    """What is expected before any label is held out.

    The floor expected of n labels is 2 / (n + 2), by the rule of succession, within
    these bounds.
    """

    sharpness: float
    least_floor: float = 0.003
    most_floor: float = 0.05

    @classmethod
    def of(cls, n_classes: int) -> "Prior":
        """A gap of one margin's width, 2, gives odds of 20 to 1 against all others."""
        return cls(float(np.log(20 * max(n_classes - 1, 1)) / 2))


@dataclass(frozen=True)
class Calibration:
    """A class's logit is minus its sharpness times its gap to the best score.

    Rare classes may be sharper, which lets weak scores express the class proportions.
    The share `floor` is spread evenly, since a label can be wrong at any score.
    """

    sharpness: Array
    floor: float

    @classmethod
    def default(cls, n_classes: int, prior: Prior | None = None) -> "Calibration":
        """What to assume when no label could be held out."""
        prior = prior or Prior.of(n_classes)
        return cls(np.full(n_classes, prior.sharpness), prior.most_floor)

    def log_probabilities(self, scores: Array) -> Array:
        """Return the logarithm of each class's probability."""
        return self._add_floor(log_softmax(-self.sharpness * _gaps(scores), axis=1))

    def _add_floor(self, logs: Array) -> Array:
        return np.logaddexp(
            logs + np.log1p(-self.floor), np.log(self.floor / logs.shape[1])
        )


def calibrate(
    scores: Array,
    codes: Array,
    weights: Array,
    totals: Array,
    n_labels: float = np.inf,
    prior: Prior | None = None,
) -> Calibration:
    """Maximise the posterior, given out-of-sample scores of labeled rows.

    `totals` is each class's weight among all labeled rows. If rows recur, `n_labels`
    says how much evidence the scores really hold.
    """
    prior = prior or Prior.of(len(totals))
    kept = np.flatnonzero(weights)
    kept = kept[:: len(kept) // MOST_ROWS + 1]
    if len(kept) == 0:
        return Calibration.default(len(totals), prior)
    weights = weights[kept] * (min(n_labels, len(kept)) / weights[kept].sum())
    gaps, own = _gaps(scores[kept]), (np.arange(len(kept)), codes[kept])
    rarity = -np.log(np.maximum(totals / totals.mean(), 1e-6))
    prior_floor = np.clip(2 / (weights.sum() + 2), prior.least_floor, prior.most_floor)

    def calibration_at(point: Array) -> Calibration:
        sharpness = prior.sharpness * np.exp(point[0] + point[1] * rarity)
        return Calibration(sharpness, float(expit(logit(prior_floor) + point[2])))

    def objective(point: Array) -> tuple[float, Array]:
        calibration = calibration_at(point)
        logits = -calibration.sharpness * gaps
        logs = log_softmax(logits, axis=1)
        likelihoods = calibration._add_floor(logs)[own]
        # The part of each row's weight that its scores, not the floor, account for.
        trusted = weights * (1 - calibration.floor) * np.exp(logs[own] - likelihoods)
        misses = np.exp(logs)
        misses[own] -= 1
        by_class = trusted @ (misses * logits)
        by_floor = trusted.sum() - (1 - calibration.floor) * weights.sum()
        slopes = np.array([by_class.sum(), by_class @ rarity, by_floor])
        pull = point / PRIOR_WIDTHS**2
        return point @ pull / 2 - weights @ likelihoods, pull + slopes

    bounds = [(-8, 8), (0, 1), (-10, 5)]
    return calibration_at(minimize(objective, np.zeros(3), jac=True, bounds=bounds).x)


def fit_sharpness(scores: Array, probabilities: Array, weights: Array) -> float:
    """Return the slope at which a softmax of the scores is nearest to probabilities."""
    gaps = _gaps(scores)
    expected_gap = weights @ (probabilities * gaps).sum(axis=1)

    def loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness)
        totals = np.exp(-sharpness * gaps).sum(axis=1)
        pull = 1e-9 * log_sharpness**2  # settles it where all scores are equal
        return sharpness * expected_gap + weights @ np.log(totals) + pull

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4)).x))


def class_scores(scores: Array) -> Array:
    """Give two classes a column each, as more classes have."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _gaps(scores: Array) -> Array:
    scores = class_scores(scores)
    return scores.max(axis=1, keepdims=True) - scores
