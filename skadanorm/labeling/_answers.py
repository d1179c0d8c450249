"""What the user has said of the rows: labels and skips, checked before they count."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.labels import (
    UNLABELED,
    Labels,
    choose_marker,
    encode,
    find_classes,
    marker_given_classes,
    read_labels,
    split_labeled,
)
from skadanorm.model_selection._masking import keep_labels, marker_to_write


@dataclass(frozen=True)
class Answers:
    """Both sets of rows are sorted, so the order of the calls leaves no trace."""

    rows: Array
    labels: Array
    skipped: Array
    marks_by_missing: bool  # the user's y did, so `column` does too
    confirmed: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, y: Any, n_rows: int, unlabeled: Any) -> "Answers":
        """Read `y` as `fit` does."""
        nothing = np.zeros(0, np.int64)
        given = read_labels(nothing) if y is None else read_labels(y, n_rows)
        marker = choose_marker(given, unlabeled)
        find_classes(given, marker)
        is_labeled, labels = split_labeled(given, marker)
        rows = np.flatnonzero(is_labeled)
        labels = labels if len(rows) else nothing
        return cls(rows, labels, nothing, bool(given.missing.any()))

    @cached_property
    def classes(self) -> Array:
        """The distinct labels, sorted."""
        return np.unique(self.labels)

    @cached_property
    def codes(self) -> Array:
        """Each label's position among the classes."""
        return np.searchsorted(self.classes, self.labels).astype(np.int32)

    @cached_property
    def asked(self) -> Array:
        """The rows that are labeled or skipped."""
        return np.union1d(self.rows, self.skipped)

    def with_labels(self, rows: Array, labels: Any, unlabeled: Any) -> "Answers":
        """Return the answers after these labels, of which a marker removes one."""
        if _is_single(labels):
            labels = [labels] * len(rows)
        given = read_labels(labels)
        if len(given.missing) != len(rows):
            raise ValueError(
                f"rows and labels differ in length: {len(rows)} rows and "
                f"{len(given.missing)} labels."
            )
        marker = self._marker(rows, given, unlabeled)
        if isinstance(labels, list | tuple):  # NumPy turns numbers among text into text
            find_classes(read_labels(np.array(labels, object)), marker)
        classes = find_classes(given, marker)
        _check_same_kind(classes, self.classes)
        self._warn_of_odd_names(classes, unlabeled)
        codes = encode(given, classes, marker)
        rows, codes = _without_repeats(rows, codes, classes)

        kept, is_label = ~np.isin(self.rows, rows), codes != UNLABELED
        rows = np.concatenate([self.rows[kept], rows[is_label]])
        parts = [p for p in (self.labels[kept], classes[codes[is_label]]) if len(p)]
        order = np.argsort(rows)
        labels = np.concatenate(parts or [rows])[order]
        after = replace(self, rows=rows[order], labels=labels)
        confirmed = np.setdiff1d(self.confirmed, after.changed_since(self))
        return replace(after, confirmed=confirmed)

    def with_skips(self, rows: Array) -> "Answers":
        """Return the answers after these skips."""
        return replace(self, skipped=np.union1d(self.skipped, rows))

    def without_skips(self, rows: Array) -> "Answers":
        """Return the answers with these rows no longer skipped."""
        return replace(self, skipped=np.setdiff1d(self.skipped, rows))

    def without(self, rows: Array) -> "Answers":
        """Return the labels and skips of the other rows."""
        kept = ~np.isin(self.rows, rows)
        others = replace(self, rows=self.rows[kept], labels=self.labels[kept])
        return others.without_skips(rows)

    def with_confirmations(self, rows: Array) -> "Answers":
        """Return the answers with these rows' labels known to be right."""
        if len(unlabeled := np.setdiff1d(rows, self.rows)):
            raise ValueError(
                f"Row {unlabeled[0]} has no label to confirm. Give it one with add."
            )
        return replace(self, confirmed=np.union1d(self.confirmed, rows))

    def read_names(self, mapping: Any, unlabeled: Any) -> dict[Any, Any]:
        """Return the new name of every class, given those of some."""
        if not isinstance(mapping, Mapping):
            raise TypeError(
                f"rename takes a dict from old labels to new ones, got {mapping!r}."
            )
        names = self.classes.tolist()
        for old, new in mapping.items():
            if not _is_single(new):
                raise ValueError(f"The new name of {old!r} must be one label: {new!r}.")
            names[self.code_of(old)] = new
        given = read_labels(np.array(names, object))
        marker = marker_given_classes(unlabeled, self.classes)
        is_label, labels = split_labeled(given, marker)
        if not is_label.all():
            raise ValueError(
                f"{names[is_label.argmin()]!r} marks unlabeled rows, so it cannot name "
                "a class. To take labels back, pass it to add."
            )
        find_classes(given, marker)
        return dict(zip(self.classes.tolist(), labels.tolist(), strict=True))

    def renamed(self, names: dict[Any, Any]) -> "Answers":
        """Return the answers with these classes under their new names."""
        if not names:
            return self
        classes = [names.get(label, label) for label in self.classes.tolist()]
        return replace(self, labels=np.array(classes)[self.codes])

    def code_of(self, label: Any) -> int:
        """Return a label's position among the classes, if it is one of them."""
        classes = self.classes.tolist()
        if not _is_single(label) or label not in classes:
            raise ValueError(
                f"No row has the label {label!r}. The classes so far are {classes}; "
                "label an example of a new one with add first."
            )
        return classes.index(label)

    def have_label(self, rows: Array, label: Any) -> Array:
        """Flag those of these rows that have this label."""
        return self.codes_at(rows) == self.code_of(label)

    def codes_at(self, rows: Array) -> Array:
        """Return these rows' codes, with UNLABELED for those that have no label."""
        codes = np.full(len(rows), UNLABELED, np.int32)
        has_label = np.isin(rows, self.rows)
        codes[has_label] = self.codes[np.searchsorted(self.rows, rows[has_label])]
        return codes

    def changed_since(self, before: "Answers") -> Array:
        """Return the rows that have gained a label, lost it, or have another."""
        both, here, there = np.intersect1d(self.rows, before.rows, return_indices=True)
        same = self.labels[here].astype(object) == before.labels[there].astype(object)
        return np.setdiff1d(np.union1d(self.rows, before.rows), both[same])

    def renames_since(self, before: "Answers") -> dict[Any, Any]:
        """Return the new names of the classes whose rows all took one other label."""
        codes, classes = self.codes_at(before.rows), self.classes.tolist()
        renames = {}
        for old, name in enumerate(before.classes.tolist()):
            new = np.unique(codes[before.codes == old])
            if len(new) == 1 and new[0] != UNLABELED and classes[new[0]] != name:
                renames[name] = classes[new[0]]
        # A name that other rows have just been given is still in use.
        in_use = set(classes) - set(renames.values())
        return {old: new for old, new in renames.items() if old not in in_use}

    def marker(self, unlabeled: Any) -> Any:
        """Return what marks unlabeled rows, so that `fit` cannot misread them."""
        # Beside the class 1 alone, "auto" would read -1 as a second class.
        by_missing = self.marks_by_missing or self.classes.tolist() == [1]
        return marker_to_write(self.classes, unlabeled, by_missing)

    def column(self, n_rows: int, unlabeled: Any) -> Array:
        """Return a label or the marker for every row."""
        classes, marker = self.classes, self.marker(unlabeled)
        if len(classes) == 0:
            return np.full(n_rows, marker, None if marker == -1 else object)
        if classes.dtype.kind in "Ub":  # so that the marker changes no label's type
            classes = classes.astype(object)
        codes = np.zeros(n_rows, np.int32)
        codes[self.rows] = self.codes
        return keep_labels(codes, self.rows, classes, marker)

    def _warn_of_odd_names(self, classes: Array, unlabeled: Any) -> None:
        """Warn as `fit` does of a new class, such as "", that looks like no label."""
        is_new = not set(classes.tolist()) <= set(self.classes.tolist())
        if is_new and classes.dtype.kind in "UO":
            choose_marker(read_labels(classes), unlabeled)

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


def _check_same_kind(new: Array, known: Array) -> None:
    def kind(classes: Array) -> str:
        return {"U": "strings", "O": "strings", "S": "bytes"}.get(
            classes.dtype.kind, "numbers"
        )

    if len(new) and len(known) and kind(new) != kind(known):
        raise ValueError(
            f"The labels so far are {kind(known)}, such as {known.tolist()[0]!r}, but "
            f"these are {kind(new)}, such as {new.tolist()[0]!r}. Use one kind."
        )


def _without_repeats(rows: Array, codes: Array, classes: Array) -> tuple[Array, Array]:
    distinct, firsts, groups = np.unique(rows, return_index=True, return_inverse=True)
    clashes = np.flatnonzero(codes != codes[firsts][groups])
    if len(clashes):
        names, at = [*map(repr, classes.tolist()), "unlabeled"], clashes[0]
        raise ValueError(
            f"Row {rows[at]} is given two labels: {names[codes[firsts[groups[at]]]]} "
            f"and {names[codes[at]]}."
        )
    return distinct, codes[firsts]
