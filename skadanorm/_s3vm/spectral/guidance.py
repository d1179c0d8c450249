"""The teacher's lesson as targets for the final SVM."""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.calibration import Calibration, calibrate
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import capped_weights
from skadanorm._s3vm.spectral.student import Guidance
from skadanorm._s3vm.spectral.teacher import Lesson

# The cost of missing the teacher's score, for a cluster of average weight: high enough
# that the SVM follows it closely.
GUIDANCE_WEIGHT = 30.0
LARGEST_GUIDED_SCORE = 3.0  # class weights must not drive the scores beyond all margins


def guidance_weight(detail: float) -> float:
    """`detail` is the number of labeled nodes over the number of labels."""
    return GUIDANCE_WEIGHT * detail**2


def guide(
    lesson: Lesson,
    unlabeled: Prototypes,
    nodes: Prototypes,
    factors: Array,
    detail: float,
) -> tuple[Guidance, Calibration]:
    """Turn the lesson into targets for the SVM, and calibrate its scores."""
    n_classes = len(factors)
    # Left out, a class's only label cannot be predicted, and says nothing.
    weights = nodes.weights * (np.bincount(nodes.codes)[nodes.codes] > 1)
    totals = np.bincount(nodes.codes, nodes.weights)
    scores, left_out = lesson.unlabeled_scores, lesson.left_out_scores
    calibration = calibrate(left_out, nodes.codes, weights, totals)
    if np.ptp(factors) > 0:
        # Class weights multiply the odds, as in Bayes' rule.
        shifts = np.log(factors) / calibration.sharpness.mean()
        shifts -= shifts.mean()
        scores, left_out = scores + shifts, left_out + shifts
        calibration = calibrate(
            left_out, nodes.codes, weights * factors[nodes.codes], totals * factors
        )
    scores = scores + 2 / n_classes - 1  # from centred signs to the SVM's
    scores -= np.maximum(scores.max(axis=1, keepdims=True) - LARGEST_GUIDED_SCORE, 0)
    scores = np.maximum(scores, -LARGEST_GUIDED_SCORE)
    unlabeled_weights = capped_weights(unlabeled.weights)
    return Guidance(
        scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2,
        guidance_weight(detail) * unlabeled_weights / unlabeled_weights.mean(),
    ), calibration
