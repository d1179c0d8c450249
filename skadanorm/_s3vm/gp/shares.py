"""The classes' shares of the rows, where the labels were picked by class."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import comb, expit, gammaln, softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels

# Dirichlet concentrations, from very uneven classes to nearly even ones.
CONCENTRATIONS = 2.0 ** np.arange(-1, 9)
# Shares are not exact: an offset of 1 may leave a log-ratio this far off.
SLACK = 0.1
FITTING_STEPS = 5
BIAS_DEVIATION = 2.0  # of the log of the factor by which a class was favoured
# How far the labeled rows' mean logits lie from the pool's, in standard deviations: if
# they were picked by class, and just because the anchors are means and not rows.
SHIFT_BY_CLASS, SHIFT_OF_ANCHORS = 0.7, 0.15
# The mean rank in uncertainty of rows that a model has picked; others' is a half.
RANK_OF_PICKED = 0.75


def shares_of_labels(counts: Array) -> Array:
    """Estimate the classes' shares, smoothed as far as the label counts look even."""
    priors = CONCENTRATIONS[:, np.newaxis]
    totals = counts.sum() + len(counts) * CONCENTRATIONS
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    evidence += gammaln(len(counts) * CONCENTRATIONS) - gammaln(totals)
    return softmax(evidence) @ ((counts + priors) / totals[:, np.newaxis])


def match_shares(
    class_shares: Array, logits: Array, weights: Array, offsets: Array, limit: float
) -> Array:
    """Improve offsets of the logits that bring the mean probability to the shares.

    This is iterative proportional fitting, with a pull towards no offset.
    """
    odds = softmax(logits, axis=1)
    for _ in range(FITTING_STEPS):
        factors = np.exp(offsets)
        predicted = (weights / (odds @ factors)) @ odds * factors + 1e-12
        offsets = (offsets + np.log(class_shares / predicted)) / (1 + SLACK)
        offsets = offsets.clip(-limit, limit)
    return offsets


def selection_offsets(
    left_out: Array, labels: Labels, at_anchors: Array, shares: Array
) -> Array:
    """Return what to add to the logits, so that they suit the pool.

    Rows that were picked at random, or by a model's scores, leave a posterior valid.
    Picking by class multiplies each class's odds by a factor. Where the labeled rows'
    left-out logits lie among the anchors' tells which it was, and the factors.
    """
    own, others = softmax(left_out, axis=1), softmax(at_anchors, axis=1)
    offsets = _offsets_by_class(own, labels.copies, others, shares)
    class_shares = shares @ softmax(at_anchors + offsets, axis=1)
    weights = (class_shares / labels.counts)[labels.codes] * labels.copies
    unfair = _log_odds_of_counts(labels.counts)
    unfair += _log_odds_of_shift(left_out, at_anchors, shares)
    return offsets * expit(unfair) * _chance_of_typical(own, weights, others, shares)


def _offsets_by_class(own: Array, copies: Array, others: Array, shares: Array) -> Array:
    """Return the offsets that best explain where in the pool the labeled rows lie."""
    n_labels, n_classes = copies.sum(), own.shape[1]

    def loss(offsets: Array) -> tuple[float, Array]:
        # A row's chance of being picked is inverse to its probabilities times these.
        factors = np.exp(offsets)
        of_labeled, of_anchors = own @ factors, others @ factors
        rates = shares / of_anchors
        value = copies @ np.log(of_labeled) + n_labels * np.log(rates.sum())
        slopes = (copies / of_labeled) @ own
        slopes -= n_labels * (rates / of_anchors) @ others / rates.sum()
        pull = offsets / BIAS_DEVIATION**2
        return value + offsets @ pull / 2, slopes * factors + pull

    bounds = [(-10, 10)] * n_classes
    return minimize(loss, np.zeros(n_classes), jac=True, bounds=bounds).x


def _log_odds_of_counts(counts: Array) -> float:
    """Return how far the counts speak of picking by class.

    Half of those who do so take as many of each. Otherwise, any counts are as likely.
    """
    n_splits = comb(counts.sum() + len(counts) - 1, len(counts) - 1)
    return float(np.log((1 + (n_splits if np.ptp(counts) == 0 else 0)) / 2))


def _log_odds_of_shift(own: Array, others: Array, shares: Array) -> float:
    """Return how far their mean says that the labeled rows are no fair sample."""
    own, others = (each - each.mean(axis=1, keepdims=True) for each in (own, others))
    shifts = (own.mean(axis=0) - shares @ others) / (own.std(axis=0) + 1e-9)
    if_fair = 1 / len(own) + SHIFT_OF_ANCHORS**2
    if_not = if_fair + SHIFT_BY_CLASS**2
    log_odds = shifts**2 * (1 / if_fair - 1 / if_not) - np.log(if_not / if_fair)
    return float(log_odds.mean() * (len(shifts) - 1) / 2)


def _chance_of_typical(
    own: Array, weights: Array, others: Array, shares: Array
) -> float:
    """Return the probability that each class's labeled rows are as hard as its others.

    Weighted to the pool's classes, their ranks in uncertainty are then uniform.
    """
    order = np.argsort(-others.max(axis=1))
    ranks = np.cumsum(shares[order]) - shares[order] / 2
    rank = weights @ np.interp(-own.max(axis=1), -others.max(axis=1)[order], ranks)
    gap, variance = RANK_OF_PICKED - 0.5, weights @ weights / 12
    return float(expit((0.5 + gap / 2 - rank) * gap / variance))
