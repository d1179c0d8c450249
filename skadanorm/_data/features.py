"""Features as users hold them, turned into matrices that compiled code can trust."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skadanorm._base.typing import Array, Matrix
from skadanorm._data import times
from skadanorm._data.csr_check import is_canonical
from skadanorm._data.missing import is_missing
from skadanorm._data.tables import NUMBERS, as_table, mixed_columns, name_columns

# Sums of squares of values up to this size, or down to its inverse, stay in range.
LARGEST_VALUE = {np.dtype(np.float32): 1e15, np.dtype(np.float64): 1e100}

_INDEX_TYPES = {np.dtype(np.int32), np.dtype(np.int64)}


def check_features(
    X: Any,
    estimator: Any = None,
    *,
    reset: bool = True,
    allow_empty: bool = False,
    allow_nan: bool = False,
    advice: str = "",
) -> Matrix:
    """Return X in a form that compiled code can trust, without changing the caller's.

    Dates and durations become seconds. With an estimator, record (`reset`) or compare
    the number and names of the features, and which of them are dates or durations.
    Where NaN is refused, the message ends with `advice`, or else the estimator's.
    """
    matrix = read_features(X, estimator, reset, allow_empty, allow_nan)
    check_values(X, matrix, estimator, reset, allow_nan, advice)
    return matrix


def read_features(
    X: Any, estimator: Any, reset: bool, allow_empty: bool, allow_nan: bool
) -> Matrix:
    """Do the part of `check_features` that comes before `check_values`."""
    if not reset and _fits_as_it_is(X, estimator):
        return X
    if sp.issparse(X):
        X = check_sparse_structure(X)
    elif isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        if not allow_nan:
            raise ValueError("X has masked entries. Fill them in, or drop those rows.")
        X = np.where(X.mask, np.nan, X.data)
    matrix = _as_floats(as_table(X), estimator, reset, allow_empty)
    if sp.issparse(matrix):
        return _canonical_csr(matrix)
    return matrix if matrix.flags.aligned else matrix.copy()


def check_values(
    X: Any,
    matrix: Matrix,
    estimator: Any,
    reset: bool,
    allow_nan: bool,
    advice: str = "",
    total: float | None = None,
) -> None:
    """Run `check_magnitude`, and name the columns of X in which it met NaN."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    try:
        check_magnitude(values, refuse_tiny=reset, allow_nan=allow_nan, total=total)
    except ValueError:
        if allow_nan or not (is_nan := np.isnan(values)).any():
            raise
        found = is_nan.nonzero()[1] if values is matrix else matrix.indices[is_nan]
        advice = advice or advice_on_nan(estimator)
        raise ValueError(
            "Input X contains NaN or other missing cells, in "
            f"{name_columns(X, np.unique(found))}. Fill them in, for example with "
            f"SimpleImputer, or drop those rows. {advice}".rstrip()
        ) from None


def for_checked_features(estimator: Any) -> Any:
    """Return a copy that reads what `check_features` returns: no names, no dates."""
    lost = {"feature_names_in_", "_time_columns"} & vars(estimator).keys()
    estimator = copy.copy(estimator) if lost else estimator
    for name in lost:
        delattr(estimator, name)
    return estimator


def advice_on_nan(estimator: Any) -> str:
    """Return the sentence, if it has one, on which setting lets it take NaN."""
    return getattr(estimator, "_missing_cells_advice", "")


def check_magnitude(
    values: Array,
    *,
    refuse_tiny: bool = False,
    allow_nan: bool = False,
    total: float | None = None,
) -> None:
    """Refuse NaN, infinity, and values whose squares leave the floating-point range.

    A caller that knows the `total` of those squares saves a pass over the values.
    """
    limit = LARGEST_VALUE[values.dtype]
    # One BLAS call settles ordinary data. Unlike np.dot, vdot overflows quietly.
    total = float(np.vdot(values, values)) if total is None else total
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
    try:
        if X.format == "coo":
            sp.coo_array((X.data, X.coords), shape=X.shape)
        elif (np.diff(X.indptr) < 0).any():  # SciPy misses this if it ends at 0
            raise ValueError("indptr falls")
        else:
            copy.copy(X).check_format()  # which rebinds the arrays
    except ValueError as error:
        raise ValueError(
            f"X is not a valid sparse matrix of shape {X.shape}: an index is out of "
            "range, or indptr does not match the indices."
        ) from error
    return X


def _fits_as_it_is(X: Any, estimator: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which cost more than a row's scores."""
    attributes = getattr(estimator, "__dict__", {})
    if type(X) is np.ndarray:
        values = X
    elif type(X) in (sp.csr_matrix, sp.csr_array):
        values = X.data
    else:
        return False
    shape = X.shape
    if (
        "feature_names_in_" in attributes
        or attributes.get("_time_columns")
        or shape[1:] != (attributes.get("n_features_in_"),)
        or values.size == 0
        or values.dtype not in LARGEST_VALUE
        or not _is_packed(values)
    ):
        return False
    if values is X:
        return True
    indices, indptr = X.indices, X.indptr
    return (
        indices.dtype == indptr.dtype
        and indices.dtype in _INDEX_TYPES
        and indices.shape == values.shape == (values.size,)
        and indptr.shape == (shape[0] + 1,)
        and _is_packed(indices)
        and _is_packed(indptr)
        and is_canonical(indices, indptr, shape[1])
    )


def _is_packed(array: Array) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned


def _as_floats(X: Any, estimator: Any, reset: bool, allow_empty: bool) -> Matrix:
    """Convert X, and record or compare what its columns are."""
    columns = mixed_columns(X)
    kinds = times.time_kinds(columns)
    if kinds and not reset and getattr(estimator, "_time_columns", {}) is None:
        table = times.in_stored_units(X, columns, kinds)
    else:
        table = _in_numbers(X, columns, kinds) if columns else X
    try:
        matrix = check_array(
            table,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            order="C",
            ensure_all_finite=False,  # check_magnitude does this in the same pass
            ensure_min_samples=0 if allow_empty else 1,
            estimator=estimator,
            input_name="X",
        )
    except ValueError as error:
        if _is_about_text(error):  # in no column: a plain list of texts
            raise _holds_text("", error) from error
        raise
    if estimator is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        if reset:
            times.record_kinds(estimator, kinds)
        else:
            times.check_kinds(estimator, X, kinds, matrix)
    return matrix


def _in_numbers(X: Any, columns: list[Array], kinds: times.Kinds) -> Array:
    """Join the columns of X as numbers, or name those that hold none."""
    numbers, errors = [], {}
    for position, cells in enumerate(columns):
        if position in kinds:
            cells = times.in_seconds(X, position, cells, kinds[position])
        try:
            numbers.append(_as_numbers(cells))
        except (TypeError, ValueError) as error:
            errors[position] = error
    if texts := [i for i in errors if _is_about_text(errors[i])]:
        raise _holds_text(f" in {name_columns(X, texts)}", errors[texts[0]])
    if errors:
        cause = errors[min(errors)]
        raise type(cause)(
            f"X holds neither numbers nor dates in {name_columns(X, errors)} "
            f"({cause}). Give each number a column of its own, or drop these."
        )
    return np.column_stack(numbers)


def _as_numbers(cells: Array) -> Array:
    if cells.dtype.kind in NUMBERS and cells.ndim == 1:
        return cells
    try:
        return np.fromiter(cells, np.float64)
    except TypeError:  # NumPy makes no float of pandas.NA or NaT
        return np.array([np.nan if is_missing(x) else x for x in cells], np.float64)


def _is_about_text(error: Exception) -> bool:
    return "could not convert string" in str(error)


def _holds_text(where: str, cause: Exception) -> ValueError:
    return ValueError(
        f"X holds text{where} ({cause}). Encode it first: categories with "
        "OneHotEncoder, and free text with a vectorizer or as embeddings. Dates need a "
        "date type, as from pandas.to_datetime."
    )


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
