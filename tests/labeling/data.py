"""Small pools whose right answers are known."""

import numpy as np

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool


def blobs(sizes, *, spread=1.0, n_features=8, seed=0):
    """Shuffled clusters, one a class, whose centres are 10 apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centers = np.eye(n_features) * 10 / np.sqrt(2)
    return centers[y] + spread * rng.normal(size=(len(y), n_features)), y


def small_pool(X, y=None, seed=0, **params):
    estimator = BudgetedS3VMClassifier(**{"budget_unlabeled": 200} | params)
    return LabelPool(X, y, estimator=estimator, random_state=seed)


def label_rounds(pool, y, n_rounds, batch):
    """Answer the suggestions truly, and return them."""
    asked = []
    for _ in range(n_rounds):
        rows = pool.suggest(batch)
        pool.add(rows, y[rows])
        asked.extend(rows)
    return np.array(asked)
