"""The multinomial probit likelihood: the class whose noisy score is highest wins.

Scores are given in units of their noise. Class k then wins with the probability

    integral of phi(u - z_k) prod_{j != k} Phi(u - z_j) du,

which is summed over a grid of the winning value u, counted from a row's best score.
"""

import numpy as np
from scipy.special import log_ndtr

from skadanorm._base.typing import Array

# On such smooth integrands the trapezoid rule is exact to six digits at this step.
GRID_STEP = 0.5
GRID = np.arange(-10, 6.1, GRID_STEP)
# The integrand is tabulated at these gaps to the best score, which makes the product
# over many classes one matrix product. A class that is further behind never wins.
GAP_STEP, WIDEST_GAP = 1 / 16, 12
_GAPS = np.arange(0, WIDEST_GAP + 2 * GAP_STEP, GAP_STEP)


def _hazard(values: Array) -> Array:
    """Return phi / Phi, times the grid's step."""
    return np.exp(-(values**2) / 2 - log_ndtr(values)) * GRID_STEP / np.sqrt(2 * np.pi)


_LOG_CDFS = log_ndtr(_GAPS[:, np.newaxis] + GRID)
_HAZARDS = _hazard(_GAPS[:, np.newaxis] + GRID)


def class_probabilities(scores: Array) -> Array:
    """Return the probability that each class wins, for each row of scores."""
    places, fractions, all_below = _tabulate(scores)
    by_gap = (all_below @ _HAZARDS.T).ravel()
    wins = by_gap[places] * (1 - fractions) + by_gap[places + 1] * fractions
    return wins / wins.sum(axis=1, keepdims=True)


def label_moments(scores: Array, codes: Array) -> tuple[Array, Array, Array]:
    """Return each label's probability, and two derivatives of its logarithm.

    They are the slope and the negated curvature in the score of the label's own class.
    """
    own = scores[np.arange(len(codes)), codes]
    noises = GRID + np.minimum(scores.max(axis=1) - own, WIDEST_GAP)[:, np.newaxis]
    masses = _tabulate(scores)[2] * _hazard(noises)
    probabilities = masses.sum(axis=1)
    slopes = (masses * noises).sum(axis=1) / probabilities
    curvatures = 1 + slopes**2 - (masses * noises**2).sum(axis=1) / probabilities
    return np.minimum(probabilities, 1), slopes, curvatures.clip(0, 1)


def _tabulate(scores: Array) -> tuple[Array, Array, Array]:
    """Return each score's place in a table of rows by gaps, and its part past that.

    The third result is the probability that all of a row's classes stay below each u.
    """
    gaps = np.minimum(scores.max(axis=1, keepdims=True) - scores, WIDEST_GAP) / GAP_STEP
    places = gaps.astype(np.intp)
    fractions, size = gaps - places, len(scores) * len(_GAPS)
    places += len(_GAPS) * np.arange(len(scores))[:, np.newaxis]
    counts = np.bincount(places.ravel(), 1 - fractions.ravel(), size)
    counts += np.bincount(places.ravel() + 1, fractions.ravel(), size)
    return places, fractions, np.exp(counts.reshape(-1, len(_GAPS)) @ _LOG_CDFS)
