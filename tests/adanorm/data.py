"""Small problems for the tests."""

import numpy as np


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


def parameters(model):
    return np.column_stack([model.coef_, model.intercept_])
