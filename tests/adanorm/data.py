"""Small problems for the tests."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from skadanorm import AdaNormLogisticClassifier

# The steps on the rows as they are, with nothing chosen for the user.
PLAIN = {"alpha": 0.0, "standardize": False}


def plain(**params):
    return AdaNormLogisticClassifier(**PLAIN | {"random_state": 0} | params)


def noisy(n_rows, n_features=6, n_classes=2, density=1.0, seed=0):
    """Rows whose labels follow a softmax model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X *= rng.random(X.shape) < density
    scores = X @ rng.normal(size=(n_features, n_classes))
    return X, (2 * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(1)


def separable(n_rows=60, n_features=4, gap=0.3, seed=0):
    """Two classes with an empty band around a hyperplane through the origin."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4 * n_rows, n_features)) * np.linspace(1, 3, n_features)
    side = X.sum(axis=1) / np.sqrt(n_features)
    kept = np.flatnonzero(abs(side) > gap)[:n_rows]
    return X[kept], (side[kept] > 0).astype(int)


def documents(n_rows, width, n_classes=3, n_words=5000, topical=0.4, seed=0):
    """Hashed texts of 30 words by Zipf's law. A share of the words tells the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    words = (n_words ** rng.random((n_rows, 30))).astype(int)
    own = words * n_classes + y[:, np.newaxis] + n_words
    words = np.where(rng.random(words.shape) < topical, own, words)
    columns = rng.integers(width, size=n_words * (n_classes + 1))[words.ravel()]
    parts = np.ones(words.size), columns, 30 * np.arange(n_rows + 1)
    X = sp.csr_matrix(parts, (n_rows, width))
    X.sum_duplicates()
    return normalize(X), y


def stream(X, y, cut, weights=None, **params):
    """Return a new model that has learned the rows in batches of `cut`."""
    model, classes = AdaNormLogisticClassifier(random_state=0, **params), np.unique(y)
    for start in range(0, len(y), cut):
        part = slice(start, start + cut)
        weight = None if weights is None else weights[part]
        model.partial_fit(X[part], y[part], classes, weight)
    return model


def parameters(model):
    return np.column_stack([model.coef_, model.intercept_])
