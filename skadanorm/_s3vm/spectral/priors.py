"""The classes' shares: as the labels suggest, or as the unlabeled rows do."""

import numpy as np
from scipy.special import gammaln, softmax

from skadanorm._base.typing import Array

# Dirichlet concentrations, from very uneven classes to nearly even ones.
CONCENTRATIONS = 2.0 ** np.arange(-1, 9)
EM_STEPS = 200


def class_proportions(counts: Array) -> Array:
    """Estimate the classes' shares, smoothed as far as the label counts look even."""
    priors = CONCENTRATIONS[:, np.newaxis]
    totals = counts.sum() + len(counts) * CONCENTRATIONS
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    evidence += gammaln(len(counts) * CONCENTRATIONS) - gammaln(totals)
    return softmax(evidence) @ ((counts + priors) / totals[:, np.newaxis])


def estimate_shares(probabilities: Array, weights: Array, counts: Array) -> Array:
    """Return the classes' shares among weighted rows, by expectation maximisation.

    The probabilities were calibrated on `counts` labels of each class, so the rows,
    however many, are worth no more than those labels. Beside one imagined row of each
    class, that keeps the estimate from running away where classes overlap.
    """
    likelihoods = probabilities / (counts / counts.sum())
    weights = weights * min(counts.sum() / weights.sum(), 1e9)
    shares = np.full(len(counts), 1 / len(counts))
    for _ in range(EM_STEPS):
        totals = shares * ((weights / (likelihoods @ shares)) @ likelihoods) + 1
        shares = totals / totals.sum()
    return shares
