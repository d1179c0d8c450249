"""The SVM's probabilities, from examples that it was trained without."""

from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.calibration import Calibration, calibrate
from skadanorm._s3vm.spectral.regression import deal
from skadanorm._s3vm.spectral.svm import SVM

N_FOLDS = 5
MOST_EXAMPLES = 10_000
MOST_SCORES = 100_000  # examples times classes times folds: bounds the cost
ENOUGH_HELD_OUT = 1000  # to calibrate on; further folds are skipped


def calibrate_by_folds(svm: SVM) -> Calibration:
    """Calibrate the SVM without its guidance, through which labels would leak."""
    examples = svm.examples
    totals = np.bincount(examples.codes, examples.weights)
    most = min(MOST_EXAMPLES, max(MOST_SCORES // len(totals), 10 * len(totals)))
    if len(examples) > most:  # spread evenly over the classes' ranks
        ranks = np.linspace(0, len(examples) - 1, most).astype(np.int64)
        examples = examples.take(np.argsort(examples.codes, kind="stable")[ranks])
        svm = replace(svm, examples=examples)
    tested, scores = cross_validate(svm)
    return calibrate(scores, examples.codes[tested], examples.weights[tested], totals)


def cross_validate(svm: SVM) -> tuple[Array, Array]:
    """Return the positions of held-out examples, and their scores."""
    codes = svm.examples.codes
    held_out = folds(codes)[:, : max(MOST_SCORES // (len(codes) * svm.n_classes), 1)]
    tested, fold = np.nonzero(held_out)
    return tested, svm.scores_without(held_out)[tested, fold]


def folds(codes: Array) -> Array:
    """Flag the rows of stratified folds. A class's only row is never held out."""
    fold = deal(codes, N_FOLDS)
    fold[np.bincount(codes)[codes] == 1] = -1
    n_needed = -(-ENOUGH_HELD_OUT * N_FOLDS // len(codes))
    return fold[:, np.newaxis] == np.arange(min(N_FOLDS, n_needed))
