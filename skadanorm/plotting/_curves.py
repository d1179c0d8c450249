"""The measurements that the displays draw."""

import pickle
import timeit
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.svm import LinearSVC
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from skadanorm._adanorm.inputs import start_training
from skadanorm._adanorm.path import Geometry, angle_between
from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels
from skadanorm._data.labeled_rows import count_rows
from skadanorm.model_selection import SemiSupervisedSplit, _masking

DEFAULT_POINTS = 5
# The default label counts end at this multiple of the first, where the gain has faded.
LABEL_RANGE = 50
DEFAULT_BUDGETS = 10, 1000


def linear_svc_angle(estimator: Any, X: Any, y: Any) -> float:
    """Return LinearSVC's angle to the target of `margin_path`, in its coordinates."""
    geometry = Geometry(start_training(clone(estimator), X, y, None))
    peer = LinearSVC(fit_intercept=False, random_state=0)
    coef = peer.fit(geometry.X, geometry.training.codes).coef_
    # A shift of every class's weights changes no prediction.
    return angle_between(coef - coef.mean(axis=0) * (len(coef) > 1), geometry.best.coef)


def label_curve(
    estimator: Any,
    X: Any,
    y: Any,
    n_labeled: Any,
    baseline: Any,
    cv: Any,
    groups: Any,
    n_jobs: int | None,
    random_state: Any,
) -> tuple[Array, Array, Array]:
    """Return label counts, and the errors by count and split, with and without."""
    folds = _Folds(estimator, X, y, cv, groups)
    n_classes = len(folds.classes)
    available = min(int(folds.labeled[train].sum()) for train, _ in folds.splits)
    if n_labeled is None:
        n_labeled = _log_spaced(n_classes, min(LABEL_RANGE * n_classes, available))
    counts = np.unique(
        [
            _masking.count_to_keep(amount, available, n_classes)
            for amount in _as_list("n_labeled", n_labeled)
        ]
    )
    baseline = estimator if baseline is None else baseline

    def both_errors(count: int, seed: int, train: Array, test: Array) -> list[float]:
        kept = train[_masking.stratified_order(folds.codes[train], seed)[:count]]
        kept.sort()
        models = folds.fit(estimator, train, kept), folds.fit(baseline, kept, kept)
        return [folds.error(model, test) for model in models]

    seed = draw_seed(random_state)
    errors = Parallel(n_jobs=n_jobs)(
        delayed(both_errors)(count, seed + number, *split)
        for count in counts
        for number, split in enumerate(folds.splits)
    )
    errors = np.reshape(errors, (len(counts), -1, 2))
    return counts, errors[..., 0], errors[..., 1]


def budget_curve(
    estimator: Any, X: Any, y: Any, budgets: Any, cv: Any, groups: Any
) -> tuple[Array, ...]:
    """Return budgets, and the errors, bytes and seconds a row by budget and split."""
    names = _parameters_named(estimator, "budget_labeled", "budget_unlabeled")
    if not names:
        raise TypeError(
            "estimator must be a BudgetedS3VMClassifier, or a pipeline that holds one, "
            f"got {estimator!r}."
        )
    folds = _Folds(estimator, X, y, cv, groups)
    if budgets is None:
        smallest = max(DEFAULT_BUDGETS[0], len(folds.classes))
        largest = min(DEFAULT_BUDGETS[1], len(folds.splits[0][0]))
        budgets = _log_spaced(smallest, max(smallest, largest))
    for budget in _as_list("budgets", budgets):
        check_integer("Each of budgets", budget, at_least=1)
    budgets = np.unique(budgets)

    def measure(budget: int, train: Array, test: Array) -> tuple[float, int, float]:
        budgeted = clone(estimator).set_params(**dict.fromkeys(names, budget))
        model = folds.fit(budgeted, train, train[folds.labeled[train]])
        rows = _safe_indexing(folds.X, test)
        seconds = min(timeit.repeat(lambda: model.predict(rows), number=1, repeat=3))
        return folds.error(model, test), len(pickle.dumps(model)), seconds / len(test)

    table = [[measure(b, *split) for split in folds.splits] for b in budgets.tolist()]
    return budgets, *np.moveaxis(np.array(table), -1, 0)


class _Folds:
    """Splits of the data, with labels written as the estimator expects them."""

    def __init__(self, estimator: Any, X: Any, y: Any, cv: Any, groups: Any) -> None:
        own_marker = _parameters_named(estimator, "unlabeled")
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

    def fit(self, estimator: Any, rows: Array, kept: Array) -> Any:
        """Fit a clone on `rows`, of which only those in `kept` show their label."""
        y = self.classes[self.codes[rows]]
        if len(kept) < len(rows):
            y = _masking.keep_labels(self.codes, kept, self.classes, self.marker)[rows]
        return clone(estimator).fit(_safe_indexing(self.X, rows), y)

    def error(self, model: Any, rows: Array) -> float:
        predicted = model.predict(_safe_indexing(self.X, rows))
        return float(np.mean(predicted != self.classes[self.codes[rows]]))


def _parameters_named(estimator: Any, *names: str) -> dict[str, Any]:
    """Return these parameters of the estimator, or of any estimator inside it."""
    parameters = estimator.get_params().items()
    return {key: value for key, value in parameters if key.split("__")[-1] in names}


def _log_spaced(first: int, last: int) -> Array:
    return np.geomspace(first, last, DEFAULT_POINTS).round().astype(int)


def _as_list(name: str, values: Any) -> list[Any]:
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a list of numbers, got {values!r}.")
    return list(values)
