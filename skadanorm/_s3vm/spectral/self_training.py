"""Moving the boundary into sparse regions, by learning from one's own beliefs."""

import numpy as np
from scipy.special import gammaln, softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.spectral.evidence import Targets, precision
from skadanorm._s3vm.spectral.graph import Graph

ROUNDS = 5
# Together the beliefs weigh as much as this many noisy labels of each class.
BELIEFS_PER_CLASS = 50
# The log-odds between two classes at a typical node.
CONFIDENCE = 8.0
# Class proportions move only the nodes whose log-odds are below about this, so a clear
# cluster keeps its class whatever its size.
NUDGE_LIMITS = (3.0, 1.5, 0.0)
# A boundary that grows by more than this factor was pushed into a dense class.
TOLERATED_BOUNDARY = 1.4
# Of the rest, the strongest nudge is kept whose cut is this close to the smallest.
TOLERATED_CUT = 1.25
# Estimated proportions are not exact: a nudge of 1 may leave a log-ratio this far off.
SLACK = 0.1
# Dirichlet concentrations, from very uneven classes to nearly even ones.
CONCENTRATIONS = 2.0 ** np.arange(-1, 9)


def self_train(
    kernel: Array,
    noise: float,
    targets: Targets,
    scores: Array,
    shares: Array,
    graph: Graph,
) -> Array:
    """Return new scores for the unlabeled nodes, on the scale of the old.

    The kernel covers the unlabeled nodes, then the labeled ones.
    """
    n_unlabeled, n_classes = scores.shape
    proportions = class_proportions(targets)
    doubts = 1 / (BELIEFS_PER_CLASS * n_classes * shares + 1e-12)
    inverse = precision(kernel, np.concatenate([doubts, noise / targets.weights]))
    inverse = inverse[:n_unlabeled]

    def train(limit: float) -> Array:
        opinions, nudges = scores, np.zeros(n_classes)
        for _ in range(ROUNDS):
            amplitude = _amplitude(opinions, shares, proportions)
            logits = opinions * CONFIDENCE / (2 * amplitude)
            nudges = _nudge_towards(proportions, logits, shares, nudges, limit)
            beliefs = 2 * (softmax(logits + nudges, axis=1) - 1 / n_classes)
            duals = inverse @ np.vstack([beliefs, targets.values])
            # Each node hears only the others, or it would just confirm itself.
            opinions = beliefs - duals / np.diag(inverse)[:, np.newaxis]
        return beliefs - duals * doubts[:, np.newaxis]

    widest = TOLERATED_BOUNDARY * graph.boundary(scores)
    outcomes = [
        new for new in map(train, NUDGE_LIMITS) if graph.boundary(new) <= widest
    ]
    if not outcomes:
        return scores
    cuts = np.array([graph.cut(outcome) for outcome in outcomes])
    trained = outcomes[np.argmax(cuts <= TOLERATED_CUT * cuts.min())]
    return trained * _size(scores, shares) / _size(trained, shares)


def class_proportions(targets: Targets) -> Array:
    """Estimate the classes' shares, smoothed as far as the label counts look even."""
    counts = targets.weights @ (targets.values > 0)
    priors = CONCENTRATIONS[:, np.newaxis]
    totals = counts.sum() + len(counts) * CONCENTRATIONS
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    evidence += gammaln(len(counts) * CONCENTRATIONS) - gammaln(totals)
    return softmax(evidence) @ ((counts + priors) / totals[:, np.newaxis])


def _nudge_towards(
    proportions: Array, logits: Array, shares: Array, nudges: Array, limit: float
) -> Array:
    for _ in range(5):
        predicted = shares @ softmax(logits + nudges, axis=1) + 1e-12
        nudges = (nudges + np.log(proportions / predicted)) / (1 + SLACK)
        nudges = nudges.clip(-limit, limit)
    return nudges


def _amplitude(scores: Array, shares: Array, proportions: Array) -> float:
    """The spread of the scores, relative to that of exact signs."""
    return _size(scores - shares @ scores, shares) / np.sqrt(
        4 * (1 - proportions @ proportions)
    )


def _size(scores: Array, shares: Array) -> float:
    return float(np.sqrt(shares @ (scores**2).sum(axis=1))) + 1e-12
