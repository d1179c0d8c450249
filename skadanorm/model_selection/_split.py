"""A splitter that tests on labeled rows alone."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels
from skadanorm._data.labeled_rows import count_rows, labeled_part, take_rows


class SemiSupervisedSplit:
    """Split the labeled rows, and add the unlabeled ones to every training set.

    Test folds hold labeled rows only, so every scorer is right as it stands. With
    `groups`, the unlabeled rows of a group under test are left out of that split. With
    :class:`~sklearn.model_selection.TimeSeriesSplit`, so are those after its last
    training label.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        How to split the labeled rows; an integer means that many stratified folds.
        Fixed splits, in an iterable or a
        :class:`~sklearn.model_selection.PredefinedSplit`, index all the rows.
    unlabeled : "auto", None or a label, default="auto"
        What marks a row as unlabeled, read from the whole of `y`. "auto" takes -1,
        "-1", or missing values and blanks, except that labels of exactly -1 and +1 are
        two classes. None takes missing values only, and any other value that value
        only.

    Examples
    --------
    >>> from skadanorm.model_selection import SemiSupervisedSplit
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 1, -1, -1, 0, 1]
    >>> for train, test in SemiSupervisedSplit(2).split(X, y):
    ...     print(train, test)
    [2 3 4 5] [0 1]
    [0 1 2 3] [4 5]
    """

    __module__ = "skadanorm.model_selection"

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

        Examples
        --------
        >>> from sklearn.model_selection import LeaveOneGroupOut
        >>> from skadanorm.model_selection import SemiSupervisedSplit
        >>> X, y, groups = [[0]] * 6, [0, 1, -1, 0, 1, -1], list("aaabbb")
        >>> cv = SemiSupervisedSplit(LeaveOneGroupOut())
        >>> for train, test in cv.split(X, y, groups):
        ...     print(train, test)
        [3 4 5] [0 1]
        [0 1 2] [3 4]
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
            if isinstance(cv, TimeSeriesSplit):
                extra = extra[extra < train.max()]
            if group_codes is not None:
                extra = extra[~np.isin(group_codes[extra], group_codes[test])]
            yield np.sort(np.concatenate([train, extra])), test

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, **params: Any
    ) -> int:
        """Return the number of splits.

        The arguments are needed only if the number depends on the labeled rows, as it
        does for :class:`~sklearn.model_selection.LeaveOneOut`.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...), default=None
            The rows.
        y : array-like of shape (n_samples,), default=None
            The labels, with unlabeled rows marked.
        groups : array-like of shape (n_samples,), default=None
            Each row's group.
        **params : dict
            Other metadata for the `get_n_splits` method of `cv`.

        Returns
        -------
        n_splits : int
            The number of splits.

        Examples
        --------
        >>> from sklearn.model_selection import LeaveOneOut
        >>> from skadanorm.model_selection import SemiSupervisedSplit
        >>> SemiSupervisedSplit(LeaveOneOut()).get_n_splits([[0]] * 4, [0, 1, -1, 1])
        3
        """
        arguments: tuple[Any, ...] = (None, None, None)
        if y is not None:
            _, arguments, params = self._labeled_arguments(X, y, groups, params)
        return check_cv(self.cv).get_n_splits(*arguments, **params)

    def get_metadata_routing(self) -> Any:
        """Request the metadata that `cv` requests.

        Returns
        -------
        routing : MetadataRequest
            What scikit-learn's tools read to pass metadata on.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from skadanorm.model_selection import SemiSupervisedSplit
        >>> routing = SemiSupervisedSplit(GroupKFold()).get_metadata_routing()
        >>> routing.consumes("split", ["sample_weight", "groups"])
        {'groups'}
        """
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
