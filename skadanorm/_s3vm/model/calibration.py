"""Probabilities from scores, in a form that cannot disagree with the prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

from skadanorm._base.typing import Array

# Prior standard deviations of the log slope, of the exponent on a class's rarity, and
# of the log-odds of the floor.
PRIOR_WIDTHS = (1.0, 0.3, 1.0)
# The floor that is expected of n labels is 2 / (n + 2), within these.
FLOORS = (0.003, 0.05)


@dataclass(frozen=True)
class Calibration:
    """A class's logit is minus its slope times its gap to the best score.

    Rare classes may be steeper, which lets weak scores express the class proportions.
    The share `floor` is spread evenly, since a label can be wrong at any score.
    """

    slopes: Array
    floor: float

    def log_probabilities(self, scores: Array) -> Array:
        """Return the logarithm of each class's probability."""
        logs = log_softmax(-self.slopes * _gaps(scores), axis=1) + np.log1p(-self.floor)
        return np.logaddexp(logs, np.log(self.floor / logs.shape[1]))


def margin_slope(n_classes: int) -> float:
    """Return the slope at which a margin's width gives odds of 20 against the rest."""
    return float(np.log(20 * max(n_classes - 1, 1)) / 2)


def calibrate(
    scores: Array,
    targets: Array,
    slope: float,
    totals: Array | None = None,
    floors: tuple[float, float] = FLOORS,
) -> Calibration:
    """Return the most probable calibration, given a guess of its slope.

    `targets` has the number of labels that each row of scores had of each class. With
    the classes' `totals`, rare ones may be steeper.
    """
    gaps, n_labels, n_classes = _gaps(scores), targets.sum(), targets.shape[1]
    totals = np.ones(n_classes) if totals is None else totals
    rarity = -np.log(np.maximum(totals / totals.mean(), 1e-6))
    expected_floor = np.clip(2 / (n_labels + 2), *floors)

    def unpack(point: Array) -> tuple[Array, float]:
        floor = float(expit(logit(expected_floor) + point[2]))
        return slope * np.exp(point[0] + point[1] * rarity), floor

    def objective(point: Array) -> tuple[float, Array]:
        slopes, floor = unpack(point)
        logits = -slopes * gaps
        plain = softmax(logits, axis=1)
        likelihoods = (1 - floor) * plain + floor / n_classes
        # The part of each label that its scores, and not the floor, account for.
        explained = targets * (1 - floor / n_classes / likelihoods)
        misses = explained.sum(axis=1, keepdims=True) * plain - explained
        by_class = (misses * logits).sum(axis=0)
        by_floor = explained.sum() - (1 - floor) * n_labels
        pull = point / np.square(PRIOR_WIDTHS)
        loss = point @ pull / 2 - np.vdot(targets, np.log(likelihoods))
        return loss, pull + np.array([by_class.sum(), by_class @ rarity, by_floor])

    bounds = [(-8, 8), (0, 1), (-10, 5)]
    best = minimize(objective, np.zeros(3), jac=True, bounds=bounds).x
    return Calibration(*unpack(best))


def class_scores(scores: Array) -> Array:
    """Give two classes a column each, as more classes have."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _gaps(scores: Array) -> Array:
    scores = class_scores(scores)
    return scores.max(axis=1, keepdims=True) - scores
