"""An opinion as targets for the final SVM, and the calibration of its scores."""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.model.calibration import Calibration, Prior, calibrate, separation
from skadanorm._s3vm.sketch.spacing import capped_weights
from skadanorm._s3vm.spectral.opinion import Opinion
from skadanorm._s3vm.spectral.problem import Problem
from skadanorm._s3vm.spectral.svm import Guidance

# The cost of missing a score, for a prototype of average weight: high enough that the
# SVM follows it closely.
GUIDANCE_WEIGHT = 30.0
LARGEST_GUIDED_SCORE = 3.0  # class weights must not drive the scores beyond all margins


def guidance_weight(problem: Problem) -> float:
    """The more labels the posterior saw only in clusters, the less it has to say."""
    return GUIDANCE_WEIGHT * problem.resolution**2


def guide(problem: Problem, opinion: Opinion) -> Guidance:
    """Return the SVM's targets."""
    costs = capped_weights(opinion.points.weights)
    scores = _as_margins(opinion.scores + _shifts(problem, opinion), problem.n_classes)
    costs = guidance_weight(problem) * costs / costs.mean()
    return Guidance(opinion.points, scores, costs)


def calibrate_by_opinion(problem: Problem, opinion: Opinion) -> Calibration:
    """Return the calibration of an SVM that follows the opinion."""
    targets, tilts = problem.targets, _tilts(problem)
    return calibrate(
        opinion.held_out_scores + _shifts(problem, opinion),
        targets.codes,
        targets.held_out_weights * tilts[targets.codes],
        targets.counts * tilts,
        prior=_expected(opinion),
    )


def _tilts(problem: Problem) -> Array:
    return problem.class_factors * problem.targets.class_weights


def _shifts(problem: Problem, opinion: Opinion) -> Array:
    """Return the offsets by which class weights multiply the odds."""
    codes, weights = problem.targets.codes, problem.targets.held_out_weights
    slope = separation(opinion.held_out_scores, codes, weights)
    shifts = np.log(_tilts(problem)) / slope
    return shifts - shifts.mean()


def _expected(opinion: Opinion) -> Prior:
    """Expect sharp probabilities of classes that the graph shows to lie apart.

    With a label or two a class, little can be held out to show that.
    """
    n_classes = opinion.scores.shape[1]
    usual = Prior.of(n_classes)
    error = np.sqrt(opinion.cut)  # far more than the cut, as whole parts can be wrong
    if error >= 0.5:
        return usual
    gap = np.median(np.ptp(opinion.scores, axis=1)) + 1e-3
    sharpness = np.log((1 / error - 1) * (n_classes - 1)) / gap
    return Prior(max(float(sharpness), usual.sharpness))


def _as_margins(scores: Array, n_classes: int) -> Array:
    """Turn centred signs into the SVM's, which has one column for two classes."""
    scores = scores + 2 / n_classes - 1
    scores -= np.maximum(scores.max(axis=1, keepdims=True) - LARGEST_GUIDED_SCORE, 0)
    scores = np.maximum(scores, -LARGEST_GUIDED_SCORE)
    return scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2
