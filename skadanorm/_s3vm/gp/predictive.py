"""From a posterior to the probabilities that an SVM is to follow."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp import self_training
from skadanorm._s3vm.gp.posterior import Latent, Posterior
from skadanorm._s3vm.gp.shares import match_shares, selection_offsets, shares_of_labels
from skadanorm._s3vm.model.calibration import Calibration, calibrate
from skadanorm._s3vm.sketch.junk import capped_weights
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate

SOFT_SLOPE = 6.0  # of the soft labels by which the classes are whitened
# The kernel of separate clusters gets these odds if its classes then cut this many
# times fewer edges. Smaller gains are common on graphs that mean nothing.
GAP_ODDS, CLEAR_GAP = 1e3, 2.0
GAP_SHIFT = 0.003  # so small that the kernel is nearly constant on each cluster
GAP_LABELS = 50  # more can choose that kernel by themselves
GAP_MISSES = 2  # more left-out errors show that the classes lie across the clusters
# Scores shrink where the variance is over this multiple of the labels' upper quartile.
USUAL_VARIANCE = 1.25
# Of a class's logit: too little to turn a clear cluster, should given shares be off.
LARGEST_CORRECTION = 0.75
SAMPLED_ROWS = 3000  # enough to show a class of 1%


@dataclass(frozen=True)
class Targets:
    """The classes' logits at some points, and what goes with them."""

    points: Prototypes  # with weights of about 1
    logits: Array
    floor: float  # the share of the probability that label noise takes
    reach: Array  # how far labels speak for each point, from 0 to 1


def predictive(
    first: Posterior, class_prior: str | Array, rows: Rows | None = None
) -> tuple[Targets, Array, float]:
    """Return targets at the anchors and labels, for rows drawn as the labels were.

    Also return the class shares that turn them into those of the anchors' rows by
    Bayes' rule, and the final posterior's `C_graph`. The `rows` are those that the
    anchors stand for, if they are at hand.
    """
    first = _with_gap(first)
    basis, labels, scores = first.basis, first.labels, first.at_anchors.scores
    calibration = _calibrate(first)
    slopes, offsets = calibration.slopes, np.zeros(scores.shape[1])
    if not isinstance(class_prior, str):
        shares = class_prior / class_prior.sum()
        offsets = np.log(shares / labels.counts)
    elif class_prior == "estimate":
        left_out = slopes * first.fit.left_out
        of_rows, weights = _sampled(first, rows)
        offsets = selection_offsets(left_out, labels, slopes * of_rows, weights)
        shares = weights @ softmax(slopes * of_rows + offsets, axis=1) + 1e-9
    else:
        shares = shares_of_labels(labels.counts)

    # The new graph has seen every label, so its left-out scores would flatter it.
    second, (latent, at_labels) = first, (first.at_anchors, first.at_labels)
    if basis.graph is not None:
        soft = softmax(SOFT_SLOPE * latent.means, axis=1)
        second = first.with_term(basis.discriminant_term(soft))
        latent, at_labels = self_training.self_train(second, shares)
    familiar = _familiarities(second, latent)
    logits = slopes * latent.scores * familiar[:, np.newaxis] ** 2
    if basis.graph is not None:  # few labels place a boundary only roughly
        fitted = logits + offsets, basis.shares, 0 * offsets
        offsets += match_shares(shares, *fitted, LARGEST_CORRECTION)

    points = concatenate(basis.anchors, labels.points)
    weights = np.append(len(basis.shares) * basis.shares, labels.weights)
    targets = Targets(
        Prototypes(points.centers, weights, points.spreads, points.codes),
        np.vstack([logits, slopes * at_labels.scores]),
        calibration.floor,
        np.append(latent.explained * familiar, np.ones(len(labels))),
    )
    return targets, softmax(np.log(labels.counts) + offsets), second.C_graph


def _sampled(posterior: Posterior, rows: Rows | None) -> tuple[Array, Array]:
    """Return scores that are spread as the unlabeled rows' are, and their shares.

    The anchors are a last resort: as means, they look less certain than their rows.
    """
    anchors = posterior.basis.anchors
    if rows is None or not anchors.spreads.any():
        return posterior.at_anchors.scores, posterior.basis.shares
    some = np.random.default_rng(0).permutation(len(rows))[:SAMPLED_ROWS]
    points = rows.take(np.sort(some)).as_prototypes(sp.issparse(anchors.centers))
    weights = capped_weights(points.weights)
    return posterior.at(posterior.basis.place(points)).scores, weights / weights.sum()


def _with_gap(posterior: Posterior) -> Posterior:
    """Trust separate clusters, if they leave a far smaller cut and miss few labels.

    That is how one label of each class can be enough.
    """
    basis, labels = posterior.basis, posterior.labels
    if basis.graph is None or len(labels) > GAP_LABELS:
        return posterior
    trial = posterior.with_term(basis.graph_term(GAP_SHIFT, GAP_ODDS))
    cuts = [basis.graph.cut(each.at_anchors.means) for each in (posterior, trial)]
    misses = [
        (each.fit.left_out.argmax(axis=1) != labels.codes)
        @ labels.has_peers.astype(int)
        for each in (posterior, trial)
    ]
    is_clear = cuts[0] > CLEAR_GAP * cuts[1]
    return trial if is_clear and misses[1] <= min(misses[0], GAP_MISSES) else posterior


def _calibrate(posterior: Posterior) -> Calibration:
    """Fit a softmax to the left-out labels."""
    labels = posterior.labels
    weights = (labels.weights * labels.has_peers)[:, np.newaxis]
    targets = weights * np.eye(len(labels.counts))[labels.codes]
    return calibrate(posterior.fit.left_out, targets, _first_slope(posterior))


def _first_slope(posterior: Posterior) -> float:
    """Return the slope nearest to the probit, or more if the classes cut few edges.

    A label or two of each class leave little to fit, and then this guess counts.
    """
    labels, graph = posterior.labels, posterior.basis.graph
    scores, n_classes = posterior.at_anchors.scores, len(labels.counts)
    slope = 1 + np.log(n_classes) / 4
    # Far more errors than edges cut, since whole clusters can be wrong.
    if graph is not None and (error := np.sqrt(graph.cut(scores))) < 0.5:
        log_odds = np.log((1 / error - 1) * (n_classes - 1))
        slope = max(slope, log_odds / (np.median(np.ptp(scores, axis=1)) + 1e-3))
    return float(slope)


def _familiarities(posterior: Posterior, latent: Latent) -> Array:
    """Return the usual variance at a left-out label over each anchor's, up to 1.

    Self-training and calibration take each row to be of a class that has labels, and
    would give a cluster that no label reaches to some class as firmly as any other.
    """
    codes, left_out = posterior.labels.codes, posterior.fit.cavity_variances
    # A scattered class has more variance everywhere, and is no stranger for that.
    of_classes = np.bincount(codes, left_out) / np.bincount(codes)
    usual = USUAL_VARIANCE * np.maximum(np.quantile(left_out, 0.75), of_classes) + 1e-6
    return 1 / np.maximum(latent.variances / usual[latent.means.argmax(axis=1)], 1)
