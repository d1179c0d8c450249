"""Labels as users hold them, turned into class codes.

A *marker* says which rows are unlabeled. It takes the values of the public `unlabeled`
parameter: "auto" (-1 or missing values, whichever occurs, and BLANKS), None (missing
values only), or one label (that label only).
"""

import warnings
from collections.abc import Hashable, Set
from dataclasses import dataclass
from inspect import currentframe
from numbers import Real
from traceback import walk_stack
from typing import Any

import numpy as np
import scipy.sparse as sp
from narwhals.stable.v2 import from_native
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import column_or_1d

from skadanorm._base.typing import Array
from skadanorm._data.missing import find_missing, is_missing, is_na
from skadanorm._data.tables import as_table

UNLABELED = -1  # the code of an unlabeled row
# What a cast to strings, or a reader of CSV files, makes of a missing value.
BLANKS = ("", "nan", "NaN", "<NA>")
# "None" may also be a class, as of severities.
LIKE_BLANKS = (*BLANKS, "None")


@dataclass(frozen=True)
class Labels:
    """A column of labels, with its missing values set apart."""

    values: Array  # of the rows that are not missing
    missing: Array  # one flag a row


def read_labels(y: Any, n_rows: int | None = None) -> Labels:
    """Read any one-column container, keeping integers, booleans and strings as such."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    column = _as_column(y)
    if n_rows is not None and len(column) != n_rows:
        raise ValueError(
            "X and y have inconsistent numbers of samples: "
            f"{n_rows} rows and {len(column)} labels."
        )
    if column.dtype == object and any(map(_is_collection, set(map(type, column)))):
        raise _several_labels("y holds lists or arrays")
    missing = find_missing(column)
    if np.ma.isMaskedArray(y):
        missing |= np.ma.getmaskarray(y).ravel()
    return Labels(column[~missing] if missing.any() else column, missing)


def require_complete(labels: Labels) -> None:
    """Refuse missing labels on behalf of a supervised method."""
    if labels.missing.any():
        raise incomplete(int(labels.missing.sum()), len(labels.missing))
    if blanks := _find_texts(labels.values, LIKE_BLANKS):
        warnings.warn(
            f"y holds the label {blanks[0]!r}, which is what a missing label becomes "
            "as text. It counts as a class, so drop those rows if they have no label."
        )


def warn_if_calibrated(cure: str) -> None:
    """Call this where y has unlabeled rows: a calibrator above would misread them."""
    stack = walk_stack(currentframe())
    callers = (frame.f_globals.get("__name__") for frame, _ in stack)
    if "sklearn.calibration" in callers:
        warnings.warn(
            "CalibratedClassifierCV takes the marker of unlabeled rows for a class, so "
            f"its probabilities and predictions will be wrong. {cure}"
        )


def incomplete(n_missing: int, n_rows: int) -> ValueError:
    """Return the error that a supervised method has for missing labels."""
    return ValueError(
        f"y has {n_missing} missing labels (None or NaN) in {n_rows} rows. Drop those "
        "rows, or wrap the estimator in "
        "skadanorm.model_selection.LabeledOnlyClassifier."
    )


def choose_marker(labels: Labels, unlabeled: Any, *, warn: bool = True) -> Any:
    """Settle what marks unlabeled rows, as far as these labels tell."""
    if not (unlabeled is None or np.isscalar(unlabeled) or is_na(unlabeled)):
        raise TypeError(
            f"unlabeled must be 'auto', None or one label, got {unlabeled!r}."
        )
    if is_missing(unlabeled):
        return None
    suspects = ("None",) if _is_auto(unlabeled) else LIKE_BLANKS
    hint = warn and unlabeled in ("auto", -1) and _cast_marker(labels.values, suspects)
    if hint:
        warnings.warn(f"{hint} Pass unlabeled=None if it is a class.")
    if not _is_auto(unlabeled):
        return unlabeled.item() if isinstance(unlabeled, np.generic) else unlabeled
    if _find_texts(labels.values, BLANKS):
        return "auto"
    minus_one, any_missing = _equals(labels.values, -1), labels.missing.any()
    if not minus_one.any():
        return None if any_missing else "auto"
    if not minus_one.all() and _equals(labels.values[~minus_one], 1).all():
        if warn and not any_missing:
            warnings.warn(
                "The labels are -1 and +1, so they are read as two classes. Pass "
                "unlabeled=-1 if -1 marks unlabeled rows, or unlabeled=None to silence "
                "this warning.",
            )
        return None
    if any_missing:
        raise _ambiguous()
    return -1


def marker_given_classes(unlabeled: Any, classes: Array) -> Any:
    """Return the marker for rows that a model with these fitted classes is shown."""
    if _is_auto(unlabeled):
        if _equals(classes, -1).any():
            return None
        return -1 if _find_texts(classes, BLANKS) else "auto"
    return choose_marker(read_labels(classes), unlabeled, warn=False)


def split_labeled(labels: Labels, marker: Any) -> tuple[Array, Array]:
    """Return a flag for each row that is labeled, and the labels of those rows."""
    labeled, values = ~labels.missing, labels.values
    if marker is not None:
        marked = _equals(values, -1 if _is_auto(marker) else marker)
        if labels.missing.any() and not _is_auto(marker):
            raise ValueError(
                f"y has {labels.missing.sum()} missing labels (None or NaN), but "
                f"unlabeled rows are marked by {marker!r}. Use one marker throughout; "
                "unlabeled=None makes it the missing values."
            )
        blanks = _find_texts(values, BLANKS) if _is_auto(marker) else []
        if (blanks or labels.missing.any()) and marked.any():
            raise _ambiguous()
        for blank in blanks:
            marked |= values == blank
        labeled[labeled] = ~marked
        values = values[~marked]
    return labeled, _of_one_kind(values)


def find_classes(labels: Labels, marker: Any) -> Array:
    """Return the sorted distinct labels of the labeled rows."""
    values = split_labeled(labels, marker)[1]
    if _fit_a_table(values):
        return np.flatnonzero(np.bincount(values)).astype(values.dtype)
    classes = np.unique(values)
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("Input y contains infinity, which is not a class label.")
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes, but "
            f"y holds {classes[classes != np.round(classes)][0]}."
        )
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    return classes


def encode(labels: Labels, classes: Array, marker: Any) -> Array:
    """Return each row's index in `classes` as int32, or UNLABELED."""
    labeled, values = split_labeled(labels, marker)
    codes = np.full(len(labeled), UNLABELED, dtype=np.int32)
    if len(values) == 0:
        return codes
    unknown = values
    if _is_text(values) == _is_text(classes):
        if _fit_a_table(values):
            table = np.searchsorted(classes, np.arange(int(values.max()) + 1))
            positions = table[values]
        else:
            positions = np.searchsorted(classes, values)
        positions = positions.clip(max=len(classes) - 1)
        codes[labeled] = positions
        unknown = values[classes[positions] != values]
    if len(unknown):
        raise ValueError(
            f"y has labels that are not among the classes {classes.tolist()}: "
            f"{np.unique(unknown)[:10].tolist()}. {_cast_marker(values)}".rstrip()
        )
    return codes


def declared_classes(classes: Any, unlabeled: Any, y: Labels) -> tuple[Array, Any]:
    """Return the classes and marker of a stream from partial_fit's first `classes`."""
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    declared = _read_classes(classes)
    marker = choose_marker(declared, unlabeled, warn=not y.missing.any())
    found = find_classes(declared, marker)
    if len(found) < 2:
        raise ValueError(f"classes must hold at least two classes, got {classes!r}.")
    return found, marker


def grown_classes(classes: Any, known: Array, marker: Any) -> Array:
    """Return a stream's classes after a later call's `classes`, which may add some.

    `np.searchsorted(grown, known)` gives the new code of each old one.
    """
    if classes is None:
        return known
    given = find_classes(_read_classes(classes), marker)
    if not set(known.tolist()) <= set(given.tolist()):
        raise ValueError(
            f"classes={given.tolist()} is not the same as on the earlier calls: "
            f"{known.tolist()}. A stream can gain classes, but not lose any."
        )
    return known if len(given) == len(known) else given


def _fit_a_table(values: Array) -> bool:
    """Whether these labels can index a table shorter than they are, to save a sort."""
    is_signed = values.dtype.kind == "i" and len(values) > 0
    return is_signed and bool(values.min() >= 0 and values.max() < len(values))


def _read_classes(classes: Any) -> Labels:
    """Unlike labels, classes have no order, so a set or a dict's keys will do."""
    return read_labels(list(classes) if isinstance(classes, Set) else classes)


def _as_column(y: Any) -> Array:
    if type(y) is np.ndarray:
        column = y
    elif isinstance(y, list | tuple):
        try:
            column = np.asarray(y)
        except ValueError as error:
            raise _several_labels("y holds lists of several lengths") from error
        if column.dtype.kind in "USf":
            # NumPy would turn a NaN among strings into "nan", and integers to floats.
            objects = np.asarray(y, dtype=object)
            if any(map(is_missing, objects.flat)):
                column = objects
    elif sp.issparse(y):
        raise _several_labels("y is a sparse matrix")
    elif is_into_dataframe(y := as_table(y)) and y.shape[1] == 1:
        # Through the column, so that a nullable type is kept.
        column = _as_column(from_native(y)[:, 0].to_native())[:, np.newaxis]
    elif hasattr(y, "null_count") and hasattr(y, "to_pylist"):
        # Arrow's own conversion gives a null the value of some category.
        column = _as_column(y.to_pylist())
    else:
        column = np.asarray(y)
        is_extension = not isinstance(getattr(y, "dtype", None), np.dtype)
        to_list = getattr(y, "to_list", None) or getattr(y, "tolist", None)
        if column.dtype.kind == "f" and is_extension and to_list:
            # A nullable integer column comes out of NumPy as floats.
            column = np.asarray(to_list(), dtype=object)
    if column.dtype.kind == "T":
        column = column.astype(object)
    if column.ndim == 2 and column.shape[1] > 1:
        raise _several_labels(f"y should be a 1d array, and has shape {column.shape}")
    return column if column.ndim == 1 else column_or_1d(column, warn=True)


def _is_collection(kind: type) -> bool:
    return issubclass(kind, tuple | frozenset) or not issubclass(kind, Hashable)


def _of_one_kind(values: Array) -> Array:
    """Give numbers held as objects their own dtype; refuse a mix with strings."""
    if values.dtype != object or len(values) == 0:
        return values
    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        return values
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return np.array(values.tolist())
    raise ValueError(
        "Unknown label type: labels must be all strings or all numbers, got "
        f"{sorted(kind.__name__ for kind in kinds)}."
    )


def _cast_marker(values: Array, suspects: tuple[str, ...] = LIKE_BLANKS) -> str:
    """Describe the label that looks like a marker changed by a cast, if any does."""
    if blanks := _find_texts(values, suspects):
        return (
            f"y holds the label {blanks[0]!r}, which is what a missing label becomes "
            "as text. If it marks unlabeled rows, write None in its place or pass "
            f"unlabeled={blanks[0]!r}."
        )
    label: int | str
    if values.dtype.kind == "u":
        label, cast = int(np.iinfo(values.dtype).max), str(values.dtype)
        is_class = label - 1 in values  # the codes reach that far
    elif _is_text(values) and _equals(values, "-").any():
        label, cast = "-", "strings of one character"
        is_class = bool(_equals(values, "+").any()) or any(
            not isinstance(value, str | bytes) or len(value) > 1
            for value in set(values.tolist())
        )
    else:
        return ""
    if is_class or not _equals(values, label).any():
        return ""
    return (
        f"y holds the label {label!r}, which is what -1 becomes when cast to {cast}. "
        f"If it marks unlabeled rows, keep y's dtype or pass unlabeled={label!r}."
    )


def _find_texts(values: Array, texts: tuple[str, ...]) -> list[str]:
    """Return the labels that are among these texts, but for spaces around them."""
    labels = set(values.tolist()) if values.dtype.kind in "UO" else ()
    return sorted(str(x) for x in labels if isinstance(x, str) and x.strip() in texts)


def _equals(values: Array, label: Any) -> Array:
    """Compare with `label`, and with the text that NumPy makes of it among strings."""
    if not _is_text(values):
        return values == label
    equal = values == label if values.dtype == object else np.zeros(len(values), bool)
    for text in (str(label), f"{label}.0") if type(label) is int else (str(label),):
        equal |= values == (text.encode() if values.dtype.kind == "S" else text)
    return equal


def _is_text(values: Array) -> bool:
    return values.dtype.kind in "USO"


def _is_auto(marker: Any) -> bool:
    return isinstance(marker, str) and marker == "auto"


def _ambiguous() -> ValueError:
    return ValueError(
        "y holds both -1 and missing values or blanks, so it is ambiguous which rows "
        "are unlabeled. Name the marker in unlabeled, as in unlabeled=None if -1 is a "
        "class and the values are missing; otherwise use one marker."
    )


def _several_labels(found: str) -> ValueError:
    return ValueError(
        f"Unknown label type: {found}, but each row needs one label. If y is one-hot, "
        "pass y.argmax(axis=1). If a row can have several tags, encode them with "
        "MultiLabelBinarizer, and wrap the estimator in OneVsRestClassifier."
    )
