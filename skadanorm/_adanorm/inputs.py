"""Features, labels and weights, checked and turned into what the solver takes."""

from typing import Any

import numpy as np

from skadanorm._adanorm.settings import read_settings
from skadanorm._adanorm.training import Training
from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import LARGEST_VALUE, check_features, check_magnitude
from skadanorm._data.labels import (
    check_same_classes,
    declared_classes,
    encode,
    find_classes,
    read_labels,
    require_complete,
)
from skadanorm._data.weights import check_sample_weight

# Up to this many labels, a dictionary is quicker than NumPy's calls.
FEW_LABELS = 64


def start_training(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Training:
    """Check the arguments of `fit`, and record the classes and features."""
    rule, schedule = read_settings(estimator)
    is_warm = estimator.warm_start and hasattr(estimator, "_state")
    X = check_features(X, estimator, reset=not is_warm)
    labels = read_labels(y, X.shape[0])
    require_complete(labels)
    classes = find_classes(labels, None)
    if is_warm and classes.tolist() != estimator.classes_.tolist():
        raise ValueError(
            f"warm_start needs the classes of the last fit, "
            f"{estimator.classes_.tolist()}, but y holds {classes.tolist()}."
        )
    training = Training(
        X,
        encode(labels, classes, None),
        check_sample_weight(sample_weight, X.shape[0]),
        classes,
        estimator.class_weight,
        rule,
        schedule,
        draw_seed(estimator.random_state),
    )
    if is_warm:
        training.resume(estimator._state, (estimator.coef_, estimator.intercept_))
    estimator.classes_ = classes
    return training


def read_batch(estimator: Any, X: Any, y: Any, classes: Any) -> tuple[Matrix, Array]:
    """Return the features and class codes of `partial_fit`; record the first call's."""
    is_first = not hasattr(estimator, "_state")
    X = check_features(X, estimator) if is_first else known_features(estimator, X)
    if not is_first:
        known = estimator.classes_
        if not (_is_plain(classes) and list(classes) == known.tolist()):
            check_same_classes(classes, known, None)
        codes = _few_known_codes(y, known, X.shape[0])
        if codes is not None:
            return X, codes
    labels = read_labels(y, X.shape[0])
    require_complete(labels)
    if is_first:
        estimator.classes_, _ = declared_classes(classes, None, labels)
    return X, encode(labels, estimator.classes_, None)


def known_features(estimator: Any, X: Any) -> Matrix:
    """Check X against a fitted estimator; a plain array skips scikit-learn's checks."""
    if (
        type(X) is np.ndarray
        and X.shape[1:] == (estimator.n_features_in_,)
        and len(X) > 0
        and X.dtype in LARGEST_VALUE
        and X.flags.c_contiguous
        and X.flags.aligned
        and not hasattr(estimator, "feature_names_in_")
    ):
        check_magnitude(X)
        return X
    return check_features(X, estimator, reset=False)


def _is_plain(labels: Any) -> bool:
    """Whether these are integers, booleans, floats or strings in one dimension."""
    if type(labels) is np.ndarray:
        return labels.ndim == 1 and labels.dtype.kind in "biufU"
    return type(labels) is list and set(map(type, labels)) in ({int}, {str})


def _few_known_codes(y: Any, classes: Array, n_rows: int) -> Array | None:
    """Return the codes of a few plain, known labels, or None for anything else."""
    if n_rows > FEW_LABELS or not _is_plain(y) or len(y) != n_rows:
        return None
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    codes = [code_of.get(label) for label in (y if type(y) is list else y.tolist())]
    return None if None in codes else np.array(codes, dtype=np.int32)
