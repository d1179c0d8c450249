"""Cross-validation of the final SVM: a last word on C, and its probabilities."""

import numpy as np

from skadanorm._s3vm.calibration import Calibration, calibrate
from skadanorm._s3vm.spectral.student import MOST_SCORES, Examples, Student

# The evidence is that of a squared loss, so its C can be off for the hinge.
C_MULTIPLIERS = np.array([1, 1 / 40, 1 / 6, 6, 40])
# Another C must raise the held-out log-likelihood by this much: less is chance.
CONVINCING_GAIN = 3.0
MOST_EXAMPLES = 10_000


def tune(
    student: Student, examples: Examples, may_change_C: bool
) -> tuple[float, Calibration]:
    """Return a multiplier for the costs, and the calibration of that SVM's scores."""
    totals = np.bincount(examples.rows.codes, examples.rows.weights)
    n_examples = len(examples.rows)
    most = min(MOST_EXAMPLES, max(MOST_SCORES // len(totals), 10 * len(totals)))
    if n_examples > most:  # spread evenly over the classes' ranks
        ranks = np.linspace(0, n_examples - 1, most).astype(np.int64)
        by_class = np.argsort(examples.rows.codes, kind="stable")
        examples = examples.take(by_class[ranks])
    multipliers = C_MULTIPLIERS if may_change_C else C_MULTIPLIERS[:1]
    tested, all_scores = student.cross_validate(examples, multipliers)
    codes, weights = examples.rows.codes[tested], examples.rows.weights[tested]
    calibrations = [calibrate(scores, codes, weights, totals) for scores in all_scores]
    if len(tested) == 0:
        return 1.0, calibrations[0]
    likelihoods = [
        calibration.log_probabilities(scores)[np.arange(len(codes)), codes]
        @ weights
        / weights.mean()
        for scores, calibration in zip(all_scores, calibrations, strict=True)
    ]
    best = int(np.argmax(likelihoods + CONVINCING_GAIN * (multipliers == 1)))
    return float(multipliers[best]), calibrations[best]
