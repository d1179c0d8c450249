"""One pass of BudgetedS3VMClassifier.partial_fit, beside fit on the same rows."""

import time

import numpy as np
from common import column_means, error, feed, fixed

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

SETS = ["optdigits", "pendigits", "letter", "mnist", "spambase"]
LABELS_PER_CLASS = 15


def measure(X, y, X_test, y_test, seed):
    y_few = mask_labels(y, LABELS_PER_CLASS * len(np.unique(y)), random_state=seed)
    by_class = np.argsort(y, kind="stable")
    ways = {
        "fit": lambda model: model.fit(X, y_few),
        "shuffled stream": lambda model: feed(model, X, y_few, 256),
        "stream sorted by class": lambda model: feed(model, X, y_few, 256, by_class),
    }
    errors, times = {}, {}
    for way, train in ways.items():
        # A stream solves when it first predicts, so the time includes the test.
        start = time.perf_counter()
        model = train(BudgetedS3VMClassifier(random_state=0))
        errors[f"Error (%), {way}"] = error(model, X_test, y_test)
        times[f"Time (s), {way}"] = time.perf_counter() - start
    return errors | times


def table(data):
    rows = []
    for name in data.some(SETS):
        split = data.split(name, 20_000)
        rows.append(column_means([measure(*split, s) for s in data.some(range(3))]))
        yield {"Set": name, **fixed(rows[-1])}
    yield {"Set": "Mean", **fixed(column_means(rows))}


def tables(data):
    return {"streams": table(data)}
