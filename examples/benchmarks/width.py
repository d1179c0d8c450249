"""Error, time and memory of the learned metric as useless columns are added."""

import numpy as np
import scipy.sparse as sp
from common import error, figure
from scale import cost
from sklearn.ensemble import ExtraTreesClassifier

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels


def table(n_rows, width, is_category):
    """Return a year and a latitude that decide the class, beside useless columns."""
    rng = np.random.default_rng(0)
    year, latitude = rng.integers(1950, 2020, n_rows), rng.uniform(40, 42, n_rows)
    y = ((year - 1985) / 35 + latitude > 41).astype(int)
    useful = np.column_stack([year, latitude])
    if not is_category:
        return np.hstack([useful, rng.normal(size=(n_rows, width - 2))]), y
    cells = np.ones(n_rows), (np.arange(n_rows), rng.integers(width - 2, size=n_rows))
    return sp.hstack([useful, sp.csr_matrix(cells, (n_rows, width - 2))], "csr"), y


def widths(data):
    for title, is_category in ("A one-hot category, sparse", True), ("Noise", False):
        for width in data.some([1000, 10_000]):
            X, y = table(3000, width, is_category)
            X, y, test = X[:2000], y[:2000], (X[2000:], y[2000:])
            y_few = mask_labels(y, 200, random_state=0)
            model = BudgetedS3VMClassifier(random_state=0)
            forest = ExtraTreesClassifier(random_state=0)
            forest.fit(X[y_few >= 0], y[y_few >= 0])
            yield cost(title, X, y) | {
                "Nonzeros": f"{X.size:,}",
                "Error (%)": figure(error(model.fit(X, y_few), *test), 2),
                "ExtraTrees' error (%)": figure(error(forest, *test), 2),
            }


def tables(data):
    return {"width": widths(data)}
