"""Time and memory of BudgetedS3VMClassifier on large data."""

import tracemalloc

import numpy as np
from common import error, figure, seconds
from sklearn.svm import SVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels


def mnist(data):
    X, y = data.load("mnist", np.float32)
    X /= 255
    test = X[60_000:], y[60_000:]
    X, y = X[: data.rows(60_000)], y[: data.rows(60_000)]
    model, errors, svc_errors, times = (
        BudgetedS3VMClassifier(random_state=0),
        [],
        [],
        [],
    )
    for seed in data.some(range(5)):
        y_few = mask_labels(y, 100, random_state=seed)
        times.append(seconds(model.fit, X, y_few))
        errors.append(error(model, *test))
        svc_errors.append(error(SVC(C=10).fit(X[y_few >= 0], y[y_few >= 0]), *test))
    vectors = X[: model.support_vectors_.shape[0]].copy()
    yield {
        "Rows": f"{len(y):,}",
        "Error (%)": f"{np.mean(errors):.1f}",
        "SVC's error (%)": f"{np.mean(svc_errors):.1f}",
        "Fit (s)": figure(min(times)),
        "Predict (s)": figure(seconds(model.predict, X, repeat=3)),
        "One float32 product (s)": figure(seconds(np.matmul, X, vectors.T, repeat=3)),
    }


def clouds(n_rows, n_features, n_classes):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((n_classes, n_features), np.float32)
    y = rng.integers(n_classes, size=n_rows)
    return centres[y] + rng.standard_normal((n_rows, n_features), np.float32), y


def cost(title, X, y, **params):
    model = BudgetedS3VMClassifier(random_state=0, **params)
    y_few = mask_labels(y, 200, random_state=0)
    elapsed = seconds(model.fit, X, y_few)
    tracemalloc.start()  # on a second fit, since tracing slows it
    model.fit(X, y_few)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {
        "Task": title,
        "Rows": f"{X.shape[0]:,}",
        "Features": f"{X.shape[1]:,}",
        "Fit (s)": figure(elapsed),
        "Peak memory beyond the input (MB)": figure(peak / 1e6),
    }


def costs(data):
    for n_rows in data.some([100_000, 1_000_000]):
        yield cost("Ten Gaussian clouds", *clouds(data.rows(n_rows), 32, 10))
    X, y = clouds(data.rows(1_000_000), 32, 10)
    yield cost('The same, metric="euclidean"', X, y, metric="euclidean")
    yield cost("news20, sparse", *data.split("news20", 20_000)[:2])
    n_steps = data.rows(100_000)
    for maintenance in "removal", "projection":
        yield cost(
            f"sgd with {maintenance}, {n_steps:,} steps, budgets 100 + 100",
            *clouds(5000, 64, 2),
            solver="sgd",
            maintenance=maintenance,
            max_iter=n_steps,
            budget_labeled=100,
            budget_unlabeled=100,
        )


def tables(data):
    return {"scale_mnist": mnist(data), "scale": costs(data)}
