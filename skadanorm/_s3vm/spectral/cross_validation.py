"""Cross-validation of the final SVM: a last word on C, and its probabilities."""

from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import deal
from skadanorm._s3vm.model.calibration import Calibration, calibrate
from skadanorm._s3vm.spectral.problem import N_FOLDS
from skadanorm._s3vm.spectral.svm import SVM

# The evidence saw clusters, which are cleaner than rows, so its C can be off.
C_MULTIPLIERS = np.array([1, 1 / 8, 8])
# Another C must raise the held-out log-likelihood by this much: less is chance.
CONVINCING_GAIN = 3.0
MOST_EXAMPLES = 10_000
MOST_SCORES = 100_000  # examples times classes times folds: bounds cross-validation
ENOUGH_HELD_OUT = 1000  # to choose and calibrate on; further folds are skipped


def tune(svm: SVM, may_change_C: bool) -> tuple[SVM, Calibration]:
    """Return the SVM with the best C, and the calibration of its scores."""
    examples, sample = svm.examples, svm
    totals = np.bincount(examples.codes, examples.weights)
    most = min(MOST_EXAMPLES, max(MOST_SCORES // len(totals), 10 * len(totals)))
    if len(examples) > most:  # spread evenly over the classes' ranks
        ranks = np.linspace(0, len(examples) - 1, most).astype(np.int64)
        examples = examples.take(np.argsort(examples.codes, kind="stable")[ranks])
        sample = replace(svm, examples=examples)
    multipliers = C_MULTIPLIERS if may_change_C else C_MULTIPLIERS[:1]
    tested, all_scores = cross_validate(sample, multipliers)
    codes, weights = examples.codes[tested], examples.weights[tested]
    calibrations = [calibrate(scores, codes, weights, totals) for scores in all_scores]
    if len(tested) == 0:
        return svm, calibrations[0]
    likelihoods = [
        calibration.log_probabilities(scores)[np.arange(len(codes)), codes]
        @ weights
        / weights.mean()
        for scores, calibration in zip(all_scores, calibrations, strict=True)
    ]
    best = int(np.argmax(likelihoods + CONVINCING_GAIN * (multipliers == 1)))
    return svm.times(float(multipliers[best])), calibrations[best]


def cross_validate(svm: SVM, multipliers: Array) -> tuple[Array, Array]:
    """Return the positions of held-out examples, and their scores.

    The scores are shaped (multipliers of the costs, examples, outputs).
    """
    codes = svm.examples.codes
    held_out = folds(codes)[:, : max(MOST_SCORES // (len(codes) * svm.n_classes), 1)]
    scores = svm.scores_of_many(np.kron(multipliers, ~held_out))
    scores = scores.reshape(len(codes), len(multipliers), held_out.shape[1], -1)
    tested, fold = np.nonzero(held_out)
    return tested, scores[tested, :, fold].swapaxes(0, 1)


def folds(codes: Array) -> Array:
    """Flag the rows of stratified folds. A class's only row is never held out."""
    fold = deal(codes, N_FOLDS)
    fold[np.bincount(codes)[codes] == 1] = -1
    n_needed = -(-ENOUGH_HELD_OUT * N_FOLDS // len(codes))
    return fold[:, np.newaxis] == np.arange(min(N_FOLDS, n_needed))
