"""Short ways to call the solver."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.sgd import state as sgd
from skadanorm._s3vm.sgd.solver import train
from skadanorm._s3vm.sketch.prototypes import Rows

DEFAULTS = {
    "C": None,
    "C_graph": None,
    "gamma": 0.5,
    "budget_labeled": 1000,
    "budget_unlabeled": 1000,
    "maintenance": "projection",
    "graph": "knn",
    "n_neighbors": 5,
    "max_iter": None,
}


def settings(**changes):
    checked = read_settings(BudgetedS3VMClassifier(solver="sgd"))
    return replace(checked, **DEFAULTS | changes)


def blobs(n_rows=60, n_classes=2, n_labeled=24, spread=1.0, n_features=3):
    """Return X, the true classes, and codes with all but the first labels hidden."""
    centers = 3 * np.eye(n_classes, n_features)
    X, y = make_blobs(n_rows, centers=centers, cluster_std=spread, random_state=0)
    return X, y, np.where(np.arange(n_rows) < n_labeled, y, -1)


def states(X, codes, *, state=None, weights=None, factors=None, seed=0, **changes):
    if state is None:
        state = sgd.start(X.shape[1], codes.max() + 1, seed)
    weights = np.ones(len(codes)) if weights is None else weights
    factors = np.ones(len(state.class_totals)) if factors is None else factors
    rows = Rows(X, np.arange(X.shape[0]), codes.astype(np.int32), weights)
    chosen = settings(**changes)
    return train(state, rows, factors, chosen, chosen.gamma)


def fit(X, codes, **arguments):
    *_, last = states(X, codes, **arguments)
    return last


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def rbf(A, B, gamma):
    return np.exp(-gamma * cdist(dense(A), dense(B), "sqeuclidean"))


def scores(state, X):
    vectors, coef = sgd.expansion(state)
    return rbf(X, vectors, state.gamma) @ coef.T


def accuracy(state, X, y):
    values = scores(state, X)
    predicted = values[:, 0] > 0 if values.shape[1] == 1 else values.argmax(axis=1)
    return np.mean(predicted == y)
