"""The SVM that follows a posterior at the anchors."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.gp.predictive import Predictive
from skadanorm._s3vm.gp.shares import nudge_towards, shares_of_labels
from skadanorm._s3vm.model.calibration import (
    Calibration,
    Prior,
    class_scores,
    fit_sharpness,
)
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.sketch.cleaning import is_spherical
from skadanorm._s3vm.sketch.prototypes import Prototypes, concatenate
from skadanorm._s3vm.spectral.cross_validation import tune
from skadanorm._s3vm.spectral.problem import Problem
from skadanorm._s3vm.spectral.svm import SVM, Guidance
from skadanorm._s3vm.spectral.width import NARROWEST, choose_width

# The cost of missing a score, for an anchor of average weight: high enough that the SVM
# follows it closely.
GUIDANCE_WEIGHT = 30.0
LARGEST_GUIDED_SCORE = 3.0  # class weights must not drive the scores beyond all margins
# Of a class's logit: too little to turn a clear cluster, should the shares be off.
LARGEST_CORRECTION = 0.75
FEW_ANCHORS = 100  # that many show the shares only roughly, and get half of it


def follow(posterior: Posterior, problem: Problem) -> Expansion:
    """Return the SVM whose scores and probabilities are nearest to the posterior's."""
    basis, settings = posterior.basis, problem.settings
    predictive = Predictive.of(posterior, problem.class_prior)
    tilts = np.log(problem.class_factors * posterior.labels.class_weights)
    tilts /= predictive.separation  # so that clear clusters keep their class
    svm, calibration = _svm(posterior, problem), None
    if problem.is_coarse:
        svm, calibration = tune(svm, may_change_C=settings.C is None)
    on_sphere = not problem.metric.is_learned and is_spherical(basis.anchors)
    guidance = _guidance(posterior, predictive, tilts, on_sphere)
    # The more labels the posterior saw only in clusters, the less it has to say.
    weights = guidance.weights * problem.resolution**2
    solution = svm.train(replace(guidance, weights=weights))

    to_anchors = svm.kernel(basis.anchors.centers, basis.anchors.spreads)
    scores = class_scores(to_anchors @ solution.coef[:-1] + solution.coef[-1])
    if calibration is None:
        probabilities = softmax(predictive.logits + tilts, axis=1)
        sharpness = fit_sharpness(scores, probabilities, basis.shares)
        calibration = Calibration(np.full(len(tilts), sharpness), predictive.floor)
    # The floor is spread evenly, and must not outweigh a class that labels overstate.
    rarity = float(
        (predictive.class_shares / shares_of_labels(posterior.labels.counts)).min()
    )
    calibration = replace(calibration, floor=calibration.floor * rarity)
    reach = predictive.reach[to_anchors[:, : len(problem.unlabeled)].argmax(axis=0)]
    share = predictive.graph_share
    expansion = replace(
        svm.expansion(solution, calibration),
        C_graph=settings.C_graph or share / max(1 - share, 1e-9),
        reach=np.append(reach, np.ones(len(svm.labeled))) if len(reach) else None,
        is_spherical=on_sphere,
    )
    if predictive.offsets is None:
        return expansion
    offsets = predictive.offsets - np.log(posterior.labels.class_weights)
    # Few labels place the boundary roughly; the unlabeled rows show how far off.
    logits = calibration.sharpness.mean() * scores - np.log(problem.class_factors)
    limit = LARGEST_CORRECTION * len(reach) / (len(reach) + FEW_ANCHORS)
    nudges = nudge_towards(
        predictive.class_shares, logits + offsets, basis.shares, 0 * offsets, limit
    )
    return expansion.with_offsets(offsets + nudges)


def _svm(posterior: Posterior, problem: Problem) -> SVM:
    """Choose the kernel and C, and weigh each label by the chance that it is right."""
    metric, noise = problem.metric, posterior.noise / (1 - posterior.noise)
    if posterior.learned:
        profile = posterior.learned.profile
        metric, gamma = profile.metric, profile.gamma
    else:
        nodes, given = problem.labeled_nodes, problem.given_gamma
        gamma, noise_of_clusters = choose_width(nodes, problem.labels, given)
        noise = noise_of_clusters if problem.is_coarse else noise
        # To follow the posterior, kernels must be near the anchors' spacing in width.
        local = posterior.basis.gamma
        wanted = np.clip(gamma, local / NARROWEST, NARROWEST * local)
        gamma = given or float(gamma * (wanted / gamma) ** problem.resolution)
    examples, nodes = problem.examples, posterior.labeled.points
    if not nodes.spreads.any():
        # A label that is as likely wrong as right pulls as much one way as the other.
        weights = nodes.weights * np.maximum(1 - 2 * posterior.left_out.flips, 1e-6)
        examples = replace(nodes.as_rows(), weights=weights)
    return SVM.of(problem, metric, gamma, problem.C_for(noise), examples)


def _guidance(
    posterior: Posterior, predictive: Predictive, tilts: Array, on_sphere: bool
) -> Guidance:
    """Guide at the anchors, and at the labels, whose hinges would else raise bumps.

    Where rows all have one length, an empty one gets the classes' mean probability.
    """
    shares = posterior.basis.shares
    points = concatenate(posterior.basis.anchors, posterior.labeled.points)
    logits = np.vstack([predictive.logits, predictive.logits_at_labels]) + tilts
    weights = GUIDANCE_WEIGHT * np.append(
        len(shares) * shares, posterior.labels.weights
    )
    if on_sphere:
        first = points.take(slice(1))
        empty = Prototypes(0 * first.centers, first.weights, np.zeros(1), first.codes)
        of_empty = np.log(shares @ softmax(logits[: len(shares)], axis=1) + 1e-9)
        points, logits = concatenate(points, empty), np.vstack([logits, of_empty])
        weights = np.append(weights, weights.sum())
    return Guidance(points, _as_margins(logits), weights)


def _as_margins(logits: Array) -> Array:
    """Turn logits into the SVM's scores, which have one column for two classes."""
    n_classes = logits.shape[1]
    scores = logits / Prior.of(n_classes).sharpness
    scores += 2 / n_classes - 1 - scores.mean(axis=1, keepdims=True)
    scores -= np.maximum(scores.max(axis=1, keepdims=True) - LARGEST_GUIDED_SCORE, 0)
    scores = np.maximum(scores, -LARGEST_GUIDED_SCORE)
    return scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2
