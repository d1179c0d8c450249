"""Moving the boundary into sparse regions, by learning from one's own soft labels."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.posterior import Latent, Posterior
from skadanorm._s3vm.gp.shares import match_shares

ROUNDS = 5
CONFIDENCE = 8.0  # the log-odds between two classes at a typical anchor
# Together the soft labels weigh as much as this many noisy labels of each class.
SOFT_LABELS_PER_CLASS = 8
# The class shares move log-odds by at most this, so that a clear cluster keeps its
# class whatever its size. They are not heeded if they raise the cut by this factor.
LARGEST_OFFSET = 3.0
TOLERATED_CUT = 1.25


def self_train(posterior: Posterior, class_shares: Array) -> tuple[Latent, Latent]:
    """Return the posterior at the anchors and at the labels, with new means."""
    latent, at_labels = posterior.at_anchors, posterior.at_labels
    graph, shares = posterior.basis.graph, posterior.basis.shares
    if graph is None:
        return latent, at_labels
    # In this unit the labels' sites stand at their signs, as the soft labels will.
    precision, shift = posterior.fit.sites.sum(axis=1)
    prior_means = posterior.mean(posterior.nodes) * posterior.labels.directions
    shift += posterior.fit.sites[0] @ prior_means.sum(axis=1)
    unit = shift / precision / posterior.labels.own_part / 2
    means, n_classes = latent.means / unit, len(class_shares)
    # Given the labels, the soft ones are noisy observations of one more process.
    noises = 1 / (SOFT_LABELS_PER_CLASS * n_classes * shares + 1e-12)
    inverse = _inverse(posterior.covariance(latent, latent), noises)

    def train(limit: float) -> tuple[Array, Array]:
        left_out, offsets = means, np.zeros(n_classes)
        for _ in range(ROUNDS):
            amplitude = _amplitude(left_out, shares, class_shares)
            logits = left_out * CONFIDENCE / (2 * amplitude)
            offsets = match_shares(class_shares, logits, shares, offsets, limit)
            soft = 2 * (softmax(logits + offsets, axis=1) - 1 / n_classes)
            duals = inverse @ (soft - means).astype(np.float32)
            # Each anchor hears only the others, or it would just confirm itself.
            left_out = soft - duals / np.diag(inverse)[:, np.newaxis]
        return soft - duals * noises[:, np.newaxis], duals

    matched, free = train(LARGEST_OFFSET), train(0)
    is_harmless = graph.cut(matched[0]) <= TOLERATED_CUT * graph.cut(free[0])
    trained, duals = matched if is_harmless else free
    of_labels = at_labels.means / unit + posterior.covariance(at_labels, latent) @ duals
    # Soft labels are no evidence, so the means keep their size.
    factor = _size(latent.means, shares) / _size(trained, shares)
    latent = replace(latent, means=factor * trained)
    return latent, replace(at_labels, means=factor * of_labels)


def _inverse(covariance: Array, noises: Array) -> Array:
    covariance.flat[:: len(noises) + 1] += noises
    factor = lapack.spotrf(covariance.T, lower=True, overwrite_a=True)[0]
    lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    return lower + np.tril(lower, -1).T


def _amplitude(scores: Array, shares: Array, class_shares: Array) -> float:
    """The spread of the scores, relative to that of exact signs.

    The signs' shares lie between the expected and the found, as either may be off.
    """
    found = np.bincount(scores.argmax(axis=1), shares, len(class_shares))
    between = (class_shares + found) / 2
    spread = _size(scores - shares @ scores, shares)
    return spread / float(np.sqrt(4 * (1 - between @ between) + 1e-12))


def _size(scores: Array, shares: Array) -> float:
    return float(np.sqrt(shares @ (scores**2).sum(axis=1))) + 1e-12
