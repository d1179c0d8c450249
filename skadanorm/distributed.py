"""Training on Dask arrays and data frames. It needs the ``dask`` extra."""

from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import validate_data

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm._data.labels import (
    choose_marker,
    find_classes,
    incomplete,
    require_complete,
)
from skadanorm._data.times import record_kinds
from skadanorm._distributed import adanorm, s3vm
from skadanorm._s3vm.inputs import check_any_label

__all__ = ["fit"]


def fit(
    estimator: Any, X: Any, y: Any, *, sample_weight: Any = None, client: Any = None
) -> Any:
    """Fit a clone of the estimator on rows that stay on the workers.

    Partitions may be uneven, empty, unlabeled or of one class. Only state of the
    model's size travels. See :doc:`/scaling`.

    Parameters
    ----------
    estimator : AdaNormLogisticClassifier or BudgetedS3VMClassifier
        The estimator to clone. A setting that cannot be distributed is refused.
    X : Dask array or data frame of shape (n_samples, n_features)
        The features. The blocks of an array may be SciPy sparse matrices.
    y : Dask array or series of shape (n_samples,)
        The labels, matched to the rows of `X` by position, however they are chunked.
    sample_weight : Dask array or series of shape (n_samples,), default=None
        Non-negative weights.
    client : distributed.Client, default=None
        Where to compute. None uses Dask's current client, or without one its local
        scheduler.

    Returns
    -------
    fitted : estimator
        An ordinary fitted estimator, which no longer needs Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import make_blobs
    >>> from skadanorm import AdaNormLogisticClassifier, distributed
    >>> X, y = make_blobs(1000, centers=[[0, 0], [9, 9]], random_state=0)
    >>> parts = da.from_array(X, chunks=250), da.from_array(y, chunks=250)
    >>> distributed.fit(AdaNormLogisticClassifier(), *parts).score(X, y)
    1.0
    """
    from skadanorm._distributed import blocks  # which imports Dask

    is_supervised = isinstance(estimator, AdaNormLogisticClassifier)
    if not (is_supervised or isinstance(estimator, BudgetedS3VMClassifier)):
        raise TypeError(
            "estimator must be an AdaNormLogisticClassifier or a "
            f"BudgetedS3VMClassifier, got {type(estimator).__name__}."
        )
    family = adanorm if is_supervised else s3vm
    fitted = clone(estimator)
    family.check_distributable(fitted)

    features, labels, weights = blocks.read_blocks(X, y, sample_weight, client)
    _record_features(fitted, X)
    dtypes = X.dtypes if hasattr(X, "columns") else [X.dtype]
    if any(dtype.kind in "mMO" for dtype in dtypes):
        record_kinds(fitted, blocks.survey_times(features))

    distinct, n_missing = blocks.survey_labels(labels)
    if is_supervised and n_missing:
        raise incomplete(n_missing, sum(labels.lengths))
    blocks.check_text_labels(y, distinct)
    marker = None
    if is_supervised:
        require_complete(distinct)
    else:
        marker = fitted._marker = choose_marker(distinct, fitted.unlabeled)
    fitted.classes_ = find_classes(distinct, marker)
    check_any_label(fitted.classes_)

    partitions = blocks.DaskPartitions(fitted, features, labels, weights)
    vars(fitted).update(family.fit_partitions(fitted, partitions))
    return fitted


def _record_features(estimator: Any, X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, got {X.ndim}.")
    if hasattr(X, "columns"):
        import pandas as pd  # Dask's data frames bring it

        validate_data(estimator, pd.DataFrame(columns=X.columns), skip_check_array=True)
    estimator.n_features_in_ = int(X.shape[1])
