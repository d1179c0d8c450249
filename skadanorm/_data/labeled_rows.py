"""The labeled part of data that stays in the caller's own containers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import accuracy_score
from sklearn.utils import _safe_indexing, indexable

from skadanorm._base.typing import Array
from skadanorm._data.features import check_sparse_structure
from skadanorm._data.labels import (
    Labels,
    marker_given_classes,
    read_labels,
    split_labeled,
)
from skadanorm._data.tables import is_arrow
from skadanorm._data.weights import check_sample_weight


def labeled_part(
    X: Any, labels: Labels, metadata: Mapping[str, Any], marker: Any
) -> tuple[Any, Array, dict[str, Any]]:
    """Return X, y and the metadata of the labeled rows.

    Metadata with one entry a row is cut like the rows; the rest passes unchanged.
    """
    labeled, values = split_labeled(labels, marker)
    cut = {
        name: take_rows(value, labeled) if count_rows(value) == len(labeled) else value
        for name, value in metadata.items()
    }
    return take_rows(X, labeled), values, cut


def part_to_score(
    estimator: Any, X: Any, y: Any, metadata: Mapping[str, Any], unlabeled: Any
) -> tuple[Any, Array, dict[str, Any]]:
    """Return the labeled part, as told by a fitted estimator's classes."""
    marker = marker_given_classes(unlabeled, np.asarray(estimator.classes_))
    X, y, metadata = labeled_part(X, read_labels(y, count_rows(X)), metadata, marker)
    if len(y) == 0:
        raise ValueError(
            "There is no labeled row to score. In cross-validation, "
            "SemiSupervisedSplit puts labeled rows in every test fold."
        )
    return X, y, metadata


def labeled_accuracy(
    estimator: Any, X: Any, y: Any, sample_weight: Any, unlabeled: Any
) -> float:
    """Return a fitted estimator's weighted accuracy on the labeled rows."""
    if sample_weight is not None:
        sample_weight = check_sample_weight(sample_weight, len(y))
    X, y, weights = part_to_score(
        estimator, X, y, with_weights({}, sample_weight), unlabeled
    )
    return float(accuracy_score(y, estimator.predict(X), **weights))


def take_rows(data: Any, chosen: Array) -> Any:
    """Return the flagged rows, in the same kind of container."""
    if data is None or chosen.all():
        return data
    if is_arrow(data):  # which scikit-learn 1.6 cannot index
        return data.take(np.flatnonzero(chosen))
    if sp.issparse(data):
        data = check_sparse_structure(data)
    # Despite its underscore, _safe_indexing is in scikit-learn's documented API.
    return _safe_indexing(indexable(data)[0], np.flatnonzero(chosen))


def count_rows(data: Any) -> int | None:
    """Return the number of rows, or None for a value that has no rows."""
    if hasattr(data, "shape"):
        return data.shape[0] if data.shape else None
    return len(data) if isinstance(data, list | tuple) else None


def with_weights(metadata: Mapping[str, Any], sample_weight: Any) -> dict[str, Any]:
    """Add `sample_weight` only if given, as not every estimator takes it."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    return {**metadata, **weights}
