"""Features as users hold them, turned into matrices that compiled code can trust."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.csr_check import is_canonical

# Sums of squares of values up to this size, or down to its inverse, stay in range.
LARGEST_VALUE = {np.dtype(np.float32): 1e15, np.dtype(np.float64): 1e100}

_ARRAY_RULES = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": False,  # check_magnitude does this in the same pass
}


def check_features(
    X: Any,
    estimator: Any = None,
    *,
    reset: bool = True,
    allow_empty: bool = False,
    allow_nan: bool = False,
) -> Matrix:
    """Return X in a form that compiled code can trust, without changing the caller's.

    With an estimator, record (`reset`) or compare the number and names of features.
    """
    if not reset and _fits_as_it_is(X, estimator):
        check_magnitude(X if type(X) is np.ndarray else X.data, allow_nan=allow_nan)
        return X
    if sp.issparse(X):
        X = check_sparse_structure(X)
    elif isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        if not allow_nan:
            raise ValueError("X has masked entries. Fill them in, or drop those rows.")
        X = np.where(X.mask, np.nan, X.data)
    if _has_missing_times(X):
        raise ValueError(
            "X has missing dates or durations (NaT). Convert those columns to numbers, "
            "such as seconds, with NaN where they are missing."
        )
    X = _na_as_nan(X)
    rules = _ARRAY_RULES | {"ensure_min_samples": 0 if allow_empty else 1}
    try:
        if estimator is None:
            X = check_array(X, input_name="X", **rules)
        else:
            X = validate_data(estimator, X, reset=reset, **rules)
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise ValueError(
            f"X holds text ({error}). Encode it first: categories with OneHotEncoder, "
            "and free text with a vectorizer or as embeddings."
        ) from error
    if sp.issparse(X):
        X = _canonical_csr(X)
    elif not X.flags.aligned:
        X = X.copy()
    values = X.data if sp.issparse(X) else X
    check_magnitude(values, refuse_tiny=reset, allow_nan=allow_nan)
    return X


def check_magnitude(
    values: Array, *, refuse_tiny: bool = False, allow_nan: bool = False
) -> None:
    """Refuse NaN, infinity, and values whose squares leave the floating-point range."""
    limit = LARGEST_VALUE[values.dtype]
    # One BLAS call settles ordinary data. Unlike np.dot, vdot overflows quietly.
    total = float(np.vdot(values, values))
    if total < limit**2 and not (refuse_tiny and total < values.size / limit**2):
        return
    # These reductions pass over NaN, and need no mask of X's size.
    ends = [end.reduce(values, axis=None, initial=0) for end in (np.fmin, np.fmax)]
    assert_all_finite(np.array(ends) if allow_nan else values, input_name="X")
    largest = float(np.abs(ends).max())
    if largest > limit or (refuse_tiny and 0 < largest < 1 / limit):
        raise ValueError(
            f"The scale of X is out of range: its largest magnitude is {largest:.3g}, "
            f"and {values.dtype} features need one between {1 / limit:g} and "
            f"{limit:g}. Rescale X, for example with MaxAbsScaler."
        )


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


def _fits_as_it_is(X: Any, estimator: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which cost more than a row's scores."""
    attributes = getattr(estimator, "__dict__", {})
    if type(X) is np.ndarray:
        values, arrays = X, [X]
    elif type(X) in (sp.csr_matrix, sp.csr_array):
        values, arrays = X.data, [X.data, X.indices, X.indptr]
    else:
        return False
    if (
        "feature_names_in_" in attributes
        or X.shape[1:] != (attributes.get("n_features_in_"),)
        or values.size == 0
        or values.dtype not in LARGEST_VALUE
        or not all(array.flags.c_contiguous and array.flags.aligned for array in arrays)
    ):
        return False
    return values is X or (
        X.indices.dtype == X.indptr.dtype
        and X.indices.dtype in (np.int32, np.int64)
        and X.indices.shape == values.shape == (values.size,)
        and X.indptr.shape == (X.shape[0] + 1,)
        and is_canonical(X.indices, X.indptr, X.shape[1])
    )


def _has_missing_times(X: Any) -> bool:
    """Whether X holds NaT, which a cast to float would turn into -9.2e18."""
    pd, pl = sys.modules.get("pandas"), sys.modules.get("polars")
    if pd and isinstance(X, pd.DataFrame):
        times = [i for i, dtype in enumerate(X.dtypes) if dtype.kind in "mM"]
        return any(X.iloc[:, i].hasnans for i in times)
    if pl and isinstance(X, pl.DataFrame):
        times = [i for i, dtype in enumerate(X.dtypes) if dtype.is_temporal()]
        return any(X.to_series(i).null_count() for i in times)
    is_times = isinstance(X, np.ndarray) and X.dtype.kind in "mM"
    return is_times and bool(np.isnat(X).any())


def _na_as_nan(X: Any) -> Any:
    """Replace pandas.NA among objects, where NumPy cannot make a float of it."""
    pd = sys.modules.get("pandas")  # without it there is no NA
    if pd and isinstance(X, np.ndarray) and X.dtype == object:
        return np.where(pd.isna(X), np.nan, X)
    if pd and isinstance(X, pd.DataFrame) and np.dtype(object) in list(X.dtypes):
        X = X.copy(deep=False)
        for position in np.flatnonzero(X.dtypes == np.dtype(object)):
            X.isetitem(position, _na_as_nan(X.iloc[:, position].to_numpy()))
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
