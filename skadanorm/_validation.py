"""Checks of features and weights, and a guard that undoes a failed call."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skadanorm._typing import Array, Matrix

Method = TypeVar("Method", bound=Callable[..., Any])

# Sums of squares of values up to this size, or down to its inverse, stay in range.
LARGEST_VALUE = {np.dtype(np.float32): 1e15, np.dtype(np.float64): 1e100}

_ARRAY_RULES = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": False,  # check_magnitude does this in the same pass
}


def all_or_nothing(method: Method) -> Method:
    """Put the estimator's attributes back if `method` raises.

    The snapshot is shallow: the method must not change an array in place before its
    input has passed every check. Put this outside `with_callbacks`, which needs the
    attributes of the failed call to tear the callbacks down.
    """

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__.copy()
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(Method, guarded)


def check_features(X: Any, estimator: Any = None, *, reset: bool = True) -> Matrix:
    """Return X in a form that compiled code can trust, without changing the caller's.

    With an estimator, record (`reset`) or compare the number and names of features.
    """
    if sp.issparse(X):
        X = check_sparse_structure(X)
    elif isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError("X has masked entries. Fill them in, or drop those rows.")
    if estimator is None:
        X = check_array(X, input_name="X", **_ARRAY_RULES)
    else:
        X = validate_data(estimator, X, reset=reset, **_ARRAY_RULES)
    if sp.issparse(X):
        X = _canonical_csr(X)
    elif not X.flags.aligned:
        X = X.copy()
    check_magnitude(X.data if sp.issparse(X) else X, refuse_tiny=reset)
    return X


def check_magnitude(values: Array, *, refuse_tiny: bool = False) -> None:
    """Refuse NaN, infinity, and values whose squares leave the floating-point range."""
    limit = LARGEST_VALUE[values.dtype]
    # One BLAS call settles ordinary data. Unlike np.dot, vdot overflows quietly.
    total = float(np.vdot(values, values))
    if total < limit**2 and not (refuse_tiny and total < values.size / limit**2):
        return
    assert_all_finite(values, input_name="X")
    largest = max(float(values.max()), -float(values.min()))
    if largest > limit or (refuse_tiny and 0 < largest < 1 / limit):
        raise ValueError(
            f"The scale of X is out of range: its largest magnitude is {largest:.3g}, "
            f"and {values.dtype} features need one between {1 / limit:g} and "
            f"{limit:g}. Rescale X, for example with MaxAbsScaler."
        )


def check_sample_weight(sample_weight: Any, n_rows: int) -> Array:
    """Return one finite, non-negative float64 weight a row. Do not write to it.

    A weight that is negligible beside the largest comes back as zero.
    """
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers only: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, expected {(n_rows,)}."
        )
    if isinstance(sample_weight, np.ma.MaskedArray):
        weights = np.where(sample_weight.mask, np.nan, weights)
    return _weights_in_range(weights)


def _weights_in_range(weights: Array) -> Array:
    limit = LARGEST_VALUE[weights.dtype]
    smallest, largest = weights.min(initial=limit), weights.max(initial=0)
    if not (smallest >= 0 and largest <= limit):
        row = int(np.argmin((weights >= 0) & (weights <= limit)))
        raise ValueError(
            f"sample_weight must be between 0 and {limit:g}, neither negative nor NaN; "
            f"row {row} has {weights[row]}."
        )
    if 0 < largest < limit**-2:
        raise ValueError(
            f"sample_weight is too small to compute with: its largest is {largest:g}, "
            f"and must be 0 or at least {limit**-2:g}. Rescale it."
        )
    # Weights such as exp(-distance) may be all but zero; dividing by them overflows.
    negligible = largest / limit
    if smallest < negligible:
        return np.where(weights < negligible, 0.0, weights)
    return weights


def check_weighted_classes(totals: Array, classes: Array) -> None:
    """Require that at least two of the classes have a positive total weight."""
    present = classes[totals > 0]
    if len(present) == 0:
        raise ValueError(
            "Every labeled row has a weight of zero: check sample_weight and "
            "class_weight."
        )
    if len(present) == 1:
        raise ValueError(
            "At least two classes are needed, but the labeled rows with a positive "
            f"weight hold only one class: {present.tolist()[0]!r}."
        )


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Return each class's multiplier, given the classes' total sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        strangers = [label for label in class_weight if label not in labels]
        # A fold may lack a class, so a stranger alone is no mistake.
        if strangers and any(label not in class_weight for label in labels):
            raise ValueError(
                f"class_weight names {strangers}, but the classes are {labels}."
            )
        return np.array([class_weight.get(label, 1.0) for label in labels], float)
    present = totals > 0
    even_share = totals.sum() / max(present.sum(), 1)
    return np.divide(even_share, totals, out=np.ones(len(totals)), where=present)


def check_sparse_structure(X: Any) -> Any:
    """Return X once its indices are checked: SciPy's own routines trust them."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    if X.format not in ("coo", "csr", "csc", "bsr"):
        X = X.tocsr()  # copies the indices of these formats without following them
    if X.format == "coo":
        valid = all(map(_all_below, X.coords, X.shape))
    else:
        n_major, n_minor = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        if X.format == "csc":
            n_major, n_minor = n_minor, n_major
        valid = (
            len(X.indptr) == n_major + 1
            and X.indptr[0] == 0
            and X.indptr[-1] <= len(X.indices) == len(X.data)
            and (X.indptr[:-1] <= X.indptr[1:]).all()
            and _all_below(X.indices[: X.indptr[-1]], n_minor)
        )
    if not valid:
        raise ValueError(
            f"X is not a valid sparse matrix of shape {X.shape}: an index is out of "
            "range, or indptr does not match the indices."
        )
    return X


def _all_below(indices: Array, bound: int) -> bool:
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < bound)


def _canonical_csr(X: Any) -> Matrix:
    """Sorted indices without repeats, in contiguous arrays of one index type."""
    arrays = X.data, X.indices, X.indptr
    parts = tuple(np.require(array, requirements=["C", "A"]) for array in arrays)
    # A new object, since SciPy caches has_canonical_format and it can be stale.
    X = sp.csr_matrix(parts, shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
