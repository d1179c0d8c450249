"""Cross-validation, scoring and baselines for data in which some rows are unlabeled."""

import functools
import inspect
from collections.abc import Iterator
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels
from skadanorm._data.labeled_rows import (
    count_rows,
    labeled_part,
    part_to_score,
    take_rows,
    with_weights,
)
from skadanorm.model_selection._labeled_only import LabeledOnlyClassifier
from skadanorm.model_selection._masking import mask_labels

__all__ = [
    "LabeledOnlyClassifier",
    "SemiSupervisedSplit",
    "labeled_scorer",
    "mask_labels",
]


class SemiSupervisedSplit:
    """Split the labeled rows, and add the unlabeled ones to every training set.

    Test folds hold labeled rows only, so every scorer is right as it stands. With
    `groups`, the unlabeled rows of a group under test are left out of that split.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        How to split the labeled rows; an integer means that many stratified folds.
        Fixed splits, in an iterable or a
        :class:`~sklearn.model_selection.PredefinedSplit`, index all the rows.
    unlabeled : "auto", None or a label, default="auto"
        What marks a row as unlabeled, read from the whole of `y`. "auto" takes -1, "-1"
        or missing values, except that labels of exactly -1 and +1 are two classes. None
        takes missing values only, and any other value that value only.

    Examples
    --------
    >>> from skadanorm.model_selection import SemiSupervisedSplit
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 1, -1, -1, 0, 1]
    >>> for train, test in SemiSupervisedSplit(2).split(X, y):
    ...     print(train, test)
    [2 3 4 5] [0 1]
    [0 1 2 3] [4 5]
    """

    def __init__(self, cv: Any = 5, *, unlabeled: Any = "auto") -> None:
        self.cv = list(cv) if isinstance(cv, Iterator) else cv
        self.unlabeled = unlabeled

    def split(
        self, X: Any, y: Any = None, groups: Any = None, **params: Any
    ) -> Iterator[tuple[Array, Array]]:
        """Generate the training and test rows of each split.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked.
        groups : array-like of shape (n_samples,), default=None
            Each row's group. An unlabeled row's may be missing.
        **params : dict
            Other metadata for the `split` method of `cv`.

        Yields
        ------
        train : ndarray
            Sorted indices of labeled and unlabeled rows.
        test : ndarray
            Indices of labeled rows.
        """
        labeled, arguments, params = self._labeled_arguments(X, y, groups, params)
        cv = check_cv(self.cv, arguments[1], classifier=True)
        labeled_rows, unlabeled_rows = np.flatnonzero(labeled), np.flatnonzero(~labeled)
        group_codes = None if groups is None else _group_codes(groups)
        is_fixed = isinstance(cv, PredefinedSplit) or not _is_splitter(self.cv)
        if isinstance(cv, PredefinedSplit) and len(cv.test_fold) != len(labeled):
            raise ValueError(
                f"test_fold has {len(cv.test_fold)} entries, but needs one for each of "
                f"the {len(labeled)} rows, labeled or not."
            )
        for split in cv.split(*arguments, **params):
            if is_fixed:
                train, test = (np.arange(len(labeled))[part] for part in split)
                train, test = train[labeled[train]], test[labeled[test]]
            else:
                train, test = (labeled_rows[part] for part in split)
            if len(test) == 0:
                raise ValueError("A test fold of cv holds no labeled row.")
            extra = unlabeled_rows
            if group_codes is not None:
                extra = extra[~np.isin(group_codes[extra], group_codes[test])]
            yield np.sort(np.concatenate([train, extra])), test

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, **params: Any
    ) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups, **params
            As for :meth:`split`. They are needed only if the number depends on the
            labeled rows, as it does for :class:`~sklearn.model_selection.LeaveOneOut`.

        Returns
        -------
        n_splits : int
            The number of splits.
        """
        arguments: tuple[Any, ...] = (None, None, None)
        if y is not None:
            _, arguments, params = self._labeled_arguments(X, y, groups, params)
        return check_cv(self.cv).get_n_splits(*arguments, **params)

    def get_metadata_routing(self) -> Any:
        """Request the metadata that `cv` requests."""
        return get_routing_for_object(self.cv)

    def __repr__(self) -> str:
        return f"SemiSupervisedSplit(cv={self.cv!r}, unlabeled={self.unlabeled!r})"

    def _labeled_arguments(
        self, X: Any, y: Any, groups: Any, params: dict[str, Any]
    ) -> tuple[Array, tuple[Any, ...], dict[str, Any]]:
        """Return a flag for each labeled row, and those rows' arguments for `cv`."""
        labels = _labels.read_labels(y, count_rows(X))
        if groups is not None and len(groups) != len(labels.missing):
            raise ValueError(
                f"groups has {len(groups)} entries, but needs one for each of the "
                f"{len(labels.missing)} rows, labeled or not."
            )
        marker = _labels.choose_marker(labels, self.unlabeled)
        labeled = _labels.split_labeled(labels, marker)[0]
        if not labeled.any():
            raise ValueError("y has no labeled row to test on.")
        X, y, params = labeled_part(X, labels, params, marker)
        if groups is not None:
            groups = take_rows(np.asarray(groups), labeled)
        return labeled, (X, y, groups), params


def _is_splitter(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral) or hasattr(cv, "split")


def _group_codes(groups: Any) -> Array:
    """Number the groups; a row without one gets a number of its own."""
    column = _labels.read_labels(groups)
    codes = -1 - np.arange(len(column.missing))
    codes[~column.missing] = np.unique(column.values, return_inverse=True)[1]
    return codes


def labeled_scorer(scoring: Any, *, unlabeled: Any = "auto") -> Any:
    """Make a scorer that skips the unlabeled rows.

    Use it where test rows may be unlabeled: with a plain splitter, for training scores,
    or in :func:`~sklearn.inspection.permutation_importance`.

    Parameters
    ----------
    scoring : str or callable
        The name of a scikit-learn scorer, or a callable ``scorer(estimator, X, y)``.
    unlabeled : "auto", None or a label, default="auto"
        What marks a row as unlabeled. "auto" takes missing values, and also -1 unless
        that is among the fitted estimator's `classes_`. None takes missing values only,
        and any other value that value only.

    Returns
    -------
    scorer : callable
        A picklable ``scorer(estimator, X, y, sample_weight=None, **metadata)``. It
        requests the metadata that `scoring` does, and has `set_score_request`.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skadanorm.model_selection import labeled_scorer
    >>> model = LinearSVC().fit([[-1], [1]], [0, 1])
    >>> X, y = [[-2], [-1], [1], [2]], [0, -1, -1, 1]
    >>> model.score(X, y), labeled_scorer("accuracy")(model, X, y)
    (0.5, 1.0)
    """
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(
            f"scoring must be the name of a scorer or a callable, got {scoring!r}. For "
            "several metrics, make a dict with one labeled_scorer for each."
        )
    return _LabeledScorer(scoring, unlabeled)


class _LabeledScorer:
    def __init__(self, scoring: Any, unlabeled: Any) -> None:
        self._scoring, self._unlabeled = scoring, unlabeled
        self._scorer = get_scorer(scoring)

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **params: Any
    ) -> float:
        params = with_weights(params, sample_weight)
        X, y, params = part_to_score(estimator, X, y, params, self._unlabeled)
        return self._scorer(estimator, X, y, **params)

    def set_score_request(self, **requests: Any) -> Self:
        """Request metadata, as on a scorer of scikit-learn."""
        self._scorer = deepcopy(self._scorer).set_score_request(**requests)
        self._scoring = self._scorer
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._scorer)

    def _accept_sample_weight(self) -> bool:
        # Without routing, searches over several metrics call this on every scorer.
        if hasattr(self._scorer, "_accept_sample_weight"):
            return self._scorer._accept_sample_weight()
        return "sample_weight" in inspect.signature(self._scorer).parameters

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored as a call of the public function, so that no pickle names this class.
        rebuild = functools.partial(labeled_scorer, unlabeled=self._unlabeled)
        return rebuild, (self._scoring,)

    def __repr__(self) -> str:
        return f"labeled_scorer({self._scoring!r}, unlabeled={self._unlabeled!r})"
