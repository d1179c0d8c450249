"""Searches beside ASReview, how often a report holds, and the cost of extend."""

from importlib.util import find_spec

import numpy as np
from common import column_means, figure, fixed, seconds
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool

REVIEWS = ["review_ace", "review_nudging", "review_wilson"]
HAYSTACKS = [*REVIEWS, "emb_agnews", "emb_sms_spam", "tab_mammography", "letter"]
AUDITED = ["emb_snippets", "emb_sms_spam", "spambase", "tab_cardiotocography"]
SEARCHES, AUDITS, BATCH = 2, 20, 20
RECALLS = 0.8, 0.95


def is_table(name):
    return not name.startswith(("emb_", "review_"))


def new_pool(name, X, seed, **params):
    estimator = BudgetedS3VMClassifier(**params)
    return LabelPool(X, estimator=estimator, random_state=seed)


def haystack(data, name):
    """A review as it is; of another set, 40 rows of class 1 among 3,000 others."""
    X, y = data.load(name)
    if name in REVIEWS:
        X, n_others = TfidfTransformer(sublinear_tf=True).fit_transform(X), len(y)
    else:
        n_others = 3000
    rng = np.random.default_rng(0)
    rare, others = (rng.permutation(np.flatnonzero(side)) for side in (y == 1, y != 1))
    rare = rare if name in REVIEWS else rare[:40]
    rows = rng.permutation(np.append(rare, others[: data.rows(n_others)]))
    return X[rows], (y[rows] == 1).astype(int)


def batch_size(rows):
    return max(BATCH, len(rows) // 10)


def our_search(pool, y, rows):
    """Return the rows in the order read, and how many were read at the stop."""
    pool.add(rows, y[rows])
    stop = None
    while stop is None or y[rows].sum() < max(RECALLS) * y.sum():
        new = pool.suggest(batch_size(rows), find=1)
        rows, left = np.append(rows, new), pool.add(new, y[new]).remaining(1)
        if stop is None and left.found >= min(RECALLS) * (left.found + left.high):
            stop = len(rows)
    return rows, stop


def asreview_search(X, y, rows):
    """The classifier, balancer and querier of its default model, on our features."""
    from asreview import ActiveLearningCycle
    from asreview.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    while y[rows].sum() < max(RECALLS) * y.sum():
        unread = np.setdiff1d(np.arange(len(y)), rows)
        ranks = cycle.fit(X[rows], y[rows]).rank(X[unread])
        rows = np.append(rows, unread[ranks[: batch_size(rows)]])
    return rows


def rows_read(who, is_find, n_rare):
    positions = np.flatnonzero(is_find) + 1
    return {
        f"{who}, {recall:.0%}": positions[int(np.ceil(recall * n_rare)) - 1]
        for recall in RECALLS
    }


def searches(data):
    for name in data.some(HAYSTACKS):
        (X, y), draws = haystack(data, name), []
        for seed in data.some(range(SEARCHES)):
            rng = np.random.default_rng(seed)
            start = np.array([rng.choice(np.flatnonzero(y == side)) for side in (0, 1)])
            rows, stop = our_search(new_pool(name, X, seed), y, start)
            draw = rows_read("LabelPool", y[rows], y.sum())
            if find_spec("asreview"):
                order = asreview_search(scale(X) if is_table(name) else X, y, start)
                draw |= rows_read("ASReview", y[order], y.sum())
            found = 100 * y[rows[:stop]].sum() / y.sum()
            draws.append(draw | {"Read at the stop": stop, "Found by then (%)": found})
        row = {"Set": name, "Rows": f"{len(y):,}", "Of the class": y.sum()}
        yield row | fixed(column_means(draws), 0)


def judge(report, X, y, is_open):
    """Return whether each of the report's statements held, and what they were worth."""
    probabilities, truth = report.estimator.predict_proba(X[is_open]), y[is_open]
    said = report.estimator.classes_[probabilities.argmax(axis=1)]
    right, held, widths = said == truth, {}, []

    def check(kind, stated, value):
        held.setdefault(kind, []).append(stated.low <= value <= stated.high)

    check("Accuracy", report.accuracy, right.mean())
    for label, stated in report.classes.items():
        check("Counts", stated.count, np.sum(y == label))
        for kind, rows in ("Precision", said == label), ("Recall", truth == label):
            if rows.any():
                check(kind, stated[kind.lower()], right[rows].mean())
        n_drawn = round(report.n_audited * np.mean(y == label))
        plain = binomtest(n_drawn, report.n_audited).proportion_ci(0.9)
        width = stated.count.high - stated.count.low
        widths.append(width / (len(y) * (plain.high - plain.low)))
    automated = right[probabilities.max(axis=1) >= report.threshold(0.95)]
    return {kind: np.mean(hits) for kind, hits in held.items()} | {
        "Threshold": automated.sum() >= 0.95 * len(automated),
        "Share automated": len(automated) / len(right),
        "Width of counts": np.mean(widths),
    }


def coverage(data):
    for name in data.some(AUDITED):
        (X, y), draws = data.sample(name, 3000), []
        for seed in data.some(range(AUDITS)):
            pool = new_pool(name, X, seed, budget_unlabeled=200)
            for _ in range(5):
                rows = pool.suggest(BATCH)
                pool.add(rows, y[rows])
            is_open, rows = pool.y_ == -1, pool.audit(data.rows(300))
            draws.append(judge(pool.add(rows, y[rows]).report(), X, y, is_open))
        yield {"Set": name, **fixed(column_means(draws), 2)}


def extending(data):
    """Ten overlapping clusters in 384 dimensions, and 1% more of them."""
    n_rows, rng = data.rows(100_000), np.random.default_rng(0)
    centers = 0.3 * rng.standard_normal((10, 384), np.float32)
    X = centers[rng.integers(10, size=n_rows + n_rows // 100)]
    X += rng.standard_normal(X.shape, np.float32)
    pools = []
    making = seconds(lambda: pools.append(LabelPool(X[:n_rows], random_state=0)))
    adding = seconds(pools[0].extend, X[n_rows:])
    yield {
        "Rows": f"{n_rows:,}",
        "Making the pool (s)": figure(making, 2),
        "extend by 1% (s)": figure(adding, 2),
        "Ratio": figure(adding / making, 2),
    }


def search_tables(data):
    return {"search": searches(data)}


def audit_tables(data):
    return {"audit": coverage(data)}


def extend_tables(data):
    return {"extend": extending(data)}
