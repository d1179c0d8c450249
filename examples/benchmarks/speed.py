"""The time of a fit, checks of the input included, beside peers and reading X."""

import numpy as np
import scipy.sparse as sp
from common import figure, seconds
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from skadanorm import AdaNormLogisticClassifier

DENSE = [  # rows, features, type, classes
    (100_000, 100, "float32", 2),
    (100_000, 100, "float64", 2),
    (20_000, 784, "float32", 2),
    (20_000, 784, "float64", 2),
    (20_000, 784, "float32", 10),
]
REAL = ["cod_rna", "a9a", "covtype_15k", "letter", "phishing", "shuttle", "mnist"]
PLAIN = {"alpha": 0.0, "standardize": False}  # nothing is chosen, as in the peers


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


def reading_time(X, n_epochs):
    """Return the seconds that BLAS takes to read X's values in order, once an epoch."""
    values = X.data if sp.issparse(X) else X
    return n_epochs * seconds(np.vdot, values, values, repeat=5)


def race(title, train, X, n_classes, rng):
    y = noisy_labels(X, n_classes, rng)
    epochs = {"max_iter": 5, "tol": None, "random_state": 0}
    ours, plain = (
        seconds(train, AdaNormLogisticClassifier(**epochs, **params), X, y, repeat=5)
        for params in ({}, PLAIN)
    )
    peer = seconds(
        train, SGDClassifier("log_loss", n_jobs=-1, **epochs), X, y, repeat=5
    )
    return {
        "Task": title,
        "Rows": f"{X.shape[0]:,}",
        "Features": f"{X.shape[1]:,}",
        "AdaNorm (ms)": figure(1000 * ours),
        "Both choices off (ms)": figure(1000 * plain),
        "SGDClassifier (ms)": figure(1000 * peer),
        "Times faster": f"{peer / ours:.1f}",
        "Reading X (ms)": figure(1000 * reading_time(X, 5)) if train is fit else "",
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


def time_to_accuracy(data):
    """Default fits on real rows, beside the quicker of LogisticRegression's solvers."""
    for name in data.some(REAL):
        X, y, X_test, y_test = data.split(name, 40_000, raw=True)
        if sp.issparse(X):
            X, X_test = X.toarray(), X_test.toarray()
        peers = [LogisticRegression()]
        if name == "mnist":  # pixels share a unit; its Hessian is too large for Newton
            X, X_test = np.float32(X / 255), np.float32(X_test / 255)
        else:
            X, X_test = map(StandardScaler().fit(X).transform, (X, X_test))
            peers.append(LogisticRegression(solver="newton-cholesky"))
        model = AdaNormLogisticClassifier(random_state=0)
        ours = seconds(fit, model, X, y, repeat=3)
        plain = AdaNormLogisticClassifier(random_state=0, **PLAIN)
        peer = min(seconds(fit, each, X, y, repeat=3) for each in peers)
        own_loss, peer_loss = (
            log_loss(y_test, each.predict_proba(X_test), labels=each.classes_)
            for each in (model, peers[0])
        )
        yield {
            "Data": name,
            "Epochs": model.n_iter_,
            "AdaNorm (ms)": figure(1000 * ours),
            "Both choices off (ms)": figure(1000 * seconds(fit, plain, X, y, repeat=3)),
            "Reading X (ms)": figure(1000 * reading_time(X, model.n_iter_)),
            "LogisticRegression (ms)": figure(1000 * peer),
            "Times faster": f"{peer / ours:.1f}",
            "Log-loss": f"{own_loss:.3f}",
            "LogisticRegression's": f"{peer_loss:.3f}",
        }


def tables(data):
    return {"speed": table(data), "time_to_accuracy": time_to_accuracy(data)}
