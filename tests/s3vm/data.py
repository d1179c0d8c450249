import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs
from sklearn.preprocessing import normalize

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm.sketch.prototypes import Prototypes


def small(**params):
    """The default solver and the Euclidean metric, on budgets that make a fit quick."""
    defaults = {"budget_labeled": 100, "budget_unlabeled": 200, "random_state": 0}
    return BudgetedS3VMClassifier(**{"metric": "euclidean", **defaults, **params})


def points(X, codes=0, weights=1.0):
    zeros = np.zeros(X.shape[0])
    return Prototypes(X, zeros + weights, zeros, (zeros + codes).astype(np.int32))


def keep_labels(y, per_class, seed=0):
    rng = np.random.default_rng(seed)
    hidden = np.full(len(y), -1)
    for label in np.unique(y):
        hidden[rng.choice(np.flatnonzero(y == label), per_class, replace=False)] = label
    return hidden


def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def blobs(n_rows=600, n_classes=3, spread=1.0):
    centers = 6 * np.eye(n_classes, max(n_classes, 4))
    return make_blobs(n_rows, centers=centers, cluster_std=spread, random_state=0)


def documents(n_rows=600, n_words=20_000, length=40):
    """Word counts of two topics, each of which favours a small vocabulary."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    topical = rng.integers(150, size=(n_rows, length)) + 150 * y[:, np.newaxis]
    common = rng.integers(n_words, size=(n_rows, length))
    words = np.where(rng.random(common.shape) < 0.25, topical, common)
    rows = np.arange(n_rows).repeat(length)
    counts = sp.csr_matrix(
        (np.ones(words.size), (rows, words.ravel())), (n_rows, n_words)
    )
    return normalize(counts), y
