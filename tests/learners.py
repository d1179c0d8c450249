"""Both estimators, small enough to fit in milliseconds, and data to try them on."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier


def adanorm(**params):
    defaults = {"max_iter": 5, "tol": None, "random_state": 0}
    return AdaNormLogisticClassifier(**defaults | params)


def spectral(**params):
    defaults = {"budget_labeled": 20, "budget_unlabeled": 20, "random_state": 0}
    return BudgetedS3VMClassifier(**defaults | params)


def sgd(**params):
    return spectral(**{"solver": "sgd", "max_iter": 200} | params)


every_learner = pytest.mark.parametrize("make", [adanorm, spectral, sgd])
both_solvers = pytest.mark.parametrize("make", [spectral, sgd])


def blobs(n_rows=60, n_classes=3, seed=0):
    """Return well separated classes, in turn, with some zeros among the features."""
    centers = 4 * np.eye(4)[:n_classes]
    y = np.arange(n_rows) % n_classes
    X = centers[y] + make_blobs(n_rows, centers=[[0] * 4], random_state=seed)[0] * 0.7
    return np.where(np.abs(X) < 0.3, 0, X), y


def task(make, n_rows=60, n_classes=3, seed=0):
    """Return blobs, with half of the labels hidden if the learner can use that."""
    X, y = blobs(n_rows, n_classes, seed)
    if make is not adanorm:
        y[np.arange(n_rows) // n_classes % 2 == 1] = -1
    return X, y


def stream(model, X, y, size=20, sample_weight=None):
    """Feed the rows to `partial_fit` in batches."""
    for start in range(0, len(y), size):
        part = slice(start, start + size)
        weights = None if sample_weight is None else sample_weight[part]
        classes = None if hasattr(model, "classes_") else np.unique(y)
        model.partial_fit(X[part], y[part], classes, weights)
    return model


def assert_same_scores(first, second, X, atol=1e-7):
    assert_allclose(
        first.decision_function(X), second.decision_function(X), rtol=0, atol=atol
    )


def snapshot(model):
    """Return bytes that change whenever anything in the model does."""
    return pickle.dumps(model)
