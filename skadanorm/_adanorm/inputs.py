"""Features, labels and weights, checked and turned into what the solver takes."""

from typing import Any

import numpy as np

from skadanorm._adanorm.model import LOCK, Model, Start
from skadanorm._adanorm.sampling import Batch
from skadanorm._adanorm.settings import read_settings
from skadanorm._adanorm.training import Training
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

# Up to this many rows, NumPy's calls would cost a batch more than its steps do.
FEW_ROWS = 64
_ONES, _ROWS = np.ones(FEW_ROWS), np.arange(FEW_ROWS, dtype=np.int64)


def start_training(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Training:
    """Check the arguments of `fit`, and record the classes and features."""
    rule, schedule = read_settings(estimator)
    model = vars(estimator).get("_model")
    is_warm = estimator.warm_start and model is not None and not model.is_compact
    reset = not (is_warm and model.state)
    given, allow_nan = X, bool(rule.standardize)
    X = read_features(given, estimator, reset, allow_empty=False, allow_nan=allow_nan)
    keys, squares = keys_and_squares(X)  # their sum spares the check a pass over X
    with np.errstate(over="ignore"):
        check_values(given, X, estimator, reset, allow_nan, total=float(squares.sum()))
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
    codes = encode(labels, classes, None)
    weights = _weights_and_rows(sample_weight, len(keys))
    batch = Batch(X, codes, *weights, classes, estimator.class_weight)
    estimator.classes_, seed = classes, draw_seed(estimator.random_state)
    return Training(batch, (keys, squares), (rule, schedule), seed, start)


def read_intercept(estimator: Any) -> Array:
    """Return `intercept_` as a vector, however it was assigned."""
    return np.asarray(vars(estimator).get("intercept_", 0.0), np.float64).ravel()


def read_start(estimator: Any, model: Model, n_classes: int, width: int) -> Start:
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
    return Start(coef, intercept + np.zeros(n_scores), model.state)


def later_classes(classes: Any, known: Array) -> Array:
    """Return a stream's classes after a later call of `partial_fit`."""
    if classes is None or _plain_list(classes) == known.tolist():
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
    return Batch(X, codes, *_weights_and_rows(weights, n_rows), classes, class_weight)


def _weights_and_rows(weights: Any, n_rows: int) -> tuple[Array, Array]:
    if weights is None and n_rows <= FEW_ROWS:
        return _ONES[:n_rows], _ROWS[:n_rows]
    weights = check_sample_weight(weights, n_rows)
    return weights, weights.nonzero()[0].astype(np.int64, copy=False)


def _plain_list(labels: Any) -> list[Any] | None:
    """Return integers, booleans, floats or strings in one dimension; otherwise None."""
    if type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind in "biufU":
        return labels.tolist()
    is_plain = type(labels) is list and {*map(type, labels)} in ({int}, {str})
    return labels if is_plain else None


def _few_known_codes(y: Any, classes: Array, n_rows: int) -> Array | None:
    """Return the codes of a few plain, known labels, or None for anything else."""
    y = _plain_list(y) if max(n_rows, len(classes)) <= FEW_ROWS else None
    if not y or len(y) != n_rows:
        return None
    try:
        return np.fromiter(map(classes.tolist().index, y), np.int32, n_rows)
    except ValueError:
        return None
