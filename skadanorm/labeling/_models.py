"""Fitted classifiers, as a pool reads them and hands them out."""

import copy

import numpy as np
from sklearn.utils import gen_batches

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier

BLOCK_ROWS = 10_000  # bounds the copy that is taken of a memory map


def probabilities(estimator: BudgetedS3VMClassifier, X: Matrix, rows: Array) -> Array:
    """Return `predict_proba` of these rows of a pool's matrix."""
    if hasattr(estimator, "feature_names_in_"):  # which the matrix no longer has
        estimator = copy.copy(estimator)
        del estimator.feature_names_in_
    result = np.empty((len(rows), len(estimator.classes_)))
    for block in gen_batches(len(rows), BLOCK_ROWS):
        result[block] = estimator.predict_proba(X[rows[block]])
    return result
