"""Data, measurements and number formats that the benchmarks share."""

import pickle
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

TERM_COUNTS = ["news20", "reuters_r8", "sms_spam"]
# Their features are in different units, which no RBF kernel or graph can bear.
MIXED_UNITS = ["covtype_15k", "segment", "shuttle", "spambase", "svmguide1", "weather"]


@dataclass
class Data:
    """The folder of .npz files that doc/datasets.rst describes."""

    folder: Path
    quick: bool

    def some(self, items):
        """Return all the items, or in a quick run the first."""
        return items[:1] if self.quick else items

    def rows(self, count):
        """Return the count, or in a quick run a tenth of it."""
        return count // 10 if self.quick else count

    def open(self, name):
        path = self.folder / f"{name}.npz"
        if not path.exists():
            raise SystemExit(f"{path} is missing: doc/datasets.rst says how to get it.")
        return np.load(path)

    def load(self, name, dtype=np.float64):
        with self.open(name) as file:
            if "X" in file:
                X = file["X"] * file["scale"] if "scale" in file else file["X"]
            else:
                parts = file["data"], file["indices"], file["indptr"]
                X = sp.csr_matrix(parts, shape=tuple(file["shape"]))
            return X.astype(dtype), file["y"].astype(int)

    def sample(self, name, most):
        """Return at most `most` rows as they are stored, in a fixed random order."""
        X, y = self.load(name)
        rows = np.random.default_rng(0).permutation(len(y))[: self.rows(most)]
        return X[rows], y[rows]

    def split(self, name, most, raw=False):
        """Return X, y, X_test, y_test: a sample, of which a quarter is held out."""
        X, y = self.sample(name, most)
        n_train = len(y) * 3 // 4
        if not raw:
            X = prepare(name, X, n_train)
        return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def prepare(name, X, n_train=None):
    """Scale the features as their kind needs, by statistics of the training rows."""
    if name in TERM_COUNTS:
        return TfidfTransformer(sublinear_tf=True).fit(X[:n_train]).transform(X)
    if name in MIXED_UNITS:
        return StandardScaler().fit(X[:n_train]).transform(X)
    return X


def ignore_iteration_limits():
    """Models are judged by where they stop, so that warning adds nothing."""
    warnings.simplefilter("ignore", ConvergenceWarning)


def batches(rows, size):
    return (rows[start : start + size] for start in range(0, len(rows), size))


def feed(model, X, y, size, order=None):
    """Show each row once to partial_fit, in batches of `size`."""
    classes = np.unique(y[y >= 0])
    for rows in batches(np.arange(len(y)) if order is None else order, size):
        model.partial_fit(X[rows], y[rows], classes=classes)
    return model


def error(model, X, y):
    return 100 * np.mean(model.predict(X) != y)


def seconds(function, *args, repeat=1):
    """Return the shortest time of `repeat` calls."""
    best = np.inf
    for _ in range(repeat):
        start = time.perf_counter()
        function(*args)
        best = min(best, time.perf_counter() - start)
    return best


def megabytes(model):
    return len(pickle.dumps(model)) / 1e6


def figure(value, digits=3):
    """Round to significant digits, without an exponent."""
    rounded = float(f"{value:.{digits}g}")
    magnitude = int(np.floor(np.log10(abs(rounded)))) if rounded else 0
    return f"{rounded:,.{max(0, digits - 1 - magnitude)}f}"


def fixed(values, decimals=1):
    """Format a dictionary's numbers with the same number of decimals."""
    return {key: f"{value:z.{decimals}f}" for key, value in values.items()}


def column_means(rows):
    return {key: np.mean([row[key] for row in rows]) for key in rows[0]}
