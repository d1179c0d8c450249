"""Fitted classifiers, as a pool reads them and hands them out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skadanorm._base.predictions import agreeing_with
from skadanorm._base.storage import StoredMixin
from skadanorm._base.typing import Array, Matrix

BLOCK_ROWS = 10_000  # bounds the copy that is taken of a memory map


class RenamedClassifier(StoredMixin, ClassifierMixin, BaseEstimator):
    """A fitted classifier whose classes have been renamed or merged since.

    A pool's report holds one if classes were renamed after the audit began.

    Parameters
    ----------
    estimator : classifier
        The fitted model, with `predict_proba`.
    names : list
        The new label of each of its `classes_`. Classes with the same label are merged,
        and their probabilities are summed.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skadanorm.labeling import RenamedClassifier
    >>> model = GaussianNB().fit([[0], [1], [2]], [0, 1, 2])
    >>> RenamedClassifier(model, ["low", "high", "high"]).predict([[0], [2]]).tolist()
    ['low', 'high']
    """

    __module__ = "skadanorm.labeling"

    def __init__(self, estimator: Any, names: list[Any]) -> None:
        self.estimator = estimator
        self.names = names

    @property
    def classes_(self) -> Array:
        """The distinct new labels, sorted."""
        # A class that lost its labels is not renamed, so it may be of another kind.
        names = sorted(set(self.names), key=lambda name: (isinstance(name, str), name))
        is_mixed = isinstance(names[0], str) != isinstance(names[-1], str)
        return np.array(names, object if is_mixed else None)

    def fit(self, X: Any, y: Any) -> None:
        """Raise, since the names belong to the model as it was fitted.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.labeling import RenamedClassifier
        >>> model = GaussianNB().fit([[0], [1], [2]], [0, 1, 2])
        >>> renamed = RenamedClassifier(model, ["low", "high", "high"])
        >>> renamed.fit([[0], [1]], ["low", "high"])
        Traceback (most recent call last):
        TypeError: A RenamedClassifier only predicts. Fit its estimator instead.
        """
        raise TypeError("A RenamedClassifier only predicts. Fit its estimator instead.")

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, with columns in the order of `classes_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Those of merged classes are summed.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.labeling import RenamedClassifier
        >>> model = GaussianNB().fit([[0], [1], [2]], [0, 1, 2])
        >>> renamed = RenamedClassifier(model, ["low", "high", "high"])
        >>> renamed.predict_proba([[1.5]]).round(2).tolist()
        [[1.0, 0.0]]
        """
        before, classes = self.estimator.predict_proba(X), self.classes_.tolist()
        members = np.eye(len(classes))[[classes.index(name) for name in self.names]]
        after = before @ members
        if len(classes) == 1:
            return after
        # A tie goes to the class that won before, wherever its new name sorts.
        is_highest = after == after.max(axis=1, keepdims=True)
        return agreeing_with(is_highest * (1 + members[before.argmax(axis=1)]), after)

    def predict(self, X: Any) -> Array:
        """Return the most probable of `classes_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The new labels.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.labeling import RenamedClassifier
        >>> model = GaussianNB().fit([[0], [1], [2]], [0, 1, 2])
        >>> renamed = RenamedClassifier(model, ["low", "high", "high"])
        >>> renamed.predict([[1]]).tolist()
        ['high']
        """
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __sklearn_is_fitted__(self) -> bool:
        return True


def under_names(estimator: Any, names: list[Any]) -> Any:
    """Return a model that calls its classes by these names."""
    if names == estimator.classes_.tolist():
        return estimator
    return RenamedClassifier(estimator, list(names))


def probability_blocks(estimator: Any, X: Matrix, rows: Array) -> Iterator[Array]:
    """Yield `predict_proba` of these rows, in at least one block."""
    yield np.zeros((0, len(estimator.classes_)))
    for start in range(0, len(rows), BLOCK_ROWS):
        yield estimator.predict_proba(X[rows[start : start + BLOCK_ROWS]])
