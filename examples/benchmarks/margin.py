"""How much of the largest margin each fit leaves unreached, on separable data."""

import numpy as np
from common import figure, seconds
from sklearn.datasets import load_digits
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier
from skadanorm.margin import max_margin


def separable_sets():
    X, y = load_digits(return_X_y=True)
    for pair in (0, 1), (3, 8), (4, 9):
        rows = np.isin(y, pair)
        yield f"digits {pair[0]} and {pair[1]}", X[rows], y[rows] == pair[1]
    rng = np.random.default_rng(0)
    for shape in (1000, 20), (200, 1000), (20_000, 50), (5000, 300):
        X = rng.standard_normal(shape)
        X[:, 0] += 0.05 * np.sign(X[:, 0])
        rotation, _ = np.linalg.qr(rng.standard_normal((shape[1], shape[1])))
        yield "Gaussian", X @ rotation, X[:, 0] > 0


def table(data):
    for name, X, y in data.some(list(separable_sets())):
        signed = X * np.where(y, 1, -1)[:, np.newaxis]
        # No margin exceeds the norm of a convex combination of the signed rows. The
        # solver only proposes the weights: any at all would give a valid bound.
        found = max_margin(X, y, fit_intercept=False, tol=1e-9)
        weights = np.abs(found.dual_coef[0])
        bound = np.linalg.norm(weights @ signed[found.support]) / weights.sum()

        shared = {"fit_intercept": False, "random_state": 0}
        models = {
            "refine_margin=True": AdaNormLogisticClassifier(
                refine_margin=True, **shared
            ),
            "unrefined": AdaNormLogisticClassifier(
                alpha=0, standardize=False, **shared
            ),
            "LinearSVC": LinearSVC(C=1e6, loss="hinge", max_iter=100_000, **shared),
        }
        gaps, times = {}, {}
        for title, model in models.items():
            elapsed = seconds(model.fit, X, y, repeat=3)
            gap = (
                1
                - (signed @ model.coef_[0]).min() / np.linalg.norm(model.coef_) / bound
            )
            gaps[f"Shortfall, {title}"] = "< 1e-9" if gap < 1e-9 else f"{gap:.2g}"
            times[f"Fit (ms), {title}"] = figure(1000 * elapsed, 2)
        yield {"Set": f"{name}, {len(X):,} x {X.shape[1]:,}", **gaps, **times}


def tables(data):
    return {"margin": table(data)}
