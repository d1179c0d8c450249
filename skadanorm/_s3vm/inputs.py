"""Features, labels and weights, checked and turned into rows for the solvers."""

from functools import cache
from typing import Any
from warnings import warn

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_part
from skadanorm._data.labels import (
    UNLABELED,
    choose_marker,
    declared_classes,
    encode,
    find_classes,
    grown_classes,
    read_labels,
    warn_if_calibrated,
)
from skadanorm._data.overlap import lie_apart, stack_rows
from skadanorm._data.weights import check_sample_weight
from skadanorm._s3vm.model.settings import metric_of
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.rows import weighted_rows


def read_all(
    estimator: Any, X: Any, y: Any, sample_weight: Any, X_unlabeled: Any
) -> Rows:
    """Return `fit`'s rows of positive weight, and record the classes and features."""
    allow_nan = allows_nan(estimator)
    X = check_features(X, estimator, allow_nan=allow_nan)
    labels = read_labels(y, X.shape[0])
    marker = choose_marker(labels, estimator.unlabeled)
    classes = find_classes(labels, marker)
    check_any_label(classes)
    codes = encode(labels, classes, marker)
    if (codes == UNLABELED).any():
        warn_if_calibrated(
            "Give it the labeled rows alone, and route the others as X_unlabeled."
        )
    estimator.classes_, estimator._marker = classes, marker
    weights = check_sample_weight(sample_weight, len(codes))
    if X_unlabeled is not None:
        more = _read_unlabeled(estimator, X_unlabeled, allow_nan)
        _warn_if_apart(X, more, estimator.metric)
        X = stack_rows(X, more)
        codes = np.pad(codes, (0, more.shape[0]), constant_values=UNLABELED)
        weights = np.pad(weights, (0, more.shape[0]), constant_values=1)
    return weighted_rows(X, codes, weights)


def read_batch(
    estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any
) -> Rows:
    """Return a batch's rows of positive weight, and record the stream's classes."""
    past = getattr(estimator, "_model", None)
    is_first = past is None
    is_open = past is None or past.first_rows is not None or past.metric.is_learned
    allow_nan = is_open and allows_nan(estimator)
    X = check_features(
        X, estimator, reset=is_first, allow_empty=True, allow_nan=allow_nan
    )
    labels = read_labels(y, X.shape[0])
    if is_first:
        estimator.classes_, estimator._marker = declared_classes(
            classes, estimator.unlabeled, labels
        )
    else:
        estimator.classes_ = grown_classes(
            classes, estimator.classes_, estimator._marker
        )
    codes = encode(labels, estimator.classes_, estimator._marker)
    return weighted_rows(X, codes, check_sample_weight(sample_weight, len(codes)))


def allows_nan(estimator: Any) -> bool:
    """Return whether the parameters leave room for the learned metric."""
    return metric_of(estimator) in ("auto", "learned")


def check_any_label(classes: Array) -> None:
    """Refuse labels that are all unlabeled."""
    if len(classes) == 0:
        raise ValueError(
            "y has no labeled row: at least two classes need a label. "
            "skadanorm.labeling.LabelPool suggests which rows to label first."
        )


def for_callbacks(
    X: Any, y: Any, metadata: dict[str, Any], marker: Any
) -> tuple[Any, Any, dict[str, Any]]:
    """Return makers of the labeled rows' X and y, fit for any scorer, and metadata."""

    @cache
    def part() -> tuple[Any, Array, dict[str, Any]]:
        return labeled_part(X, read_labels(y), {}, marker)

    # A validation set is not cut, even if it happens to have as many rows as X.
    of_X = {key: value for key, value in metadata.items() if not key.endswith("_val")}
    if of_X:
        metadata = metadata | labeled_part(None, read_labels(y), of_X, marker)[2]
    return lambda: part()[0], lambda: part()[1], metadata


def _read_unlabeled(estimator: Any, X_unlabeled: Any, allow_nan: bool) -> Matrix:
    try:
        return check_features(
            X_unlabeled, estimator, reset=False, allow_empty=True, allow_nan=allow_nan
        )
    except ValueError as error:
        raise ValueError(
            "X_unlabeled must have the form of X; in a Pipeline, pass "
            f'transform_input=["X_unlabeled"]. Read as X, it gave: {error}'
        ) from error


def _warn_if_apart(X: Matrix, X_unlabeled: Matrix, metric: str) -> None:
    if lie_apart(X, X_unlabeled, by_direction=metric == "cosine"):
        warn(
            "The rows of X_unlabeled lie apart from those of X, and may mislead the "
            "model. Were both transformed alike? A Pipeline transforms X_unlabeled "
            'only with transform_input=["X_unlabeled"]. If they were, label some of '
            "the rows in X_unlabeled."
        )
