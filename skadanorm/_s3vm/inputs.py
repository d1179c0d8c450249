"""Features, labels and weights, checked and turned into rows for the solvers."""

from functools import cache
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_part
from skadanorm._data.labels import (
    check_same_classes,
    choose_marker,
    declared_classes,
    encode,
    find_classes,
    read_labels,
)
from skadanorm._data.weights import check_sample_weight
from skadanorm._s3vm.sketch.prototypes import Rows


def read_all(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Rows:
    """Return the distinct rows for `fit`, and record the classes and features."""
    X = check_features(X, estimator)
    labels = read_labels(y, X.shape[0])
    marker = choose_marker(labels, estimator.unlabeled)
    classes = find_classes(labels, marker)
    check_any_label(classes)
    codes = encode(labels, classes, marker)
    estimator.classes_, estimator._marker = classes, marker
    return Rows.distinct_of(X, codes, check_sample_weight(sample_weight, len(codes)))


def read_batch(
    estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any
) -> Rows:
    """Return a batch's rows of positive weight; record the first call's classes."""
    is_first = not hasattr(estimator, "_model")
    X = check_features(X, estimator, reset=is_first)
    labels = read_labels(y, X.shape[0])
    if is_first:
        estimator.classes_, estimator._marker = declared_classes(
            classes, estimator.unlabeled, labels
        )
    else:
        check_same_classes(classes, estimator.classes_, estimator._marker)
    codes = encode(labels, estimator.classes_, estimator._marker)
    weights = check_sample_weight(sample_weight, len(codes))
    return Rows(X, np.arange(len(codes), dtype=np.int64), codes, weights).take(
        weights > 0
    )


def check_any_label(classes: Array) -> None:
    """Refuse labels that are all unlabeled."""
    if len(classes) == 0:
        raise ValueError("y has no labeled row: at least two classes need a label.")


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
