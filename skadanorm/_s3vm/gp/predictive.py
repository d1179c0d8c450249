"""What a posterior says, refined and calibrated, for an SVM to follow."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import Latent, Posterior
from skadanorm._s3vm.gp.second_look import look_again
from skadanorm._s3vm.gp.self_training import self_train
from skadanorm._s3vm.gp.shares import selection_offsets, shares_of_labels
from skadanorm._s3vm.model.calibration import (
    Calibration,
    Prior,
    calibrate,
    fit_sharpness,
)

USUAL_VARIANCE = 0.75  # the quantile of the left-out labels' variances
# Shrinking moves boundaries too, so it starts only at this multiple of that.
TOLERANCE = 1.25


@dataclass(frozen=True)
class Predictive:
    """The classes' logits, for rows that are drawn as the labels were."""

    logits: Array  # at the anchors
    logits_at_labels: Array
    separation: float  # how many times clear classes' log-odds exceed the logits
    floor: float  # the share of the probability that stray labels take
    reach: Array  # the share of each anchor's variance that the labels explain
    graph_share: float
    class_shares: Array  # of the pool
    offsets: Array | None  # that move the logits to those shares, by Bayes' rule

    @classmethod
    def of(cls, first: Posterior, class_prior: str | Array) -> "Predictive":
        """Calibrate on left-out labels, find the shares, look again, and self-train."""
        anchors, basis = first.at_anchors, first.basis
        sharpness = fit_sharpness(anchors.scores, anchors.probabilities, basis.shares)
        class_shares, offsets = _shares(
            first, _calibrate(first, sharpness), class_prior
        )
        second = look_again(first)
        latent, at_labels = self_train(second, class_shares)
        familiar = _familiarities(second, latent)
        scores = latent.scores * familiar[:, np.newaxis] ** 2
        if basis.graph is not None:
            sharpness = max(
                sharpness, _sharpness_of_cut(scores, basis.graph.cut(scores))
            )
        calibration = _calibrate(first, sharpness)
        return cls(
            calibration.sharpness * scores,
            calibration.sharpness * at_labels.scores,
            _separation(calibration.sharpness * first.left_out.scores, first.labels),
            calibration.floor,
            (1 - latent.variances / latent.prior_variances) * familiar,
            second.graph_share,
            class_shares,
            offsets,
        )


def _calibrate(posterior: Posterior, expected_sharpness: float) -> Calibration:
    """Fit the softmax of the scores to the left-out labels."""
    labels = posterior.labels
    return calibrate(
        posterior.left_out.scores,
        labels.codes,
        labels.weights * labels.has_peers,
        np.ones(labels.n_classes),  # the intercept already tells a rare class
        prior=Prior(expected_sharpness),
    )


def _familiarities(posterior: Posterior, latent: Latent) -> Array:
    """Return the usual variance of left-out labels over each anchor's, up to 1.

    Self-training and calibration take each row to be of a class that has labels, and
    would give a cluster that no label reaches to some class as firmly as any other.
    """
    labels, left_out = posterior.labels, posterior.left_out.variances
    # A scattered class has more variance everywhere, and is no stranger for that.
    of_classes = np.bincount(labels.codes, left_out) / labels.counts
    usual = (
        TOLERANCE * np.maximum(np.quantile(left_out, USUAL_VARIANCE), of_classes) + 1e-6
    )
    return 1 / np.maximum(latent.variances / usual[latent.means.argmax(axis=1)], 1)


def _sharpness_of_cut(scores: Array, cut: float) -> float:
    """Expect few errors of classes that the graph shows to lie apart.

    With a label or two a class, little can be left out to show that.
    """
    error = np.sqrt(cut)  # far more than the cut, as whole parts can be wrong
    if error >= 0.5:
        return 0.0
    odds = (1 / error - 1) * (scores.shape[1] - 1)
    return float(np.log(odds) / (np.median(np.ptp(scores, axis=1)) + 1e-3))


def _separation(logits: Array, labels: Labels) -> float:
    """Return the log-odds for each unit of left-out logits, were those Gaussian.

    Unlike a fitted sharpness, it sees how far apart classes are that never overlap.
    """
    along = (logits * labels.directions).sum(axis=1)[labels.has_peers]
    if len(along) == 0:
        return 1.0
    return float(max(along.mean() / (labels.own_part**2 * along.var() + 1), 1))


def _shares(
    posterior: Posterior, calibration: Calibration, class_prior: str | Array
) -> tuple[Array, Array | None]:
    labels, shares = posterior.labels, posterior.basis.shares
    if not isinstance(class_prior, str):
        wanted = class_prior / class_prior.sum()
        return wanted, np.log(wanted * len(labels) / labels.counts)
    if class_prior == "labels":
        return shares_of_labels(labels.counts), None
    logits = calibration.sharpness * posterior.at_anchors.scores
    left_out = calibration.sharpness * posterior.left_out.scores
    offsets = selection_offsets(left_out, labels, logits, shares)
    return shares @ softmax(logits + offsets, axis=1) + 1e-9, offsets
