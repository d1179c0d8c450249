"""Hashed text: one pass beside Vowpal Wabbit, and the lasso beside SGDClassifier."""

from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
from common import TERM_COUNTS, error, figure, megabytes, seconds
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize

from skadanorm import AdaNormLogisticClassifier

BATCH = 32
MOST_WEIGHTS = 2000


def hashed_split(data, name, bits):
    """Return what HashingVectorizer would give, with sublinear counts and no idf."""
    X, y = data.sample(name, 20_000)
    columns = np.random.default_rng(0).integers(
        2**bits, size=X.shape[1], dtype=np.int32
    )
    X = sp.csr_matrix((X.data, columns[X.indices], X.indptr), (len(y), 2**bits))
    X.sum_duplicates()
    X.data = 1 + np.log(X.data)
    X, n_train = normalize(X), len(y) * 3 // 4
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def adanorm_pass(X, y, X_test, y_test):
    batches = [
        (X[at : at + BATCH], y[at : at + BATCH]) for at in range(0, len(y), BATCH)
    ]
    classes = np.unique(y)

    def learn(predicts):
        model = AdaNormLogisticClassifier(random_state=0)
        for rows, labels in batches:
            model.partial_fit(rows, labels, classes)
            if predicts:
                model.predict(rows)
        return model

    model = learn(False)
    times = [seconds(learn, predicts, repeat=3) for predicts in (False, True)]
    return error(model, X_test, y_test), *times, megabytes(model)


def vowpal_pass(X, y, X_test, y_test):
    """Through its Python interface. Making its lines of text is not timed."""
    from vowpalwabbit import Workspace

    def lines(X):
        for row in X:
            pairs = zip(row.indices, row.data, strict=True)
            yield "| " + " ".join(f"{j}:{value:.4g}" for j, value in pairs)

    def learn(model):
        for line in train:
            model.learn(line)

    train = [f"{label + 1} {line}" for label, line in zip(y, lines(X), strict=True)]
    times = []
    for _ in range(3):
        model = Workspace(f"--oaa {y.max() + 1} --loss_function logistic --quiet -b 24")
        times.append(seconds(learn, model))
    predicted = np.array([model.predict(line) - 1 for line in lines(X_test)])
    return 100 * np.mean(predicted != y_test), min(times)


def stream_table(data):
    for name in data.some(TERM_COUNTS):
        split = hashed_split(data, name, 20)
        own_error, learning, predicting, size = adanorm_pass(*split)
        row = {
            "Set": name,
            "Error (%), AdaNorm": f"{own_error:.2f}",
            "Pass (s), AdaNorm": figure(learning, 2),
            "Also predicting (s)": figure(predicting, 2),
            "Pickle (MB)": figure(size, 2),
        }
        if find_spec("vowpalwabbit"):
            peer_error, peer_time = vowpal_pass(*split)
            row["Error (%), Vowpal Wabbit"] = f"{peer_error:.2f}"
            row["Pass (s), Vowpal Wabbit"] = figure(peer_time, 2)
            row["Times faster"] = f"{peer_time / learning:.1f}"
        yield row


def weakest_penalty(model, X, y):
    """Bisect for the weakest L1 penalty that leaves few enough weights, and fit it."""
    weak, strong = 1e-6, 1e-3
    for _ in range(7):
        alpha = np.sqrt(weak * strong)
        is_small = (
            np.count_nonzero(model.set_params(alpha=alpha).fit(X, y).coef_)
            <= MOST_WEIGHTS
        )
        weak, strong = (weak, alpha) if is_small else (alpha, strong)
    return model.set_params(alpha=strong).fit(X, y)


def sparse_table(data):
    lasso = {"l1_ratio": 1.0, "random_state": 0}
    for name in data.some(TERM_COUNTS):
        X, y, *test = hashed_split(data, name, 18)
        own = weakest_penalty(AdaNormLogisticClassifier(**lasso), X, y)
        peer = weakest_penalty(SGDClassifier("log_loss", penalty="l1", **lasso), X, y)
        yield {
            "Set": name,
            "Error (%), AdaNorm": f"{error(own, *test):.2f}",
            "Error (%), SGDClassifier": f"{error(peer, *test):.2f}",
            "Weights, AdaNorm": f"{np.count_nonzero(own.coef_):,}",
            "Weights, SGDClassifier": f"{np.count_nonzero(peer.coef_):,}",
            "Compact pickle (kB)": figure(1000 * megabytes(own.compact()), 2),
        }


def tables(data):
    return {"hashed_stream": stream_table(data), "sparse_model": sparse_table(data)}
