"""Short ways to call the solver."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from skadanorm._s3vm import sgd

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
    return sgd.SGDSettings(**{**DEFAULTS, **changes})


def blobs(n_rows=60, n_classes=2, n_labeled=24, spread=1.0, n_features=3):
    """Return X, the true classes, and codes with all but the first labels hidden."""
    centers = 3 * np.eye(n_classes, n_features)
    X, y = make_blobs(n_rows, centers=centers, cluster_std=spread, random_state=0)
    return X, y, np.where(np.arange(n_rows) < n_labeled, y, -1)


def states(X, codes, *, state=None, weights=None, factors=None, seed=0, **changes):
    if state is None:
        state = sgd.start(X.shape[1], codes.max() + 1, seed)
    return sgd.train(
        state,
        X,
        np.arange(X.shape[0]),
        codes.astype(np.int32),
        np.ones(len(codes)) if weights is None else weights,
        np.ones(len(state.class_totals)) if factors is None else factors,
        settings(**changes),
    )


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
