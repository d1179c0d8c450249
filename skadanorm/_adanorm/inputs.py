"""Features, labels and weights, checked and turned into what the solver takes."""

from typing import Any

import numpy as np

from skadanorm._adanorm.model import LOCK, Model
from skadanorm._adanorm.settings import read_settings
from skadanorm._adanorm.stream import Batch
from skadanorm._adanorm.training import Training, WarmStart
from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_values, read_features
from skadanorm._data.labels import (
    encode,
    find_classes,
    grown_classes,
    read_labels,
    require_complete,
)
from skadanorm._data.row_order import keys_and_squares
from skadanorm._data.weights import check_sample_weight

# Up to this many labels times classes, searching a list is quicker than NumPy's calls.
FEW_COMPARISONS = 2048

# The weights and row numbers of a short batch, which would be dear to make each time.
FEW_ROWS = 64
_ONES, _ROWS = np.ones(FEW_ROWS), np.arange(FEW_ROWS, dtype=np.int64)


def start_training(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Training:
    """Check the arguments of `fit`, and record the classes and features."""
    rule, schedule = read_settings(estimator)
    model = vars(estimator).get("_model")
    is_warm = estimator.warm_start and model is not None and not model.is_compact
    reset = not (is_warm and model.state)
    X, keys, squares = _read_rows(X, estimator, reset, bool(rule.standardize))
    labels = read_labels(y, X.shape[0])
    require_complete(labels)
    classes, start = find_classes(labels, None), None
    if is_warm:
        if classes.tolist() != list(getattr(estimator, "classes_", classes)):
            raise ValueError(
                f"warm_start needs the classes of the last fit, "
                f"{estimator.classes_.tolist()}, but y holds {classes.tolist()}."
            )
        start = read_start(estimator, model, len(classes), X.shape[1])
    training = Training(
        X,
        keys,
        squares,
        encode(labels, classes, None),
        check_sample_weight(sample_weight, X.shape[0]),
        classes,
        estimator.class_weight,
        rule,
        schedule,
        draw_seed(estimator.random_state),
        start,
    )
    estimator.classes_ = classes
    return training


def _read_rows(
    X: Any, estimator: Any, reset: bool, allow_nan: bool
) -> tuple[Matrix, Array, Array]:
    """Return `check_features` and `keys_and_squares` of X, from one pass over it."""
    matrix = read_features(X, estimator, reset, allow_empty=False, allow_nan=allow_nan)
    keys, squares = keys_and_squares(matrix)
    with np.errstate(over="ignore"):
        total = float(squares.sum())
    check_values(X, matrix, estimator, reset, allow_nan, total=total)
    return matrix, keys, squares


def read_intercept(estimator: Any) -> Array:
    """Return `intercept_` as a vector, however it was assigned."""
    return np.asarray(vars(estimator).get("intercept_", 0.0), np.float64).ravel()


def read_start(estimator: Any, model: Model, n_classes: int, width: int) -> WarmStart:
    """Check the coefficients to go on from, which the user may have set."""
    with LOCK:
        coef, intercept = model.coefficients(), read_intercept(estimator)
    n_scores = 1 if n_classes == 2 else n_classes
    shape = len(coef.values), coef.n_features
    if shape != (n_scores, width) or len(intercept) not in (1, n_scores):
        raise ValueError(
            f"To train on, coef_ needs the shape {(n_scores, width)} and intercept_ "
            f"{(n_scores,)}, but they have {shape} and {intercept.shape}."
        )
    if not (np.isfinite(coef.values).all() and np.isfinite(intercept).all()):
        raise ValueError("To train on, coef_ and intercept_ must be finite.")
    return WarmStart(coef, intercept + np.zeros(n_scores), model.state)


def later_classes(classes: Any, known: Array) -> Array:
    """Return a stream's classes after a later call of `partial_fit`."""
    if classes is None or (_is_plain(classes) and _as_list(classes) == known.tolist()):
        return known
    return grown_classes(classes, known, None)


def read_batch(
    X: Matrix, y: Any, weights: Any, classes: Array, class_weight: Any
) -> Batch:
    """Check the labels and weights that come with the features of a batch."""
    n_rows = X.shape[0]
    codes = _few_known_codes(y, classes, n_rows)
    if codes is None:
        labels = read_labels(y, n_rows)
        require_complete(labels)
        codes = encode(labels, classes, None)
    if weights is None and n_rows <= FEW_ROWS:
        weights, rows = _ONES[:n_rows], _ROWS[:n_rows]
    else:
        weights = check_sample_weight(weights, n_rows)
        rows = weights.nonzero()[0].astype(np.int64, copy=False)
    return Batch(X, codes, weights, rows, classes, class_weight)


def _as_list(labels: Any) -> list[Any]:
    return labels if type(labels) is list else labels.tolist()


def _is_plain(labels: Any) -> bool:
    """Whether these are integers, booleans, floats or strings in one dimension."""
    if type(labels) is np.ndarray:
        return labels.ndim == 1 and labels.dtype.kind in "biufU"
    return type(labels) is list and set(map(type, labels)) in ({int}, {str})


def _few_known_codes(y: Any, classes: Array, n_rows: int) -> Array | None:
    """Return the codes of a few plain, known labels, or None for anything else."""
    if n_rows * len(classes) > FEW_COMPARISONS or not _is_plain(y) or len(y) != n_rows:
        return None
    try:
        return np.fromiter(map(classes.tolist().index, _as_list(y)), np.int32, n_rows)
    except ValueError:
        return None
