"""Moving the boundary into sparse regions, by learning from one's own beliefs."""

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.spectral.graph import Graph
from skadanorm._s3vm.spectral.posterior import CONFIDENCE, Posterior
from skadanorm._s3vm.spectral.priors import nudge_towards
from skadanorm._s3vm.spectral.regression import precision

ROUNDS = 5
# Together the beliefs weigh as much as this many noisy labels of each class.
BELIEFS_PER_CLASS = 25
# Class proportions move only the nodes whose log-odds are below about this, so a clear
# cluster keeps its class whatever its size.
NUDGE_LIMITS = (3.0, 1.5, 0.0)
# The strongest nudge is kept whose cut is this close to the smallest.
TOLERATED_CUT = 1.25


def self_train(posterior: Posterior, graph: Graph, proportions: Array) -> Array:
    """Return new scores for the unlabeled nodes, on the scale of the posterior's."""
    targets = posterior.targets
    scores = posterior.scores[: -len(targets)]
    n_unlabeled, n_classes = scores.shape
    shares = graph.shares[:n_unlabeled] / graph.shares[:n_unlabeled].sum()
    doubts = 1 / (BELIEFS_PER_CLASS * n_classes * shares + 1e-12)
    # Given the labels, the beliefs are noisy observations of one more Gaussian process.
    inverse = precision(posterior.covariance(slice(n_unlabeled)), doubts, offset=0)

    def train(limit: float) -> Array:
        opinions, nudges = scores, np.zeros(n_classes)
        for _ in range(ROUNDS):
            amplitude = _amplitude(opinions, shares, proportions)
            logits = opinions * CONFIDENCE / (2 * amplitude)
            nudges = nudge_towards(proportions, logits, shares, nudges, limit)
            beliefs = 2 * (softmax(logits + nudges, axis=1) - 1 / n_classes)
            duals = inverse @ (beliefs - scores)
            # Each node hears only the others, or it would just confirm itself.
            opinions = beliefs - duals / np.diag(inverse)[:, np.newaxis]
        return beliefs - duals * doubts[:, np.newaxis]

    outcomes = [train(limit) for limit in NUDGE_LIMITS]
    cuts = np.array([graph.cut(outcome) for outcome in outcomes])
    trained = outcomes[np.argmax(cuts <= TOLERATED_CUT * cuts.min())]
    return trained * _size(scores, shares) / _size(trained, shares)


def _amplitude(scores: Array, shares: Array, proportions: Array) -> float:
    """The spread of the scores, relative to that of exact signs."""
    return _size(scores - shares @ scores, shares) / np.sqrt(
        4 * (1 - proportions @ proportions)
    )


def _size(scores: Array, shares: Array) -> float:
    return float(np.sqrt(shares @ (scores**2).sum(axis=1))) + 1e-12
