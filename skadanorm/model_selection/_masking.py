"""Hiding labels, to try semi-supervised methods on data that has them all."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels


def mask_labels(
    y: Any, n_labeled: float, *, unlabeled: Any = "auto", random_state: Any = None
) -> Array:
    """Return a copy of `y` in which only a stratified sample keeps its labels.

    Every class keeps at least one label. For a given integer `random_state`, a larger
    sample contains every smaller one.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels. Here -1 is a class; missing labels stay unlabeled.
    n_labeled : int or float
        How many labels to keep: a count, or a share in (0, 1].
    unlabeled : "auto", None or a label, default="auto"
        The marker to write. None writes missing values: NaN among numbers and None
        among strings. "auto" writes -1, or missing values if -1 is a class or `y` has
        some already.
    random_state : int, RandomState or None, default=None
        Chooses the sample.

    Returns
    -------
    masked : ndarray of shape (n_samples,)
        The labels, in a dtype wide enough for the marker. In an array of dtype `str`,
        -1 is "-1".

    Examples
    --------
    >>> from skadanorm.model_selection import mask_labels
    >>> mask_labels([0, 0, 0, 0, 1, 1], 3, random_state=0)
    array([-1,  0,  0, -1,  1, -1])
    >>> mask_labels([-1, -1, 1, 1], 0.5, random_state=0)
    array([-1., nan,  1., nan])
    """
    labels = _labels.read_labels(y)
    classes = _labels.find_classes(labels, None)
    codes = _labels.encode(labels, classes, None)
    marker = marker_to_write(classes, unlabeled, bool(labels.missing.any()))
    count = count_to_keep(n_labeled, len(labels.values), len(classes))
    kept = stratified_order(codes, draw_seed(random_state))[:count]
    return keep_labels(codes, kept, classes, marker)


def keep_labels(codes: Array, kept: Array, classes: Array, marker: Any) -> Array:
    """Return the labels of the rows in `kept`, and the marker for all others."""
    masked = _all_marked(len(codes), classes, marker)
    masked[kept] = classes[codes[kept]]
    return masked


def count_to_keep(n_labeled: Any, n_available: int, n_classes: int) -> int:
    """Turn a count or a share of the labels into a count that can be met."""
    if isinstance(n_labeled, bool) or not isinstance(n_labeled, Real):
        raise TypeError(f"n_labeled must be a count or a share, got {n_labeled!r}.")
    if isinstance(n_labeled, Integral):
        count = int(n_labeled)
    elif 0 < float(n_labeled) <= 1:
        count = round(float(n_labeled) * n_available)
    else:
        raise ValueError(f"As a share, n_labeled must be in (0, 1], got {n_labeled}.")
    if not max(n_classes, 1) <= count <= n_available:
        raise ValueError(
            f"n_labeled={n_labeled} keeps {count} labels, but must keep at least one "
            f"for each of the {n_classes} classes, and at most all {n_available}."
        )
    return count


def stratified_order(codes: Array, seed: int) -> Array:
    """Shuffle the labeled rows so that every prefix has the classes' proportions."""
    rows = np.flatnonzero(codes != _labels.UNLABELED)
    rows = np.random.default_rng(seed).permutation(rows)
    turns = np.empty(len(rows))
    for code in np.unique(codes[rows]):
        members = np.flatnonzero(codes[rows] == code)
        # Each class spreads its rows evenly over (0, 1), and its first goes first.
        turns[members] = (np.arange(len(members)) + 0.5) / len(members)
        turns[members[0]] = 0
    return rows[np.argsort(turns, kind="stable")]


def marker_to_write(classes: Array, unlabeled: Any, any_missing: bool) -> Any:
    marker = _labels.marker_given_classes(unlabeled, classes)
    if marker == "auto":
        return None if any_missing else -1
    if not _labels.split_labeled(_labels.read_labels(classes), marker)[0].all():
        raise ValueError(
            f"unlabeled={unlabeled!r} is one of the classes in y, so it cannot mark "
            "the hidden labels. Choose another marker, or None for missing values."
        )
    return marker


def _all_marked(length: int, classes: Array, marker: Any) -> Array:
    """Return markers, in the narrowest dtype that also holds the classes."""
    dtype = np.dtype(object)
    if classes.dtype.kind in "US" and marker is not None:
        marker = np.array(str(marker), dtype=classes.dtype.kind)
        dtype = np.result_type(classes, marker)
    elif classes.dtype.kind in "biuf" and not isinstance(marker, str):
        marker = np.nan if marker is None else marker
        needed = np.min_scalar_type(marker) if isinstance(marker, int) else np.float64
        dtype = np.result_type(classes, needed)
        if classes.astype(dtype).tolist() != classes.tolist():  # integers past 2**53
            dtype = np.dtype(object)
    return np.full(length, marker, dtype)
