"""The splits and the grid of points on which a curve is measured."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels
from skadanorm._data.labeled_rows import count_rows
from skadanorm.model_selection import SemiSupervisedSplit, _masking

DEFAULT_POINTS = 5


class Folds:
    """Splits of the data, with labels written as the estimator expects them."""

    def __init__(self, estimator: Any, X: Any, y: Any, cv: Any, groups: Any) -> None:
        own_marker = parameters_named(estimator, "unlabeled")
        unlabeled = next(iter(own_marker.values()), "auto")
        labels = _labels.read_labels(y, count_rows(X))
        marker = _labels.choose_marker(labels, unlabeled)
        self.classes = _labels.find_classes(labels, marker)
        self.codes = _labels.encode(labels, self.classes, marker)
        if not own_marker:
            # scikit-learn's semi-supervised estimators know the integer -1 only.
            self.classes = np.arange(len(self.classes))
        self.marker = _masking.marker_to_write(self.classes, unlabeled, False)
        self.labeled = self.codes != _labels.UNLABELED
        (self.X,) = indexable(X)
        splitter = SemiSupervisedSplit(cv, unlabeled=_labels.UNLABELED)
        self.splits = list(splitter.split(self.X, self.codes, groups))

    def fewest_labels(self) -> int:
        """Return the number of labels that every training set can give."""
        return min(int(self.labeled[train].sum()) for train, _ in self.splits)

    def fit(self, estimator: Any, rows: Array, kept: Array) -> Any:
        """Fit a clone on `rows`, of which only those in `kept` show their label."""
        y = self.classes[self.codes[rows]]
        if len(kept) < len(rows):
            y = _masking.keep_labels(self.codes, kept, self.classes, self.marker)[rows]
        return clone(estimator).fit(_safe_indexing(self.X, rows), y)

    def error(self, model: Any, rows: Array) -> float:
        predicted = model.predict(_safe_indexing(self.X, rows))
        return float(np.mean(predicted != self.classes[self.codes[rows]]))


def parameters_named(estimator: Any, *names: str) -> dict[str, Any]:
    """Return these parameters of the estimator, or of any estimator inside it."""
    parameters = estimator.get_params().items()
    return {key: value for key, value in parameters if key.split("__")[-1] in names}


def log_spaced(first: int, last: int) -> Array:
    """Return the default points of a curve."""
    return np.geomspace(first, last, DEFAULT_POINTS).round().astype(int)


def as_list(name: str, values: Any) -> list[Any]:
    """Check the points that a user gave."""
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a list of numbers, got {values!r}.")
    return list(values)
