"""Test, then train, on streams in time order whose rule changes."""

import numpy as np
from common import batches, fixed
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

from skadanorm import AdaNormLogisticClassifier

SETS = ["elec2", "weather"]
BATCH_SIZES = [1000, 100, 10, 1]
HALF_LIVES = [None, 100, 1000, 10_000]
N_WARM_UP = 1000


def error_ahead(model, X, y, size):
    """Return the error of predicting each batch before learning from it."""
    model.partial_fit(X[:N_WARM_UP], y[:N_WARM_UP], classes=np.unique(y))
    scored, n_wrong = np.arange(N_WARM_UP, len(y)), 0
    for rows in batches(scored, size):
        n_wrong += np.sum(model.predict(X[rows]) != y[rows])
        model.partial_fit(X[rows], y[rows])
    return 100 * n_wrong / len(scored)


def standardized_so_far(X):
    """Scale each block of rows by the moments of those before it."""
    scaler = StandardScaler().fit(X[:N_WARM_UP])
    blocks = [scaler.transform(X[:N_WARM_UP])]
    for block in batches(X[N_WARM_UP:], 100):
        blocks.append(scaler.transform(block))
        scaler.partial_fit(block)
    return np.vstack(blocks)


def table(data):
    for name in data.some(SETS):
        X, y = (part[: data.rows(50_000)] for part in data.load(name))
        runs = {
            f"half_life={life}": (AdaNormLogisticClassifier(half_life=life), X)
            for life in HALF_LIVES
        }
        sgd = SGDClassifier("log_loss", shuffle=False)
        runs["SGDClassifier"] = sgd, standardized_so_far(X)
        for size in data.some(BATCH_SIZES):
            jobs = (
                delayed(error_ahead)(clone(m), Z, y, size) for m, Z in runs.values()
            )
            errors = dict(zip(runs, Parallel(n_jobs=-1)(jobs), strict=True))
            # Where labels come in runs, this rule is hard to beat.
            scored = np.arange(N_WARM_UP, len(y))
            last_known = scored - (scored - N_WARM_UP) % size - 1
            errors["Repeat the last label"] = 100 * np.mean(y[scored] != y[last_known])
            yield {"Set": name, "Rows a batch": size, **fixed(errors)}


def tables(data):
    return {"drift": table(data)}
