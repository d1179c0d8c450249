"""Multinomial logistic regression on a few scores of each class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array

FLOOR = 0.01  # of the probability is spread evenly, since any label can be wrong


def mixed(scores: Array, weights: Array) -> Array:
    """Return probabilities, given scores of shape (kinds, rows, classes)."""
    plain = softmax(np.tensordot(weights, scores, 1), axis=1)
    return (1 - FLOOR) * plain + FLOOR / plain.shape[1]


def fit_weights(scores: Array, targets: Array, prior: Array, widths: Array) -> Array:
    """Return the most probable weights that are not negative, under a normal prior.

    `targets` has the number of labels that each row had of each class.
    """

    def objective(pull: Array) -> tuple[float, Array]:
        likelihoods = mixed(scores, prior + widths * pull)
        above_floor = likelihoods - FLOOR / targets.shape[1]
        explained = targets * above_floor / likelihoods
        misses = explained.sum(axis=1, keepdims=True) * above_floor / (1 - FLOOR)
        slopes = widths * np.tensordot(scores, misses - explained, 2)
        return pull @ pull / 2 - np.vdot(targets, np.log(likelihoods)), pull + slopes

    bounds = [(least, None) for least in -prior / widths]
    return prior + widths * minimize(objective, 0 * prior, jac=True, bounds=bounds).x


def fit_update(blind: Array, guesses: Array, wanted: Array, table: Array) -> Record:
    """Return Bayes' rule for a guess, tempered so that `blind` becomes `wanted`.

    `table` counts each guess's rows by class. A row without a guess has a negative one.
    """
    logs = np.log((table + 1 / len(table)) / (table.sum(axis=0) + 1))
    has_guess = guesses >= 0
    scores = np.array([np.log(blind), logs[guesses]])[:, has_guess]
    weights = fit_weights(scores, wanted[has_guess], np.ones(2), np.ones(2))
    return {"weights": weights, "log_likelihoods": logs}


def update(rule: Record, blind: Array, guesses: Array) -> Array:
    """Return the probabilities once the rows' guesses are known."""
    scores = np.array([np.log(blind), rule["log_likelihoods"][guesses]])
    return np.where(guesses[:, np.newaxis] < 0, blind, mixed(scores, rule["weights"]))
