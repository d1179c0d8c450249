"""The time of five epochs, checks of the input included, beside SGDClassifier."""

import numpy as np
import scipy.sparse as sp
from common import figure, seconds
from sklearn.linear_model import SGDClassifier

from skadanorm import AdaNormLogisticClassifier

DENSE = [  # rows, features, type, classes
    (100_000, 100, "float32", 2),
    (100_000, 100, "float64", 2),
    (20_000, 784, "float32", 2),
    (20_000, 784, "float64", 2),
    (20_000, 784, "float32", 10),
]


def noisy_labels(X, n_classes, rng):
    """Draw labels from a softmax model."""
    logits = X @ rng.standard_normal((X.shape[1], n_classes))
    return (logits / logits.std() + rng.gumbel(size=logits.shape)).argmax(axis=1)


def fit(model, X, y):
    model.fit(X, y)


def row_by_row(model, X, y):
    model.partial_fit(X[:1], y[:1], classes=[0, 1])
    for i in range(1, len(y)):
        model.partial_fit(X[i : i + 1], y[i : i + 1])


def race(title, train, X, n_classes, rng):
    y = noisy_labels(X, n_classes, rng)
    epochs = {"max_iter": 5, "tol": None, "random_state": 0}
    ours = seconds(train, AdaNormLogisticClassifier(**epochs), X, y, repeat=5)
    peer = seconds(
        train, SGDClassifier("log_loss", n_jobs=-1, **epochs), X, y, repeat=5
    )
    return {
        "Task": title,
        "Rows": f"{X.shape[0]:,}",
        "Features": f"{X.shape[1]:,}",
        "AdaNorm (ms)": figure(1000 * ours),
        "SGDClassifier (ms)": figure(1000 * peer),
        "Times faster": f"{peer / ours:.1f}",
    }


def table(data):
    rng = np.random.default_rng(0)
    for n_rows, n_features, dtype, n_classes in data.some(DENSE):
        X = rng.standard_normal((data.rows(n_rows), n_features), dtype)
        yield race(f"{dtype}, {n_classes} classes", fit, X, n_classes, rng)
    X = sp.random(data.rows(100_000), 10**6, 50 / 10**6, "csr", random_state=rng)
    yield race("sparse, 50 nonzeros a row", fit, X, 2, rng)
    X = rng.standard_normal((data.rows(1000), 20))
    yield race("partial_fit, one row a call, one pass", row_by_row, X, 2, rng)


def tables(data):
    return {"speed": table(data)}
