"""Labels as users give them and get them back, and as arrays for the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.labels import (
    UNLABELED,
    Labels,
    choose_marker,
    find_classes,
    marker_given_classes,
    read_labels,
    split_labeled,
)
from skadanorm.labeling._log import OPEN, Answer, Event
from skadanorm.model_selection._masking import keep_labels, marker_to_write


@dataclass(frozen=True)
class Answers:
    """A view of a log's answers. It is sorted, so their order leaves no trace."""

    by_row: dict[int, Answer]

    @cached_property
    def classes(self) -> Array:
        """The distinct labels, sorted."""
        labels = sorted({label for _, label in self.by_row.values()} - {None})
        return np.array(labels, None if labels else np.int64)

    @cached_property
    def asked(self) -> Array:
        """The rows that are labeled or skipped."""
        return np.array(sorted(self.by_row), np.int64)

    @cached_property
    def rows(self) -> Array:
        """The labeled rows."""
        return self.asked[self.codes_at(self.asked) != UNLABELED]

    @property
    def skipped(self) -> Array:
        """The skipped rows."""
        return np.setdiff1d(self.asked, self.rows)

    @property
    def is_confirmed(self) -> Array:
        """A flag for each of `rows`."""
        actions = (self.by_row[row].action for row in self.rows.tolist())
        return np.array([action == "confirm" for action in actions], bool)

    def code_of(self, label: Any) -> int:
        """Return a label's position among the classes, if it is one of them."""
        classes = self.classes.tolist()
        if not _is_single(label) or label not in classes:
            raise ValueError(
                f"No row has the label {label!r}. The classes so far are {classes}; "
                "label an example of a new one with add first."
            )
        return classes.index(label)

    def codes_at(self, rows: Array, classes: Any = None) -> Array:
        """Return their labels' positions in its own or other classes, or UNLABELED."""
        classes = self.classes.tolist() if classes is None else classes
        codes = {label: code for code, label in enumerate(classes)}
        labels = (self.by_row.get(row, OPEN).label for row in rows.tolist())
        return np.array([codes.get(label, UNLABELED) for label in labels], np.int32)

    def column(self, n_rows: int, unlabeled: Any, by_missing: bool) -> Array:
        """Return a label or a marker for every row, which `fit` cannot misread."""
        classes = self.classes
        # Beside the class 1 alone, "auto" would read -1 as a second class.
        marker = marker_to_write(classes, unlabeled, by_missing or [*classes] == [1])
        if len(classes) == 0:
            return np.full(n_rows, marker, None if marker == -1 else object)
        if classes.dtype.kind in "Ub":  # so that the marker changes no label's type
            classes = classes.astype(object)
        codes = np.zeros(n_rows, np.int32)
        codes[self.rows] = self.codes_at(self.rows)
        return keep_labels(codes, self.rows, classes, marker)

    def changes(self, rows: Array, labels: Any, unlabeled: Any) -> list[Event]:
        """Read `add`'s labels, and return the events for those that differ."""
        given = read_labels([labels] * len(rows) if _is_single(labels) else labels)
        if len(given.missing) != len(rows):
            raise ValueError(
                f"rows and labels differ in length: {len(rows)} rows and "
                f"{len(given.missing)} labels."
            )
        marker = self._marker(rows, given, unlabeled)
        if isinstance(labels, list | tuple):  # NumPy turns numbers among text into text
            find_classes(read_labels(np.array(labels, object)), marker)
        classes = find_classes(given, marker)
        if classes.dtype.kind in "UO" and not {*classes} <= {*self.classes}:
            choose_marker(read_labels(classes), unlabeled)  # warns of "" and its like
        is_label, values = split_labeled(given, marker)
        given_labels = iter(as_labels(values))
        new: dict[int, Any] = {}
        for row, has_label in zip(rows.tolist(), is_label, strict=True):
            label = next(given_labels) if has_label else None
            if new.setdefault(row, label) != label:
                both = [
                    "unlabeled" if c is None else repr(c) for c in (new[row], label)
                ]
                raise ValueError(
                    f"Row {row} is given two labels: {' and '.join(both)}."
                )
        return [
            Event("clear" if label is None else "label", (row,), label)
            for row, label in new.items()
            if label != self.by_row.get(row, OPEN).label
        ]

    def read_names(self, mapping: Any, classes: list[Any]) -> dict[Any, Any]:
        """Return `rename`'s mapping, in Python's own types."""
        if not isinstance(mapping, Mapping):
            raise TypeError(
                f"rename takes a dict from old labels to new ones, got {mapping!r}."
            )
        for old, new in mapping.items():
            if not _is_single(new):
                raise ValueError(f"The new name of {old!r} must be one label: {new!r}.")
            if old not in classes:
                self.code_of(old)
        return {
            classes[classes.index(old)]: builtin(new) for old, new in mapping.items()
        }

    def _marker(self, rows: Array, given: Labels, unlabeled: Any) -> Any:
        """Read -1 as `fit` would, were it shown these labels and the earlier ones."""
        marker = marker_given_classes(unlabeled, self.classes)
        if marker != "auto" or not np.isin(given.values.astype(object), [-1]).any():
            return marker
        seen = {*given.values.tolist(), *self.classes.tolist()}
        takes_back = np.isin(rows[~given.missing][given.values == -1], self.rows).any()
        if takes_back or not seen <= {-1, 1}:
            return marker
        if seen == {-1}:
            warn(
                "The label -1 marks unlabeled rows, so nothing was added. If it is a "
                "class, give the estimator unlabeled=None."
            )
        return choose_marker(read_labels(list(seen)), unlabeled)


def read_y(y: Any, n_rows: int, unlabeled: Any) -> tuple[list[Event], bool]:
    """Read `y` as `fit` does. Return its events, and whether any label is missing."""
    given = read_labels([]) if y is None else read_labels(y, n_rows)
    marker = choose_marker(given, unlabeled)
    find_classes(given, marker)
    is_labeled, labels = split_labeled(given, marker)
    pairs = zip(np.flatnonzero(is_labeled).tolist(), as_labels(labels), strict=True)
    return [Event("label", (row,), c) for row, c in pairs], bool(given.missing.any())


def check_classes(labels: list[Any], unlabeled: Any, known: Array) -> None:
    """Refuse classes that are markers beside the known ones, or of several kinds."""
    marker = marker_given_classes(unlabeled, known)
    is_mixed = len({*map(type, labels)}) > 1  # which NumPy would hide by a cast
    given = read_labels(np.array(labels, object if is_mixed else None))
    if not (is_label := split_labeled(given, marker)[0]).all():
        raise ValueError(
            f"{labels[is_label.argmin()]!r} marks unlabeled rows, so it cannot be a "
            "class. Choose another name, or give the estimator unlabeled=None."
        )
    find_classes(given, marker)


def as_labels(values: Array) -> list[Any]:
    """Return Python's own types, but for narrow numbers, whose type a model keeps."""
    is_narrow = values.dtype.kind in "iuf" and values.dtype not in (int, float)
    return [*values] if is_narrow else [*map(builtin, values.tolist())]


def builtin(label: Any) -> Any:
    """Return a NumPy scalar as Python's."""
    return label.item() if isinstance(label, np.generic) else label


def read_positions(rows: Any, n_rows: int) -> Array:
    """Return one position, or a sequence of them, as an array."""
    positions = np.atleast_1d(np.asarray(rows))
    if positions.ndim != 1:
        raise ValueError(
            f"rows must be a list of positions, but has the shape {positions.shape}."
        )
    if len(positions) and positions.dtype.kind not in "iu":
        is_mask = positions.dtype == bool
        raise TypeError(
            f"rows must be integer positions in X, got {positions.dtype}."
            + (" For a mask, pass numpy.flatnonzero(mask)." if is_mask else "")
        )
    outside = positions[(positions < 0) | (positions >= n_rows)]
    if len(outside):
        raise ValueError(
            f"Row {outside[0]} is out of range: positions run from 0 to {n_rows - 1}, "
            "whatever the index of a data frame says."
        )
    return positions.astype(np.int64)


def _is_single(labels: Any) -> bool:
    return np.isscalar(labels) or not hasattr(labels, "__len__")
