"""A pool that starts from guesses, and its audited model on a later file."""

import warnings

import numpy as np
from common import column_means, error, fixed
from sklearn.linear_model import LogisticRegression

from skadanorm.labeling import LabelPool

GUESSED = ["guess_banking77", "guess_movies", "guess_politeness", "guess_trec_rules"]
APPLIED = ["emb_banking77", "emb_snippets", "optdigits", "pendigits"]
COUNTS, BATCH, SEEDS = (0, 40, 200), 20, 3


def label_up_to(pool, y, count, batch=BATCH):
    while np.sum(pool.y_ != -1) < count:
        rows = pool.suggest(batch)
        pool.add(rows, y[rows])
    return pool


def corrected(X, y, guesses, rows):
    """Correct these guesses, train on all, and let the model fill the gaps."""
    labels = guesses.copy()
    labels[rows] = y[rows]
    model = LogisticRegression(C=10).fit(X[labels >= 0], labels[labels >= 0])
    return np.where(labels >= 0, labels, model.predict(X)), model


def one_run(X, y, guesses, test, seed):
    pool = LabelPool(X, guesses=guesses, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(y))
    for count in COUNTS:
        probabilities = label_up_to(pool, y, count).probabilities_
        is_right = pool.classes_[probabilities.argmax(axis=1)] == y
        excess = (probabilities.max(axis=1) - is_right)[pool.y_ == -1]
        labels, peer = corrected(X, y, guesses, order[:count])
        yield {
            "Pool": 100 * np.mean(~is_right),
            "Corrected guesses": 100 * np.mean(labels != y),
            "Too sure (points)": 100 * excess.mean(),
            "New rows": error(pool.estimator_, *test),
            "New rows, LogisticRegression": error(peer, *test),
        }


def mending(data):
    for name in data.some(GUESSED):
        (X, y), guesses = data.load(name), data.open(name)["guess"].astype(int)
        n = len(y) * 3 // 4
        given = X[:n], y[:n], guesses[:n], (X[n:], y[n:])
        runs = [[*one_run(*given, seed)] for seed in data.some(range(SEEDS))]
        for count, draws in zip(COUNTS, zip(*runs, strict=True), strict=True):
            yield {"Set": name, "Labels": count, **fixed(column_means(draws))}


def later_file(X, y, X_later, y_later, seed):
    n_classes = y.max() + 1
    unknown = np.random.default_rng(seed).permutation(n_classes)[: round(n_classes / 5)]
    X, y = X[~np.isin(y, unknown)], y[~np.isin(y, unknown)]
    batch = max(30, n_classes)
    pool = label_up_to(LabelPool(X, random_state=seed), y, 5 * batch, batch)
    rows, is_like = pool.audit(300), ~np.isin(y_later, unknown)
    report = pool.add(rows, y[rows]).report()
    with warnings.catch_warnings(action="ignore"):  # that the file is unlike the pool
        like, mixed = report.apply(X_later[is_like]), report.apply(X_later)
    is_sure = mixed.probability >= report.threshold(0.95)
    is_right = mixed.label == y_later
    return [
        [is_sure[is_like].sum(), is_like.sum()],
        [like.safe.sum(), is_like.sum()],
        [mixed.safe[is_like].sum(), is_like.sum()],
        [is_right[is_sure].sum(), is_sure.sum()],
        [is_right[mixed.safe].sum(), mixed.safe.sum()],
    ]


def applying(data):
    columns = ["Over the threshold", "Safe", "Safe, mixed file"]
    columns += ["Right over the threshold", "Right if safe"]
    for name in data.some(APPLIED):
        split = data.split(name, 4000)
        tallies = [later_file(*split, seed) for seed in data.some(range(SEEDS))]
        hits, totals = np.sum(tallies, axis=0).T
        shares = 100 * hits / np.maximum(totals, 1)
        yield {"Set": name, **fixed(dict(zip(columns, shares, strict=True)))}


def tables(data):
    return {"guesses": mending(data), "next_file": applying(data)}
